"""Tells the model which errors its edits have caused. The checks run in the background, so a slow one can be late."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from agent.checks.report import CheckReport, Trigger
from agent.index import AsyncIndex
from agent.integrations.language_servers.caused import Comparison, OldErrors
from agent.integrations.language_servers.checker import Checker
from agent.integrations.language_servers.dependents import Edit, dependents_of
from agent.integrations.language_servers.errors import ServerFailure
from agent.integrations.language_servers.pool import LanguageServers
from agent.integrations.language_servers.table import load_table
from agent.integrations.language_servers.wording import report_of
from agent.workspace.workspace import Workspace
from indexer.common.errors import McError
from indexer.common.text import replace_surrogates

# Seconds that a server is waited for: after its first edit, after a later one, and before the turn ends.
FIRST_PATIENCE = 5.0
EDIT_PATIENCE = 1.5
ANSWER_PATIENCE = 30.0

_LARGEST_TEXT = 1_000_000  # Characters. A longer file is generated, and would hold the server up.
_LONGEST_REASON = 500


class _Outcome(NamedTuple):
    checker: Checker
    comparisons: list[Comparison]


@dataclass
class _Pending:
    """The edits in one language that have yet to be judged."""

    before: dict[str, str | None] = field(default_factory=dict)
    check: asyncio.Task[_Outcome | None] | None = None
    was_late: bool = False  # A check of them was overtaken by an edit before it could be told.


class Diagnostics:
    """The errors of one turn."""

    def __init__(
        self, servers: LanguageServers, workspace: Workspace, index: AsyncIndex, is_auto: Callable[[], bool]
    ) -> None:
        self._servers = servers
        self._workspace = workspace
        self._index = index
        self._is_auto = is_auto
        self._pending: dict[str, _Pending] = {}  # By language.
        self._old_errors = OldErrors()

    def record_edit(self, path: str, before: str | None) -> None:
        language = load_table().language_of(path)
        if language is None or self._servers.checker_for(language) is None:
            return
        pending = self._pending.setdefault(language, _Pending())
        pending.before.setdefault(path, before)
        if pending.check:  # This edit may have mended what it finds.
            pending.was_late = pending.was_late or pending.check.done()
            pending.check.cancel()
            pending.check = None

    async def reports(self, limit: int, moment: Trigger) -> list[CheckReport]:
        share = limit // max(len(self._pending), 1)
        found = await asyncio.gather(*(self._report(language, share, moment) for language in self._pending))
        warnings = [self._workspace.secrets.mask(warning) for warning in self._servers.warnings]
        self._servers.warnings.clear()
        notices = [CheckReport("", " ".join(warning.split())[:_LONGEST_REASON], []) for warning in warnings]
        return [*notices, *filter(None, found)]

    def close(self) -> None:
        for pending in self._pending.values():
            if pending.check:
                pending.check.cancel()

    async def _report(self, language: str, limit: int, moment: Trigger) -> CheckReport | None:
        try:
            async with asyncio.timeout(self._patience(language, moment)):
                outcome = await self._current_outcome(language)
        except TimeoutError:
            if moment is Trigger.ANSWER:
                self._stop_waiting(language)
            return None
        del self._pending[language]
        if outcome and (errors := self._old_errors.leave_out(outcome.comparisons)):
            return report_of(errors, outcome.checker.server, self._workspace, limit)
        return None

    async def _current_outcome(self, language: str) -> _Outcome | None:
        """Wait for a check that holds for the files as they are now. Cancelling leaves it running."""
        pending = self._pending[language]
        while True:
            pending.check = pending.check or asyncio.create_task(self._check(language, dict(pending.before)))
            outcome = await asyncio.shield(pending.check)
            if not self._is_outdated(outcome):
                return outcome
            pending.check = None

    def _patience(self, language: str, moment: Trigger) -> float:
        checker = self._servers.checker_for(language)
        pending = self._pending[language]
        if checker is None or checker.is_overdue:
            return EDIT_PATIENCE if pending.check is None else 0
        if moment is Trigger.ANSWER:
            return ANSWER_PATIENCE
        if pending.check:  # It has had its wait.
            return 0
        if checker.is_warm and not pending.was_late:  # Else a run of edits would never hear of a slow server.
            return EDIT_PATIENCE
        checker.is_warm = True
        return FIRST_PATIENCE

    def _stop_waiting(self, language: str) -> None:
        if check := self._pending.pop(language).check:
            check.cancel()
        checker = self._servers.checker_for(language)
        if checker and not checker.is_overdue:
            checker.is_overdue = True
            self._servers.warnings.append(
                f"The language server {checker.server.name} did not answer in time, so the edits went unchecked."
            )

    async def _check(self, language: str, before: dict[str, str | None]) -> _Outcome | None:
        edits = self._edits(before)
        others = await dependents_of(edits, load_table().languages[language], self._index)
        edits += [Edit(path, text, text) for path in others if (text := self._text_of(path)) is not None]
        while edits and (checker := self._servers.checker_for(language)):
            try:
                return _Outcome(checker, await checker.compare(edits, self._is_auto()))
            except ServerFailure as failure:
                self._servers.give_up(checker, str(failure))
        return None

    def _edits(self, before: dict[str, str | None]) -> list[Edit]:
        texts = {path: self._text_of(path) for path in before}
        return [
            Edit(path, before[path], text)
            for path, text in texts.items()
            if text is not None and text != before[path]
        ]

    def _is_outdated(self, outcome: _Outcome | None) -> bool:
        """Whether a command, or the user, has changed a file since it was checked."""
        comparisons = outcome.comparisons if outcome else []
        return any(self._text_of(item.path) != item.after.text for item in comparisons)

    def _text_of(self, path: str) -> str | None:
        files = self._workspace.files
        try:
            text = files.open_for_edit(path, files.read_bytes(files.resolve(path)), encoding="").text
        except (McError, OSError):
            return None
        return replace_surrogates(text) if len(text) <= _LARGEST_TEXT else None

"""Reports the errors that a turn's edits caused. Checks run in the background, so a slow one reports late."""

import asyncio
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

from agent.checks.language_servers.baseline import AnchoredDiagnostic, CheckedFile, ErrorBaseline
from agent.checks.language_servers.config import LanguageConfig, LanguageServerConfig, known_servers
from agent.checks.language_servers.pool import FileToCheck, LanguageServerPool
from agent.checks.language_servers.process import LanguageServerError
from agent.checks.report import CheckReport, Trigger
from agent.conversation.quotes import Quote
from agent.index import AsyncIndex
from agent.tools.rows import LINE_WIDTH, rows_that_fit
from agent.workspace.workspace import Workspace
from indexer.common.errors import McError, UsageError
from indexer.common.line_diff import diff_hunks
from indexer.common.text import byte_size, pluralize, replace_surrogates, split_lines
from indexer.protocol import FindReferences, Grep, Scope

# Seconds to wait for a server: after its first edit, after a later edit, and before the turn ends.
FIRST_EDIT_TIMEOUT = 5.0
EDIT_TIMEOUT = 1.5
ANSWER_TIMEOUT = 30.0
DEPENDENTS_TIMEOUT = 10.0  # Seconds. The check then goes ahead with the dependents found so far.

_MAX_FILE_CHARS = 1_000_000  # A longer file is generated, and would stall the server.
_MAX_WARNING_CHARS = 500


class _CheckResult(NamedTuple):
    server: LanguageServerConfig
    files: list[CheckedFile]


@dataclass
class _PendingEdits:
    """The edits in one language whose errors have not been reported."""

    old_texts: dict[str, str | None] = field(default_factory=dict)
    task: asyncio.Task[_CheckResult | None] | None = None
    had_stale_result: bool = False  # A check finished late, and another edit made its result stale.


class LanguageServerCheck:
    """Collects one turn's edits, and reports their new errors."""

    def __init__(
        self, pool: LanguageServerPool, workspace: Workspace, index: AsyncIndex, is_auto: Callable[[], bool]
    ) -> None:
        self._pool = pool
        self._workspace = workspace
        self._index = index
        self._is_auto = is_auto
        self._pending: dict[str, _PendingEdits] = {}  # By language.
        self._baseline = ErrorBaseline()

    def record_edit(self, path: str, before: str | None) -> None:
        language = known_servers().language_of(path)
        if language is None or self._pool.server_for(language) is None:
            return
        pending = self._pending.setdefault(language, _PendingEdits())
        pending.old_texts.setdefault(path, before)
        if pending.task:  # This edit may have fixed what that check finds.
            pending.had_stale_result = pending.had_stale_result or pending.task.done()
            pending.task.cancel()
            pending.task = None

    async def reports(self, limit: int, trigger: Trigger) -> list[CheckReport]:
        share = limit // max(len(self._pending), 1)
        reports = await asyncio.gather(
            *(self._report(language, share, trigger) for language in self._pending)
        )
        warnings = (" ".join(self._workspace.secrets.mask(text).split()) for text in self._pool.warnings)
        notices = [CheckReport("", warning[:_MAX_WARNING_CHARS], []) for warning in warnings]
        self._pool.warnings.clear()
        return [*notices, *filter(None, reports)]

    def close(self) -> None:
        for pending in self._pending.values():
            if pending.task:
                pending.task.cancel()

    async def _report(self, language: str, limit: int, trigger: Trigger) -> CheckReport | None:
        try:
            async with asyncio.timeout(self._timeout(language, trigger)):
                result = await self._wait_for_fresh_result(language)
        except TimeoutError:
            if trigger is Trigger.ANSWER:
                self._abandon_check(language)
            return None
        del self._pending[language]
        if result and (errors := self._baseline.new_errors(result.files)):
            return _format_report(errors, result.server, self._workspace, limit)
        return None

    async def _wait_for_fresh_result(self, language: str) -> _CheckResult | None:
        """Wait for a check of the files as they are now. Cancelling the wait leaves the check running."""
        pending = self._pending[language]
        while True:
            pending.task = pending.task or asyncio.create_task(self._check(language, dict(pending.old_texts)))
            result = await asyncio.shield(pending.task)
            if not (result and self._is_stale(result)):
                return result
            pending.task = None

    def _timeout(self, language: str, trigger: Trigger) -> float:
        server = self._pool.server_for(language)
        pending = self._pending[language]
        if server is None or server.is_unresponsive:
            return EDIT_TIMEOUT if pending.task is None else 0
        if trigger is Trigger.ANSWER:
            return ANSWER_TIMEOUT
        if pending.task:  # An earlier step has already waited for it.
            return 0
        # After a stale result, wait longer. Otherwise a series of edits would never get a slow server's errors.
        if server.had_first_edit_timeout and not pending.had_stale_result:
            return EDIT_TIMEOUT
        server.had_first_edit_timeout = True
        return FIRST_EDIT_TIMEOUT

    def _abandon_check(self, language: str) -> None:
        if task := self._pending.pop(language).task:
            task.cancel()
        server = self._pool.server_for(language)
        if server and not server.is_unresponsive:
            server.is_unresponsive = True
            self._pool.warnings.append(
                f"The language server {server.config.name} did not answer in time, so the edits went unchecked."
            )

    async def _check(self, language: str, old_texts: dict[str, str | None]) -> _CheckResult | None:
        files = [
            FileToCheck(path, old_text, text)
            for path, old_text in old_texts.items()
            if (text := self._read(path)) is not None and text != old_text
        ]
        dependents = await _find_dependents(files, known_servers().languages[language], self._index)
        files += [
            FileToCheck(path, text, text) for path in dependents if (text := self._read(path)) is not None
        ]
        while files and (server := self._pool.server_for(language)):
            try:
                return _CheckResult(server.config, await server.check(files, self._is_auto()))
            except LanguageServerError as error:
                self._pool.mark_failed(server, str(error))
        return None

    def _is_stale(self, result: _CheckResult) -> bool:
        """Return whether a command or the user has changed a file since it was checked."""
        return any(self._read(file.path) != file.after.text for file in result.files)

    def _read(self, path: str) -> str | None:
        files = self._workspace.files
        try:
            text = files.open_for_edit(path, files.read_bytes(files.resolve(path)), encoding="").text
        except (McError, OSError):
            return None
        return replace_surrogates(text) if len(text) <= _MAX_FILE_CHARS else None


# Dependents. A server checks only the files that it is asked about, so the index names those at risk.

_MAX_DEPENDENTS = 20
_MAX_HUNKS = 10
_MAX_MATCHES = 500


async def _find_dependents(
    edited: list[FileToCheck], language: LanguageConfig, index: AsyncIndex
) -> list[str]:
    """Return the files that use a changed definition, then those that import an edited file."""
    edited_paths = {file.path for file in edited}
    modified = [file for file in edited if file.before is not None]
    paths: list[str] = []
    with suppress(TimeoutError, McError, OSError):
        async with asyncio.timeout(DEPENDENTS_TIMEOUT):
            for location in islice(_changed_locations(modified), _MAX_HUNKS):
                with suppress(UsageError):  # The line is not inside a definition.
                    page = await index.ask(FindReferences(location, limit=_MAX_MATCHES))
                    paths += [reference["path"] for reference in page["references"]]
            for search in _importer_searches(modified, language):
                paths += [match["path"] for match in (await index.ask(search))["matches"]]
    suffixes = tuple(language.suffixes)
    dependents = dict.fromkeys(path for path in paths if path not in edited_paths and path.endswith(suffixes))
    return list(dependents)[:_MAX_DEPENDENTS]


def _changed_locations(files: list[FileToCheck]) -> Iterator[str]:
    for file in files:
        for hunk in diff_hunks(split_lines(file.before or ""), split_lines(file.after)):
            if not hunk.is_equal:
                yield f"{file.path}:{hunk.new_start + 1}"


def _importer_searches(files: list[FileToCheck], language: LanguageConfig) -> Iterator[Grep]:
    paths = [PurePosixPath(file.path) for file in files]
    if paths and language.folder_is_module:
        siblings = tuple({f"./{path.with_stem('*')}" for path in paths})
        yield Grep(r"^package\b", Scope(siblings), limit=_MAX_MATCHES)
    if modules := {_module_name(path, language) for path in paths} - {""}:
        pattern = language.import_pattern.format(module=f"({'|'.join(map(re.escape, sorted(modules)))})")
        scope = Scope(tuple(f"*{suffix}" for suffix in language.suffixes))
        yield Grep(pattern, scope, limit=_MAX_MATCHES)


def _module_name(path: PurePosixPath, language: LanguageConfig) -> str:
    stem = path.name.partition(".")[0]
    return path.parent.name if language.folder_is_module or stem in language.index_stems else stem


# The report

_MAX_ERRORS = 20
_MAX_NAMED_FILES = 3
_MAX_MESSAGE_CHARS = 300
_FOOTER_BYTES = 20  # Reserved for "And N more."


def _format_report(
    errors: list[AnchoredDiagnostic], server: LanguageServerConfig, workspace: Workspace, limit: int
) -> CheckReport:
    summary = f"{server.name} finds {pluralize(len(errors), 'new error')}"
    heading = f"[mc] After your edits, {summary}:"
    available = limit - byte_size(heading) - _FOOTER_BYTES
    width = max(min(_MAX_MESSAGE_CHARS, available // 2), LINE_WIDTH // 2)
    entries = [_format_error(error, server, workspace, width) for error in errors[:_MAX_ERRORS]]
    rows = rows_that_fit([row for row, _ in entries], available)
    quotes = [quote for _, quote in entries[: len(rows)] if quote]
    if omitted := len(errors) - len(rows):
        rows.append(f"And {omitted:,} more.")
    paths = list(dict.fromkeys(error.path for error in errors))
    files = ", ".join(paths) if len(paths) <= _MAX_NAMED_FILES else pluralize(len(paths), "file")
    return CheckReport("\n".join([heading, *rows]), f"{summary} in {files}.", quotes)


def _format_error(
    error: AnchoredDiagnostic, server: LanguageServerConfig, workspace: Workspace, width: int
) -> tuple[str, Quote | None]:
    """Format an error's message, with its source line below it."""
    lines = workspace.files.lines(error.path) or []
    number = max(min(error.diagnostic.line + 1, len(lines)), 1)
    message = _hide_literals_not_in_file(error.diagnostic.message, server.literal_quote, "\n".join(lines))
    message = " ".join(workspace.secrets.mask(message).split())
    row = f"{error.path}:{number}: {_truncate(message, width)}"
    source = lines[number - 1].strip() if lines else ""
    if not source:
        return row, None
    width = min(width, LINE_WIDTH)
    quote = Quote(error.path, number, [lines[number - 1]], cut=len(source) > width)
    return f"{row}\n    {_truncate(source, width)}", quote


def _hide_literals_not_in_file(message: str, quote: str, masked_file: str) -> str:
    """Hide the string literals of a message that are not visible in the file.

    A type such as `Literal["..."]` can spell out a password without the context that masking relies on.
    """
    literal = re.compile(rf"(?<!\w){quote}((?:[^{quote}\\]|\\.)*)(?:{quote}|$)", re.DOTALL)
    return literal.sub(lambda match: match[0] if match[1] in masked_file else f"{quote}...{quote}", message)


def _truncate(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[:width]}..."

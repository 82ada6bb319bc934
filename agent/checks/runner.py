"""Tells the model what a turn's edits have left undone or broken, as soon as that is known."""

import asyncio
from itertools import chain

from agent.checks.language_servers.diagnostics import LanguageServerCheck
from agent.checks.report import EditCheck, Trigger
from agent.checks.unfinished import OwnPart, UnfinishedWork
from agent.connection import Connection
from agent.conversation.messages import DroppablePart, NoticePart, ResultPart, UserMessage
from agent.events import Emit, Notice
from agent.index import AsyncIndex
from agent.tools.base import Result
from indexer.api import IndexClient

_SHARE = 0.3  # Of the room for a step's results.


class Inspection:
    def __init__(self, connection: Connection, emit: Emit, own_part: OwnPart | None = None) -> None:
        session = connection.session
        index = AsyncIndex(IndexClient(session.workspace.root))
        self._connection = connection
        self._emit = emit
        self._diagnostics = LanguageServerCheck(
            session.language_servers, session.workspace, index, lambda: session.modes.sandbox is not None
        )
        self._inspectors: list[EditCheck] = [UnfinishedWork(index, own_part), self._diagnostics]
        self._last_edit: ResultPart | None = None  # Of the present step, as is the next.
        self._last_result: ResultPart | None = None

    def note_result(self, part: ResultPart, result: Result) -> None:
        self._last_result = part
        for change in [result.change] if result.change else result.subagent_edits:
            self._last_edit = part
            for inspector in self._inspectors:
                inspector.record_edit(change.path, change.before)

    async def after_calls(self) -> None:
        """Findings join the result of the step's last edit. Late ones join any last result."""
        if self._last_edit:
            await self._report(self._last_edit, Trigger.EDIT)
        elif self._last_result:
            await self._report(self._last_result, Trigger.STEP)
        self._last_edit = None

    async def has_late_findings(self) -> bool:
        """Whether the model must go on after its answer, because of what was found too late for a result."""
        notice = NoticePart("", "[mc] A list of unfinished work was dropped to save room.")
        await self._report(notice, Trigger.ANSWER)
        if notice.text:
            self._connection.session.conversation.messages.append(UserMessage([notice]))
        return bool(notice.text)

    def close(self) -> None:
        self._diagnostics.close()

    async def _report(self, part: DroppablePart, moment: Trigger) -> None:
        connection = self._connection
        limit = int(connection.window.result_limit * _SHARE)
        found = await asyncio.gather(*(inspector.reports(limit, moment) for inspector in self._inspectors))
        for report in chain(*found):
            if report.text:
                connection.tracker.extend(part, report.text, report.quotes)
            self._emit(Notice(connection.session.workspace.secrets.mask(report.headline)))

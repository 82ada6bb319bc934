"""Runs the edit checks of a turn, and adds their reports to the conversation."""

import asyncio
from itertools import chain

from agent import prompts
from agent.checks.report import EditCheck, Trigger
from agent.context.tracker import ContextTracker
from agent.conversation.messages import DroppablePart, Mask, NoticePart, ResultPart
from agent.events import Emit, Notice
from agent.tools.base import ToolOutcome

_REPORTS_FRACTION = 0.3  # Of the limit on a step's results.


class CheckRunner:
    def __init__(self, checks: list[EditCheck], tracker: ContextTracker, mask: Mask, emit: Emit) -> None:
        self._checks = checks
        self._tracker = tracker
        self._mask = mask
        self._emit = emit
        # The last result of the current step, and the last one that came from an edit.
        self._last_result: ResultPart | None = None
        self._last_edit: ResultPart | None = None

    def record_result(self, part: ResultPart, result: ToolOutcome) -> None:
        self._last_result = part
        for change in [*result.changes, *result.indirect_edits]:
            self._last_edit = part
            for check in self._checks:
                check.record_edit(change.path, change.before)

    async def check_step(self) -> None:
        """Append the reports to the result of the step's last edit, or to its last result if it made no edit."""
        if self._last_edit:
            await self._append_reports(self._last_edit, Trigger.EDIT)
        elif self._last_result:
            await self._append_reports(self._last_result, Trigger.STEP_WITHOUT_EDIT)
        self._last_edit = None

    async def collect_late_findings(self) -> NoticePart | None:
        """Wait for the checks that were too slow for their step, and return a notice if they found anything."""
        notice = NoticePart("", prompts.FINDINGS_DROPPED)
        await self._append_reports(notice, Trigger.ANSWER)
        return notice if notice.text else None

    def close(self) -> None:
        for check in self._checks:
            check.close()

    async def _append_reports(self, part: DroppablePart, trigger: Trigger) -> None:
        limit = int(self._tracker.window.result_limit * _REPORTS_FRACTION)
        reports = await asyncio.gather(*(check.reports(limit, trigger) for check in self._checks))
        for report in chain(*reports):
            if report.text:
                self._tracker.extend(part, report.text, report.quotes)
            self._emit(Notice(self._mask(report.headline)))

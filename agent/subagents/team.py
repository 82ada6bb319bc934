"""The helpers of one `delegate` call, from their start until all are done."""

import asyncio
from collections import Counter
from contextlib import suppress

from agent.conversation.quotes import Quote
from agent.events import Citation, Notice
from agent.loop import Turn
from agent.subagents.messaging import Post
from agent.subagents.ownership import Owners
from agent.subagents.reports import team_report
from agent.subagents.subagent import Helper, Shared
from agent.tools.base import Result
from indexer.common.errors import McError

_INTERRUPTED = "The helpers have ended, and their edits stay on disk. Delegate anew what is left.\n\n"


class Team:
    def __init__(self, lead: Turn, tasks: dict[str, str], owners: Owners, limit: int) -> None:
        """`tasks` are by helper, and `limit` is the bytes that the reports may have."""
        self._lead = lead
        self._limit = limit
        self._post = Post(tasks)
        self._steering: list[str] = []
        shared = Shared(lead, owners, self._post, self._pass_on_steering, self._save_progress)
        self._helpers = [Helper(name, task, shared) for name, task in tasks.items()]

    async def run(self) -> Result:
        try:
            await _run_all([asyncio.create_task(helper.run()) for helper in self._helpers])
        finally:
            self._lead.inbox.lines[:0] = self._steering  # The lead hears them too, at its own next step.
        self._lead.connection.session.conversation.progress = ""
        citations = {helper.name: helper.citations() for helper in self._helpers}
        for cited in citations.values():
            self._let_lead_cite(cited)
        text = team_report(self._helpers, self._post, self._limit, citations)
        if self._steering:
            text += "\n\nThe helpers that were still at work also heard what the user said meanwhile."
        states = Counter(helper.state for helper in self._helpers)
        return Result(
            text,
            ", ".join(f"{number} {state}" for state, number in sorted(states.items())),
            failed=not states["done"],
            subagent_edits=[edit for helper in self._helpers for edit in helper.edits],
        )

    def _pass_on_steering(self) -> None:
        """The lead takes no step meanwhile, so what the user types goes to every helper."""
        inbox = self._lead.inbox
        while inbox.has_steering:
            line = inbox.lines.pop(0)
            self._steering.append(line)
            for helper in self._helpers:
                helper.inbox.lines.append(line)
            self._lead.emit(Notice(f"Passed on to the helpers: {self._mask(line)}"))

    def _mask(self, text: str) -> str:
        return self._lead.connection.session.workspace.secrets.mask(text)

    def _save_progress(self) -> None:
        """After Ctrl-C or a kill, this is the call's result."""
        progress = _INTERRUPTED + team_report(self._helpers, self._post, self._limit, citations={})
        conversation = self._lead.connection.session.conversation
        if progress != conversation.progress:
            conversation.progress = progress
            with suppress(McError, OSError):  # The lead's next save reports a lasting failure.
                self._lead.save()

    def _let_lead_cite(self, citations: list[Citation]) -> None:
        """The lines count as shown, with their text lost: the lead may cite them, but has not read them."""
        connection = self._lead.connection
        for citation in (citation for citation in citations if citation["verified"]):
            start = citation["start_line"]
            lines = connection.session.workspace.files.lines(citation["path"]) or []
            quote = Quote(citation["path"], start, lines[start - 1 : citation["end_line"]])
            connection.tracker.ledger.record(quote, part_id="")


async def _run_all(tasks: list[asyncio.Task[None]]) -> None:
    """If this or one of the tasks is cancelled, all are, and each first stops its command and closes its record."""
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            if not task.cancelling():
                task.cancel()
        while not all(task.done() for task in tasks):
            with suppress(asyncio.CancelledError):
                await asyncio.wait(tasks)

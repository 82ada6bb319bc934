"""One helper: a turn in a conversation of its own, with the lead's model, mode, approvals, bill and undo record."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace

from agent import events
from agent.checks.report import CheckReport
from agent.context.citations import check_citations
from agent.conversation.history import Conversation
from agent.conversation.inputs import Inbox, UserPrompt
from agent.events import Citation, Event, SubagentEvent, SubagentState, SubagentStatus
from agent.loop import Turn
from agent.permissions.effects import Effect, Proposal, TextChange
from agent.permissions.policy import Decision
from agent.session import Session
from agent.subagents.handover import hand_over
from agent.subagents.messaging import Post
from agent.subagents.ownership import Owners, Territory
from agent.subagents.send_message import SendMessage
from agent.workspace.files import ReadLog
from indexer.api import Finding
from indexer.common.errors import describe_error

_ROLE = """\
You are {name}, a helper. The request is a task from the lead agent, who cannot answer until all helpers are done.
You may edit {paths}.{others}
End with a short report for the lead: what you did or found, with path:line, and what is left."""
_OTHERS = """
Working beside you, in the same files on disk: {listed}. Their work may be half done.
Use send_message to agree on an interface, to report a fault to its owner, or to wait for work that you need. \
Send no thanks or acknowledgements."""
_LEADS_OWN = (Effect.SUBAGENT, Effect.DISPLAY, Effect.NOTE)
_LIMITS = {
    "max_steps": "It reached the limit of steps.",
    "max_cost": "The limit of --max-cost was reached.",
    "stuck": "It kept repeating a call.",
}


@dataclass(frozen=True)
class Shared:
    """What the helpers of one team have in common."""

    lead: Turn
    owners: Owners
    post: Post
    before_step: Callable[[], None]
    on_progress: Callable[[], None]


class Helper:
    def __init__(self, name: str, task: str, shared: Shared) -> None:
        lead = shared.lead
        self.name = name
        self.state: SubagentState = "working"
        self.failure = ""
        self.edits: list[TextChange] = []
        self.inbox = Inbox()
        self.recorder = lead.recorder
        self._shared = shared
        self._box = shared.post.boxes[name]
        self._session = self._own_session(lead.connection.session)
        self._connection = lead.connection.for_helper(self._session, _role(name, shared.owners))
        self._turn = Turn(
            self._connection, UserPrompt(task), self._hear, self.inbox, lead.with_mentions, self
        )

    @property
    def report(self) -> str:
        """A helper that was woken has reported more than once."""
        return "\n\n".join(self._box.reports)

    def citations(self) -> list[Citation]:
        return check_citations(self.report, self._connection.tracker.ledger, self._session.workspace.root)

    async def run(self) -> None:
        """Whatever goes wrong ends only this helper."""
        try:
            self._enter("working")
            await self._turn.run()
        except Exception as error:
            self._fail(describe_error(error))
        except asyncio.CancelledError:
            if self.state != "done":
                self._enter("cancelled")
            raise
        finally:
            self._shared.post.stop(self.name, "ended")
            self._shared.lead.meter.usage.add(self._turn.meter.usage)
            self._session.workspace.close()

    # What its turn calls.

    def take_news(self) -> list[CheckReport]:
        self._shared.before_step()
        self._drop_outdated()
        return self._shared.post.take(self.name)

    def own_part(self, finding: Finding) -> Finding | None:
        return hand_over(finding, self.name, self._shared.owners, self._shared.post)

    async def is_needed_after(self, answer: str) -> bool:
        self._box.reports.append(answer.strip())
        self._drop_outdated()
        if self._box.letters:
            return True
        self._enter("done", answer)
        if not await self._shared.post.rest(self.name):
            return False
        self._enter("working")
        return True

    def _drop_outdated(self) -> None:
        self._box.letters = [letter for letter in self._box.letters if not self._is_outdated(letter.news)]

    def _is_outdated(self, news: CheckReport) -> bool:
        """Whether every line that it asks to mend has been changed while the letter waited."""
        files = self._session.workspace.files
        return bool(news.quotes) and not any(
            part in line
            for quote in news.quotes
            for part in quote.lines
            for line in files.lines(quote.path, quote.cell) or ()
        )

    def _own_session(self, lead: Session) -> Session:
        owners = self._shared.owners
        workspace = lead.workspace.fork()
        toolset = lead.toolset.without(_LEADS_OWN if owners[self.name] else (*_LEADS_OWN, Effect.EDIT))
        return replace(
            lead,
            conversation=Conversation(workspace.root, folder=lead.folder),
            settings=replace(lead.settings, check=""),  # The lead runs it, on the work of all.
            policy=replace(lead.policy, ask_user=self._ask_user) if lead.policy.ask_user else lead.policy,
            toolset=toolset.with_tools([SendMessage(self._shared.post, self.name)]),
            workspace=workspace,
            reads=ReadLog(workspace.files),
            is_stored=False,
            bounds=Territory(self.name, owners, workspace.tree),
        )

    async def _ask_user(self, proposal: Proposal) -> Decision:
        ask_user = self._shared.lead.connection.session.policy.ask_user
        assert ask_user
        self._enter("asking")
        try:
            return await ask_user(replace(proposal, agent=self.name, call_id=self._unique(proposal.call_id)))
        finally:
            self._enter("working")

    def _hear(self, event: Event) -> None:
        """Pass its turn's events on. The end of that turn is not the end of the lead's."""
        match event:
            case events.Failure(message):
                self._fail(message)
            case events.Done(stop_reason) if stop_reason in _LIMITS:
                self._fail(_LIMITS[stop_reason])
            case events.Done() | events.Steered():
                pass
            case events.Notice(message) if message.startswith("Stopped"):
                pass  # Its advice is for the user of a whole turn. `_LIMITS` words it anew.
            case events.ToolCalled() | events.ToolApproved() | events.ToolOutput() | events.ToolResult():
                self._emit(replace(event, id=self._unique(event.id)))
            case _:
                self._emit(event)
        if isinstance(event, events.ToolResult) and event.change:
            self.edits.append(event.change)
            self._shared.on_progress()

    def _fail(self, reason: str) -> None:
        self.failure = self._session.workspace.secrets.mask(reason)
        self._enter("failed", self.failure)

    def _enter(self, state: SubagentState, text: str = "") -> None:
        self.state = state
        self._emit(SubagentStatus(state, text))
        self._shared.on_progress()

    def _emit(self, event: Event) -> None:
        self._shared.lead.emit(SubagentEvent(self.name, event))

    def _unique(self, call_id: str) -> str:
        """Some servers number the calls of every conversation alike."""
        return f"{self._session.conversation.id}_{call_id}"


def _role(name: str, owners: Owners) -> str:
    listed = "; ".join(f"{other} (edits {owners.paths_of(other)})" for other in owners if other != name)
    return _ROLE.format(
        name=name,
        paths=f"only {owners.paths_of(name)}" if owners[name] else "no files, not even by a command",
        others=_OTHERS.format(listed=listed) if listed else "",
    )

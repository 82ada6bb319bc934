"""One subagent: a turn in its own conversation that shares the lead's model, mode, approvals, bill and undo."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from agent import events, prompts
from agent.checks.unfinished import describe_finding
from agent.context.citations import check_citations
from agent.conversation.history import Conversation
from agent.conversation.inputs import Inbox, UserPrompt
from agent.conversation.quotes import QuotedText
from agent.events import Citation, Event, SubagentEvent, SubagentState, SubagentStatus
from agent.loop import Turn
from agent.permissions.effects import Effect, Proposal, TextChange
from agent.permissions.policy import AskUser, Decision
from agent.session import Session
from agent.subagents.audit import WriteAudit
from agent.subagents.messaging import MessageBus, SendMessage
from agent.subagents.ownership import OwnedPaths, PathOwners
from agent.tools.toolset import Toolset
from agent.workspace.files import ReadLog
from indexer.common.errors import describe_error
from indexer.protocol import UnfinishedEdit

_LEAD_ONLY_EFFECTS = (Effect.SUBAGENT, Effect.DISPLAY, Effect.QUESTION, Effect.NOTE)
_FINDING_BYTES = 2000


class Subagent:
    """Runs a turn, and implements its `SubagentLink`."""

    def __init__(
        self,
        name: str,
        task: str,
        lead: Turn,
        owners: PathOwners,
        audit: WriteAudit,
        bus: MessageBus,
        before_step: Callable[[], None],
        on_progress: Callable[[], None],
    ) -> None:
        self.name = name
        self.state: SubagentState = "working"
        self.failure = ""
        self.edits: list[TextChange] = []
        self.inbox = Inbox()
        self.inbox.typed_part = lead.inbox.typed_part
        self.recorder = lead.recorder
        self._emit_to_lead = lead.emit
        self._lead_usage = lead.meter.usage
        self._owners = owners
        self._audit = audit
        self._last_call: events.ToolCalled | None = None
        self._bus = bus
        self._mailbox = bus.mailboxes[name]
        self._before_step = before_step
        self._on_progress = on_progress
        self._session = self._derive_session(lead.session)
        toolset = self._derive_toolset(lead.connection.toolset)
        connection = lead.connection.for_subagent(self._session, toolset, self._role())
        self._shown_lines = connection.tracker.shown_lines
        self._turn = Turn(self._session, connection, UserPrompt(task), self._forward_event, self.inbox, self)

    async def run(self) -> None:
        """Run the turn. A failure ends only this subagent."""
        try:
            self._set_state("working")
            done = await self._turn.run()
            if done.stop_reason != "complete":
                self._fail(prompts.SUBAGENT_LIMITS.get(done.stop_reason, done.reason))
        except Exception as error:
            self._fail(describe_error(error))
        except asyncio.CancelledError:
            if self.state != "done":
                self._set_state("cancelled")
            raise
        finally:
            self._bus.deactivate(self.name, "ended")
            self._lead_usage.add(self._turn.meter.usage)
            self._session.workspace.close()

    @property
    def report(self) -> str:
        """All of its answers. There are several if a message resumed it after it had finished."""
        return "\n\n".join(self._mailbox.reports)

    def citations(self) -> list[Citation]:
        return check_citations(self.report, self._shown_lines, self._session.root)

    # SubagentLink.

    def take_messages(self) -> list[QuotedText]:
        self._before_step()
        self._drop_outdated_messages()
        return self._bus.take(self.name)

    async def report_and_wait(self, answer: str) -> bool:
        self._mailbox.reports.append(answer.strip())
        self._drop_outdated_messages()
        if self._mailbox.unread:
            return True
        self._set_state("done", answer)
        if not await self._bus.wait_while_idle(self.name):
            return False
        self._set_state("working")
        return True

    def route_finding(self, finding: UnfinishedEdit) -> UnfinishedEdit | None:
        if finding["kind"] == "repeat":
            return finding
        by_owner = {name: self._owned_uses(name, finding) for name in self._owners}
        is_truncated = finding["total"] > len(finding["lines"])
        own = by_owner.pop(self.name)
        notified = []
        for name, part in by_owner.items():
            is_affected = part["lines"] or (is_truncated and self._owners[name])
            if is_affected and self._bus.notify(name, _notice_for_owner(part, self.name, is_truncated)):
                notified.append(name)
        if finding["total"] > own["total"]:
            self._bus.notify(self.name, _notice_for_editor(finding, notified, is_truncated))
        return own if own["lines"] else None

    def _owned_uses(self, name: str, finding: UnfinishedEdit) -> UnfinishedEdit:
        """Return the finding with only the uses in the files that `name` owns."""
        uses = [use for use in finding["lines"] if self._owners.owner_of(use["path"]) == name]
        return {**finding, "lines": uses, "total": len(uses)}

    def _drop_outdated_messages(self) -> None:
        self._mailbox.unread = [
            message for message in self._mailbox.unread if not self._is_outdated(message.body)
        ]

    def _is_outdated(self, message: QuotedText) -> bool:
        """Return whether every line that a message quotes has been changed since it was sent."""
        files = self._session.workspace.files
        return bool(message.quotes) and not any(
            quoted in line
            for quote in message.quotes
            for quoted in quote.lines
            for line in files.lines(quote.path, quote.cell) or ()
        )

    # Setup.

    def _derive_session(self, lead: Session) -> Session:
        workspace = lead.workspace.fork()
        policy = lead.policy
        if policy.ask_user:
            policy = replace(policy, ask_user=partial(self._ask_user, policy.ask_user))
        return replace(
            lead,
            conversation=Conversation(
                workspace.root, folder=lead.folder, typed_urls=lead.conversation.typed_urls
            ),
            settings=replace(lead.settings, check=""),  # The lead runs the check once, for the whole team.
            policy=policy,
            workspace=workspace,
            reads=ReadLog(workspace.files),
            is_persistent=False,
            write_restriction=OwnedPaths(self.name, self._owners, workspace.tree),
        )

    def _derive_toolset(self, lead: Toolset) -> Toolset:
        removed = _LEAD_ONLY_EFFECTS if self._owners[self.name] else (*_LEAD_ONLY_EFFECTS, Effect.EDIT)
        return lead.without(removed).with_tools([SendMessage(self._bus, self.name)])

    def _role(self) -> str:
        owners = self._owners
        peers = "; ".join(f"{peer} (edits {owners.describe(peer)})" for peer in owners if peer != self.name)
        return prompts.SUBAGENT_ROLE.format(
            name=self.name,
            paths=f"only {owners.describe(self.name)}" if owners[self.name] else prompts.SUBAGENT_NO_PATHS,
            others=prompts.SUBAGENT_PEERS.format(peers=peers) if peers else "",
        )

    # Events and approvals.

    async def _ask_user(self, ask_user: AskUser, proposal: Proposal) -> Decision:
        call_id = self._unique_id(proposal.call_id)
        self._set_state("asking")
        try:
            return await ask_user(replace(proposal, agent=self.name, call_id=call_id))
        finally:
            self._set_state("working")

    def _audit_call(self, event: Event) -> None:
        """Tell the audit of each call that may write. Such calls run one at a time, after their approval."""
        match event:
            case events.ToolCalled():
                self._last_call = event
            case events.ToolApproved() if call := self._last_call:
                may_sandbox = call.effect is Effect.COMMAND and not call.arguments.get("unsandboxed")
                is_sandboxed = may_sandbox and self._session.modes.sandbox is not None
                self._audit.start_call(self.name, call.effect is Effect.EDIT, is_sandboxed)
            case events.ToolResult():
                self._audit.end_call(self.name)

    def _forward_event(self, event: Event) -> None:
        self._audit_call(event)
        match event:
            case events.Steered():
                pass  # The lead emits this when it gets the same line.
            case events.ToolCalled() | events.ToolApproved() | events.ToolOutput() | events.ToolResult():
                self._emit(replace(event, id=self._unique_id(event.id)))
            case _:
                self._emit(event)
        if isinstance(event, events.ToolResult) and event.changes:
            self.edits += event.changes
            self._on_progress()

    def _fail(self, reason: str) -> None:
        self.failure = self._session.mask(reason)
        self._set_state("failed", self.failure)

    def _set_state(self, state: SubagentState, text: str = "") -> None:
        self.state = state
        self._emit(SubagentStatus(state, text))
        self._on_progress()

    def _emit(self, event: Event) -> None:
        self._emit_to_lead(SubagentEvent(self.name, event))

    def _unique_id(self, call_id: str) -> str:
        """Prefix a call id, because some servers use the same ids in every conversation."""
        return f"{self._session.conversation.id}_{call_id}"


def _notice_for_owner(finding: UnfinishedEdit, editor: str, is_truncated: bool) -> QuotedText:
    """Tell a subagent that another one changed a definition that its files use."""
    paragraphs = [
        prompts.PEER_CHANGED_DEFINITION.format(editor=editor, symbol=finding["symbol"], path=finding["path"])
    ]
    quotes = []
    if finding["lines"]:
        report = describe_finding(finding, _FINDING_BYTES)
        paragraphs.append(report.text)
        quotes = report.quotes
    if is_truncated:
        paragraphs.append(prompts.PEER_USES_NOT_LISTED)
    return QuotedText("\n".join(paragraphs), quotes)


def _notice_for_editor(finding: UnfinishedEdit, notified: list[str], is_truncated: bool) -> QuotedText:
    """Tell the subagent that changed a definition who will update the uses that it may not edit."""
    sentences = [prompts.USES_OUTSIDE_PATHS.format(symbol=finding["symbol"])]
    if notified:
        sentences.append(prompts.PEERS_NOTIFIED.format(names=", ".join(notified)))
    sentences.append(prompts.LEAD_WILL_BE_NOTIFIED)
    if is_truncated:
        sentences.append(prompts.PEER_USES_NOT_LISTED)
    return QuotedText(" ".join(sentences), [])

"""Runs a team of subagents, and collects their reports for the lead."""

import asyncio
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial

from agent import events, prompts
from agent.checks.unfinished import describe_finding
from agent.context.citations import check_citations, format_unverified
from agent.conversation.history import Conversation
from agent.conversation.inputs import Inbox, UserPrompt
from agent.conversation.quotes import Quote, QuotedText
from agent.events import Citation, Event, Notice, SubagentEvent, SubagentState, SubagentStatus
from agent.loop import Turn
from agent.permissions.effects import Effect, Proposal, TextChange
from agent.permissions.policy import AskUser, Decision
from agent.session import Session
from agent.subagents.audit import WriteAudit
from agent.subagents.messaging import MessageBus, SendMessage
from agent.subagents.ownership import OwnedPaths, PathOwners
from agent.tools.base import ToolOutcome
from agent.workspace.files import ReadLog
from indexer.common.errors import McError, describe_error
from indexer.common.text import pluralize, truncate_middle
from indexer.passages import code_fence
from indexer.protocol import UnfinishedEdit

_LEAD_ONLY_EFFECTS = (Effect.SUBAGENT, Effect.DISPLAY, Effect.QUESTION, Effect.NOTE)
_FINDING_BYTES = 2000

# Limits on the tool's result. What the fractions leave is for lists of files.
_REPORTS_FRACTION = 0.55
_MESSAGES_FRACTION = 0.25
_MAX_REPORT_BYTES = 6000
_MAX_LIST_BYTES = 400
_MAX_MESSAGES = 12


class Team:
    """The subagents of one `delegate` call."""

    def __init__(self, lead: Turn, tasks: dict[str, str], owners: PathOwners, limit: int) -> None:
        self.lead = lead
        self.owners = owners
        self.bus = MessageBus(tasks)
        self.audit = WriteAudit(lead.session.root, owners)
        self._session = lead.session
        self._limit = limit  # Bytes for the result.
        self._steering: list[str] = []
        self._subagents = [Subagent(name, task, self) for name, task in tasks.items()]

    async def run(self) -> ToolOutcome:
        try:
            await _wait_for_all([asyncio.create_task(subagent.run()) for subagent in self._subagents])
        finally:
            self.lead.inbox.lines[:0] = self._steering  # The lead gets them too, at its next step.
            self.audit.scan()
            self.save_progress()
        self._session.conversation.progress = ""
        for warning in self._stray_write_warnings():
            self.lead.emit(Notice(self._session.mask(warning)))
        citations = {subagent.name: subagent.citations() for subagent in self._subagents}
        for cited in citations.values():
            self._allow_lead_to_cite(cited)
        states = Counter(subagent.state for subagent in self._subagents)
        return ToolOutcome(
            self._report(citations) + (prompts.TEAM_GOT_STEERING if self._steering else ""),
            ", ".join(f"{number} {state}" for state, number in sorted(states.items())),
            failed=not states["done"],
            indirect_edits=[edit for subagent in self._subagents for edit in subagent.edits],
        )

    def forward_steering(self) -> None:
        """Send what the user has typed to every subagent, since the lead takes no step while they run."""
        inbox = self.lead.inbox
        while inbox.has_steering:
            line = inbox.lines.pop(0)
            self._steering.append(line)
            for subagent in self._subagents:
                subagent.inbox.lines.append(line)
            self.lead.emit(Notice(f"Passed on to the helpers: {self._session.mask(line)}"))

    def save_progress(self) -> None:
        """Save the reports so far. They become the call's result if mc is interrupted or killed."""
        progress = prompts.TEAM_INTERRUPTED + self._report(citations={})
        conversation = self._session.conversation
        if progress != conversation.progress:
            conversation.progress = progress
            with suppress(McError, OSError):  # If the failure persists, the lead's next save reports it.
                self.lead.save()

    def _allow_lead_to_cite(self, citations: list[Citation]) -> None:
        """Record the verified citations as lines that the lead was shown, but that are not in its context."""
        files = self._session.workspace.files
        for citation in citations:
            if citation["verified"]:
                path, start = citation["path"], citation["start_line"]
                lines = (files.lines(path) or [])[start - 1 : citation["end_line"]]
                self.lead.connection.tracker.shown_lines.record(Quote(path, start, lines), part_id="")

    def _stray_write_warnings(self) -> list[str]:
        warnings = []
        for suspects, paths in self.audit.stray_writes.items():
            files = f"{pluralize(len(paths), 'file')} ({truncate_middle(', '.join(sorted(paths)), _MAX_LIST_BYTES)})"
            match suspects:
                case ():
                    warnings.append(f"A background job or another program changed {files} meanwhile.")
                case (name,):
                    warnings.append(f"While {name} ran a command, {files} changed outside its paths.")
                case _:
                    warnings.append(f"{' or '.join(suspects)} changed {files}, perhaps outside its paths.")
        return warnings

    def _report(self, citations: dict[str, list[Citation]]) -> str:
        """Return each subagent's report, followed by the messages for the lead."""
        limit = min(int(self._limit * _REPORTS_FRACTION) // len(self._subagents), _MAX_REPORT_BYTES)
        sections = self._stray_write_warnings() + [
            _describe(subagent, limit, citations.get(subagent.name, [])) for subagent in self._subagents
        ]
        messages = self.bus.for_lead[-_MAX_MESSAGES:]
        if omitted := len(self.bus.for_lead) - len(messages):
            sections.append(f"Left out: {pluralize(omitted, 'earlier message')}.")
        for sender, text in messages:
            shortened = truncate_middle(text, int(self._limit * _MESSAGES_FRACTION) // len(messages))
            sections.append(f"A message from {sender}:\n{code_fence(shortened)}")
        return "\n\n".join(sections)


class Subagent:
    """A turn in its own conversation that shares the lead's model, mode, approvals, bill and undo."""

    def __init__(self, name: str, task: str, team: Team) -> None:
        lead = team.lead
        self.name = name
        self.state: SubagentState = "working"
        self.failure = ""
        self.edits: list[TextChange] = []
        self.inbox = Inbox()
        self.inbox.typed_part = lead.inbox.typed_part
        self.recorder = lead.recorder
        self._team = team
        self._mailbox = team.bus.mailboxes[name]
        self._session = self._derive_session(lead.session)
        removed = _LEAD_ONLY_EFFECTS if team.owners[name] else (*_LEAD_ONLY_EFFECTS, Effect.EDIT)
        toolset = lead.connection.toolset.without(removed).with_tools([SendMessage(team.bus, name)])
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
            self._team.bus.deactivate(self.name, "ended")
            self._team.lead.meter.usage.add(self._turn.meter.usage)
            self._session.workspace.close()

    @property
    def report(self) -> str:
        """All of its answers. There are several if a message resumed it after it had finished."""
        return "\n\n".join(self._mailbox.reports)

    def citations(self) -> list[Citation]:
        return check_citations(self.report, self._shown_lines, self._session.root)

    # The turn calls these, as its `SubagentLink`.

    def take_messages(self) -> list[QuotedText]:
        self._team.forward_steering()
        self._drop_outdated_messages()
        return self._team.bus.take(self.name)

    async def report_and_wait(self, answer: str) -> bool:
        self._mailbox.reports.append(answer.strip())
        self._drop_outdated_messages()
        if self._mailbox.unread:
            return True
        self._set_state("done", answer)
        if not await self._team.bus.wait_while_idle(self.name):
            return False
        self._set_state("working")
        return True

    def route_finding(self, finding: UnfinishedEdit) -> UnfinishedEdit | None:
        if finding["kind"] == "repeat":
            return finding
        by_owner = {name: self._owned_uses(name, finding) for name in self._team.owners}
        is_truncated = finding["total"] > len(finding["lines"])
        own = by_owner.pop(self.name)
        notified = []
        for name, part in by_owner.items():
            is_affected = part["lines"] or (is_truncated and self._team.owners[name])
            if is_affected and self._team.bus.deliver(name, _notice_for_owner(part, self.name, is_truncated)):
                notified.append(name)
        if finding["total"] > own["total"]:
            self._team.bus.deliver(self.name, _notice_for_editor(finding, notified, is_truncated))
        return own if own["lines"] else None

    def _owned_uses(self, name: str, finding: UnfinishedEdit) -> UnfinishedEdit:
        """Return the finding with only the uses in the files that `name` owns."""
        uses = [use for use in finding["lines"] if self._team.owners.owner_of(use["path"]) == name]
        return {**finding, "lines": uses, "total": len(uses)}

    def _drop_outdated_messages(self) -> None:
        unread = self._mailbox.unread
        self._mailbox.unread = [message for message in unread if not self._is_outdated(message.body)]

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
        typed_urls = lead.conversation.typed_urls
        return replace(
            lead,
            conversation=Conversation(workspace.root, folder=lead.folder, typed_urls=typed_urls),
            settings=replace(lead.settings, check=""),  # The lead runs the check once, for the whole team.
            policy=policy,
            workspace=workspace,
            reads=ReadLog(workspace.files),
            is_persistent=False,
            write_restriction=OwnedPaths(self.name, self._team.owners, workspace.tree),
        )

    def _role(self) -> str:
        owners = self._team.owners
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

    def _forward_event(self, event: Event) -> None:
        self._team.audit.observe(self.name, event, has_sandbox=self._session.modes.sandbox is not None)
        match event:
            case events.Steered():
                pass  # The lead emits this when it gets the same line.
            case events.ToolCalled() | events.ToolApproved() | events.ToolOutput() | events.ToolResult():
                self._emit(replace(event, id=self._unique_id(event.id)))
            case _:
                self._emit(event)
        if isinstance(event, events.ToolResult) and event.changes:
            self.edits += event.changes
            self._team.save_progress()

    def _fail(self, reason: str) -> None:
        self.failure = self._session.mask(reason)
        self._set_state("failed", self.failure)

    def _set_state(self, state: SubagentState, text: str = "") -> None:
        self.state = state
        self._emit(SubagentStatus(state, text))
        self._team.save_progress()

    def _emit(self, event: Event) -> None:
        self._team.lead.emit(SubagentEvent(self.name, event))

    def _unique_id(self, call_id: str) -> str:
        """Prefix a call id, because some servers use the same ids in every conversation."""
        return f"{self._session.conversation.id}_{call_id}"


def _notice_for_owner(finding: UnfinishedEdit, editor: str, is_truncated: bool) -> QuotedText:
    """Tell a subagent that another one changed a definition that its files use."""
    heading = prompts.PEER_CHANGED_DEFINITION.format(editor=editor, **finding)
    uses = describe_finding(finding, _FINDING_BYTES) if finding["lines"] else QuotedText("", [])
    paragraphs = [heading, uses.text, prompts.PEER_USES_NOT_LISTED if is_truncated else ""]
    return QuotedText("\n".join(filter(None, paragraphs)), uses.quotes)


def _notice_for_editor(finding: UnfinishedEdit, notified: list[str], is_truncated: bool) -> QuotedText:
    """Tell the subagent that changed a definition who will update the uses that it may not edit."""
    sentences = [prompts.USES_OUTSIDE_PATHS.format(symbol=finding["symbol"])]
    if notified:
        sentences.append(prompts.PEERS_NOTIFIED.format(names=", ".join(notified)))
    sentences.append(prompts.LEAD_WILL_BE_NOTIFIED)
    if is_truncated:
        sentences.append(prompts.PEER_USES_NOT_LISTED)
    return QuotedText(" ".join(sentences), [])


def _describe(subagent: Subagent, limit: int, citations: list[Citation]) -> str:
    outcomes = {"done": "is done.", "failed": f"failed. {subagent.failure}"}
    lines = [f"{subagent.name} {outcomes.get(subagent.state, 'had not finished.')}"]
    if edited := dict.fromkeys(edit.path for edit in subagent.edits):
        lines.append(f"It edited {truncate_middle(', '.join(edited), _MAX_LIST_BYTES)}.")
    if subagent.report:
        lines += ["Its report:", code_fence(truncate_middle(subagent.report, limit))]
    if unverified := format_unverified(citations):
        listed = truncate_middle(", ".join(unverified), _MAX_LIST_BYTES)
        lines.append(f"Unverified, because it was not shown these lines or they have changed: {listed}.")
    if len(unverified) < len(citations):
        lines.append(f"Its {'other ' if unverified else ''}citations are verified, and you may cite them.")
    return "\n".join(lines)


async def _wait_for_all(tasks: list[asyncio.Task[None]]) -> None:
    """Wait for the tasks. On any cancellation, cancel them all, and wait until each has cleaned up."""
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            if not task.cancelling():
                task.cancel()
        while not all(task.done() for task in tasks):
            with suppress(asyncio.CancelledError):
                await asyncio.wait(tasks)

"""A read-only agent that reviews one part at a time, in a conversation that is never stored."""

from dataclasses import replace
from typing import NamedTuple

from agent import events
from agent.agent import Agent
from agent.connection import Connection
from agent.context.citations import check_citations, check_place, from_root
from agent.conversation.history import Conversation
from agent.conversation.inputs import UserPrompt
from agent.events import Emit, Event, StopReason, Usage
from agent.models.cost import format_dollars
from agent.permissions.policy import Policy
from agent.review.findings import ReviewFinding
from agent.review.replies import read_findings
from agent.review.request import ASK_AGAIN
from agent.session import Session
from indexer.common.text import pluralize


class Outcome(NamedTuple):
    """How the review of one part ended."""

    stop_reason: StopReason
    findings: list[ReviewFinding]
    failure: str = ""
    unread_reply: str = ""


class Reviewer:
    def __init__(self, user: Agent, emit: Emit) -> None:
        """A reviewer with the model, the bill and the known secrets of the user's agent, and none of its rights."""
        given = user.session
        settings = replace(given.settings, model=user.model_name, budget=0, check="")
        session = Session.open(
            Conversation(given.workspace.root), settings, Policy(), read_only=True, folder=given.folder
        )
        for secret in given.workspace.secrets.masker.secrets:
            session.workspace.secrets.add_key(secret.value)
        self.workspace = session.workspace
        self.usage = Usage()
        self._agent = Agent(replace(session, bill=given.bill, is_stored=False), has_helpers=False)
        self._emit = emit
        self._done = events.Done("error")
        self._failure = ""

    async def connect(self) -> Connection:
        return await self._agent._connect()

    async def review(self, prompt: UserPrompt, paths: list[str]) -> Outcome:
        """Review the part that shows `paths`. A reply that is not findings is asked for once more."""
        self._forget()
        replies: list[str] = []
        for request in (prompt, ASK_AGAIN):
            await self._agent.run_turn(request, self._hear)
            if self._done.stop_reason != "complete":
                return Outcome(self._done.stop_reason, [], self._why_stopped(), "".join(replies))
            findings = read_findings(self._done.answer)
            if findings is not None:
                connection = await self.connect()
                return Outcome("complete", [self._checked(found, paths, connection) for found in findings])
            replies.append(self._done.answer)
        unread = "\n\n".join(dict.fromkeys(filter(None, replies)))
        return Outcome("error", [], "The model's reply could not be read as findings.", unread)

    async def aclose(self) -> None:
        await self._agent.aclose()

    def _forget(self) -> None:
        """Empty the conversation in place. The connection stays, with what it has learned of the window."""
        conversation = self._agent.session.conversation
        conversation.messages.clear()
        conversation.archive.clear()
        conversation.shown.ranges.clear()

    def _hear(self, event: Event) -> None:
        """Pass on the turn's work. Its words are JSON, and its end is not the review's."""
        match event:
            case events.Done():
                self._done = event
                self.usage.add(event.usage)
            case events.Failure(message):
                self._failure = message
            case events.Text() | events.TextDiscarded() | events.Retrieved():
                pass
            case events.Notice(message) if "--continue" in message:
                pass  # A review has nothing to continue. `_why_stopped` words the limits anew.
            case _:
                self._emit(event)

    def _why_stopped(self) -> str:
        session = self._agent.session
        match self._done.stop_reason:
            case "max_cost":
                limit = format_dollars(session.bill.limit or 0)
                return f"Stopped at {format_dollars(session.bill.total)}, as --max-cost is {limit}."
            case "max_steps":
                steps = pluralize(session.settings.max_steps, "step")
                return f"The model gave no findings in {steps}. `mc config max_steps N` allows more."
            case "stuck":
                return "The model kept repeating a call."
        return self._failure

    def _checked(self, finding: ReviewFinding, paths: list[str], connection: Connection) -> ReviewFinding:
        """The finding with its places checked. It is masked anew, as JSON's escapes can hide a secret."""
        ledger = connection.tracker.ledger
        root = self.workspace.root
        mask = self.workspace.secrets.mask
        if finding.start_line and finding.end_line:
            place = check_place(finding.path, finding.start_line, finding.end_line, ledger, root)
            path = place["path"]
            verified = place["verified"]
        else:
            path = from_root(finding.path, root)
            verified = path in paths or path in ledger.paths()
        title = mask(finding.title)
        detail = mask(finding.detail)
        citations = check_citations(f"{title}\n{detail}", ledger, root)
        return replace(
            finding, title=title, detail=detail, path=mask(path), verified=verified, citations=citations
        )

"""Messages between the subagents of one team, and the `send_message` tool."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from agent import prompts
from agent.conversation.quotes import QuotedText
from agent.errors import ToolError
from agent.permissions.effects import Effect
from agent.tools.arguments import ToolArguments
from agent.tools.base import Tool, ToolContext, ToolOutcome
from indexer.passages import code_fence

LEAD = "lead"

_MAX_MESSAGE_CHARACTERS = 4000


class TeamMessage(NamedTuple):
    sender: str  # Empty for a notice from mc.
    body: QuotedText


@dataclass
class Mailbox:
    unread: list[TeamMessage] = field(default_factory=list)
    state: Literal["working", "idle", "ended"] = "working"  # Idle after a report, until a message arrives.
    waits_for: str = ""  # The subagent whose message it is waiting for.
    reports: list[str] = field(default_factory=list)


class MessageBus:
    """Delivers messages, and tracks who is waiting for whom. A message that nobody can read goes to the lead."""

    def __init__(self, names: Iterable[str]) -> None:
        self.mailboxes = {name: Mailbox() for name in names}
        self.for_lead: list[tuple[str, str]] = []  # Senders and texts.
        self._changed = asyncio.Event()

    def send(self, sender: str, to: str, text: str, is_waiting: bool = False) -> bool:
        """Send a subagent's message. Return False if the recipient has ended, so that it went to the lead."""
        if to == LEAD:
            self.for_lead.append((sender, text))
            return True
        body = prompts.SUBAGENT_MESSAGE.format(sender=sender, text=code_fence(text))
        if is_waiting:
            body += prompts.SUBAGENT_IS_WAITING.format(sender=sender)
        if self.deliver(to, QuotedText(body, []), sender):
            return True
        self.for_lead.append((f"{sender}, meant for {to}", text))
        return False

    def deliver(self, to: str, body: QuotedText, sender: str = "") -> bool:
        """Deliver a message, or with no sender a notice from mc. Return False if the recipient has ended."""
        mailbox = self.mailboxes[to]
        if mailbox.state == "ended":
            return False
        mailbox.unread.append(TeamMessage(sender, body))
        mailbox.state = "working"
        if mailbox.waits_for == sender:
            mailbox.waits_for = ""
        self._changed.set()
        return True

    def take(self, name: str, sender: str | None = None) -> list[QuotedText]:
        """Remove and return a subagent's unread messages, or only those from one sender."""
        mailbox = self.mailboxes[name]
        taken = [message for message in mailbox.unread if sender in (None, message.sender)]
        mailbox.unread = [message for message in mailbox.unread if message not in taken]
        return [message.body for message in taken]

    def find_deadlock(self, name: str, other: str) -> list[str]:
        """Return the chain of subagents from `other` that waits for `name`, or [] if `name` may wait for it."""
        chain = [other]
        while chain[-1] not in ("", name):
            chain.append(self.mailboxes[chain[-1]].waits_for)
        return chain[:-1] if chain[-1] else []

    async def wait_for_reply(self, name: str, other: str) -> list[QuotedText]:
        """Wait for messages from `other`. Return [] if it finishes or fails first."""
        mailbox = self.mailboxes[name]
        if not any(message.sender == other for message in mailbox.unread):
            mailbox.waits_for = other
            await self._wait_until(lambda: not mailbox.waits_for)
        return self.take(name, other)

    async def wait_while_idle(self, name: str) -> bool:
        """Mark a subagent as idle. Return True when a message arrives, or False when nobody is working."""
        mailbox = self.mailboxes[name]
        self.deactivate(name, "idle")
        await self._wait_until(lambda: mailbox.state == "working" or self._is_nobody_working())
        return mailbox.state == "working"

    def deactivate(self, name: str, state: Literal["idle", "ended"]) -> None:
        """Release everyone who waits for this subagent, and forward its unread messages to the lead."""
        mailbox = self.mailboxes[name]
        mailbox.state = state
        mailbox.waits_for = ""
        self.for_lead += [(f"mc, as {name} never read it", message.text) for message in self.take(name)]
        for other in self.mailboxes.values():
            if other.waits_for == name:
                other.waits_for = ""
        self._changed.set()

    def _is_nobody_working(self) -> bool:
        return all(mailbox.state != "working" for mailbox in self.mailboxes.values())

    async def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed.clear()
            await self._changed.wait()


class MessageArguments(ToolArguments):
    to: str
    text: str
    wait: bool = False


class SendMessage(Tool[MessageArguments]):
    name = "send_message"
    description = (
        "Tell another helper, or the lead, something that it needs. A helper that has finished resumes. "
        "wait returns that helper's next message, or its report once it finishes."
    )
    arguments = MessageArguments
    effect = Effect.SUBAGENT
    label = "Message"

    def __init__(self, bus: MessageBus, sender: str) -> None:
        self._bus = bus
        self._sender = sender

    def subject(self, given: dict[str, Any]) -> str:
        return f"{given.get('to', '')}: {given.get('text', '')}"

    async def run(self, arguments: MessageArguments, context: ToolContext) -> ToolOutcome:
        to = self._resolve_recipient(arguments.to)
        text = arguments.text.strip()
        if not 0 < len(text) <= _MAX_MESSAGE_CHARACTERS:
            raise ToolError(
                f"A message has 1 to {_MAX_MESSAGE_CHARACTERS:,} characters. Name files, and do not quote them."
            )
        if not self._bus.send(self._sender, to, text, arguments.wait):
            raise ToolError(f"{to} has failed, so the lead will get this instead. Continue without {to}.")
        if to == LEAD:
            note = " It cannot answer before then, so decide for yourself." if arguments.wait else ""
            return ToolOutcome(f"The lead will get this with the reports.{note}", "sent")
        if not arguments.wait:
            return ToolOutcome(f"{to} gets this at its next step.", "sent")
        if cycle := self._bus.find_deadlock(self._sender, to):
            chain = " waits for ".join([*cycle, "you"])
            return ToolOutcome(
                f"Sent, but waiting would deadlock: {chain}. Answer {cycle[-1]} first.", "not waiting"
            )
        reports = self._bus.mailboxes[to].reports
        earlier_reports = len(reports)
        if replies := await self._bus.wait_for_reply(self._sender, to):
            return ToolOutcome("\n".join(reply.text for reply in replies), "answered")
        if len(reports) == earlier_reports:
            raise ToolError(f"{to} failed before it answered. Continue without it.")
        return ToolOutcome(f"{to} has finished, and reports:\n{code_fence(reports[-1])}", f"{to} finished")

    def _resolve_recipient(self, given: str) -> str:
        others = [name for name in (*self._bus.mailboxes, LEAD) if name != self._sender]
        for name in others:
            if name.casefold() == given.strip().casefold():
                return name
        raise ToolError(f"`to` must be one of: {', '.join(others)}.")

"""The tool with which a helper talks to the others."""

from typing import Any

from agent.errors import ToolError
from agent.permissions.effects import Effect
from agent.subagents.messaging import LEAD, Post
from agent.tools.arguments import ToolArguments
from agent.tools.base import Result, Tool, ToolContext
from indexer.common.passages import fenced

_LONGEST_MESSAGE = 4000


class MessageArguments(ToolArguments):
    to: str
    text: str
    wait: bool = False


class SendMessage(Tool[MessageArguments]):
    name = "send_message"
    description = (
        "Tell another helper, or the lead, something that it needs. A helper that has finished is woken. "
        "wait returns that helper's next message, or its report once it finishes."
    )
    arguments = MessageArguments
    effect = Effect.SUBAGENT
    label = "Message"

    def __init__(self, post: Post, sender: str) -> None:
        self._post = post
        self._sender = sender

    def subject(self, given: dict[str, Any]) -> str:
        return f"{given.get('to', '')}: {given.get('text', '')}"

    async def run(self, arguments: MessageArguments, context: ToolContext) -> Result:
        to = self._addressee(arguments.to)
        text = arguments.text.strip()
        if not 0 < len(text) <= _LONGEST_MESSAGE:
            raise ToolError(
                f"A message has 1 to {_LONGEST_MESSAGE:,} characters. Name files, and do not quote them."
            )
        if not self._post.send(self._sender, to, text, arguments.wait):
            raise ToolError(f"{to} has failed, so the lead will get this instead. Go on without {to}.")
        if to == LEAD:
            note = " It cannot answer before then, so decide for yourself." if arguments.wait else ""
            return Result(f"The lead will get this with the reports.{note}", "sent")
        if not arguments.wait:
            return Result(f"{to} gets this at its next step.", "sent")
        if circle := self._post.circle(self._sender, to):
            chain = " waits for ".join([*circle, "you"])
            return Result(
                f"Sent, but nobody could end this wait: {chain}. Answer {circle[-1]} first.", "not waiting"
            )
        return await self._answer_of(to)

    def _addressee(self, given: str) -> str:
        others = [name for name in (*self._post.boxes, LEAD) if name != self._sender]
        for name in others:
            if name.casefold() == given.strip().casefold():
                return name
        raise ToolError(f"`to` must be one of: {', '.join(others)}.")

    async def _answer_of(self, name: str) -> Result:
        box = self._post.boxes[name]
        earlier_reports = len(box.reports)
        if answers := await self._post.wait(self._sender, name):
            return Result("\n".join(answer.text for answer in answers), "answered")
        if len(box.reports) > earlier_reports:
            return Result(f"{name} has finished, and reports:\n{fenced(box.reports[-1])}", f"{name} finished")
        raise ToolError(f"{name} failed before it answered. Go on without it.")

"""One request to the model: made true, made to fit, sent, and its reply stored."""

import json
import re
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace

from agent.context import prompts as prompt
from agent.context.briefing import Briefing
from agent.context.window import shrink
from agent.conversation.messages import Message, new_id
from agent.events import Event, Notice, Usage
from agent.models.client import Model
from agent.models.failures import Overflow
from agent.models.protocol import Reply, Request
from agent.session import Session
from agent.tools.base import parse_arguments
from agent.workspace.files import ToolError
from indexer.base.errors import McError

_OVERFLOW_RETRIES = 3


class Exchange:
    def __init__(self, session: Session, model: Model, briefing: Briefing) -> None:
        self._session, self._model, self._briefing = session, model, briefing
        self.usage = Usage()

    def next_reply(self) -> Generator[Event, None, Reply]:
        session, conversation = self._session, self._session.conversation
        for retries_left in range(_OVERFLOW_RETRIES, -1, -1):
            try:
                reply = yield from self._send()
                break
            except Overflow as overflow:
                if not retries_left:
                    raise McError(f"{overflow} {self._model.endpoint.provider.raise_window}") from None
                session.window.overflowed(conversation.messages, overflow.window)
                yield Notice("The request was too long for the model. Trying a shorter one.")
                if conversation.messages[-1].origin == "user":
                    yield from self._briefing.fill(conversation.messages[-1])
        session.keeper.note_delivery()
        session.window.learn(conversation.messages, reply.usage.input_tokens)
        self.usage.add(reply.usage)
        reply.message.text = session.files.masker.mask(reply.message.text)
        if reply.message.calls or reply.message.text.strip():
            conversation.messages.append(_storable(reply.message, conversation.messages))
            session.save()
        return reply

    def _send(self) -> Generator[Event, None, Reply]:
        session, conversation = self._session, self._session.conversation
        session.files.find_secrets()
        session.keeper.follow_disk(conversation.messages[-1])
        if done := shrink(conversation, session.window, self._summarise):
            session.keeper.follow_disk(conversation.messages[-1])  # A summary takes time.
            shrink(conversation, session.window, self._summarise)
            yield Notice(done)
        session.save()
        session.require_room()
        request = Request(session.system, conversation.messages, session.toolbox.specs)
        return (yield from self._model.ask(request, session.cancel))

    def _summarise(self, transcript: str, size: int) -> str:
        """The model's summary; failing that, the transcript itself, which the caller cuts to size."""
        text = self._session.files.masker.mask(transcript)
        request = Request(prompt.SUMMARISE.format(words=size // 7), [Message("user", text)], [])
        asking = self._model.ask(request, self._session.cancel)
        with suppress(McError):
            try:
                while True:
                    next(asking)
            except StopIteration as stop:
                self.usage.add(stop.value.usage)
                return str(stop.value.message.text.strip() or text)
        return text


def _storable(message: Message, earlier: list[Message]) -> Message:
    """A copy that any server will take back: valid JSON in every call, under an id of its own."""
    taken = {call.id for item in earlier for call in item.calls}
    stored = replace(message, calls=[])
    for call in message.calls:
        if call.id in taken or not re.fullmatch(r"[\w-]{1,40}", call.id, re.ASCII):
            call.id = f"call_{new_id()}"
        taken.add(call.id)
        try:
            arguments = json.dumps(parse_arguments(call.arguments), ensure_ascii=False)
            arguments.encode()
        except (ToolError, UnicodeEncodeError):
            arguments = "{}"
        name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "_"
        stored.calls.append(replace(call, name=name, arguments=arguments))
    return stored

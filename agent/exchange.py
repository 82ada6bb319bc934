"""One request to the model: made true, made to fit, sent, and its reply stored."""

import json
import re
from collections.abc import Awaitable, Callable

from msgspec import structs

from agent.connection import Connection
from agent.context import prompts
from agent.context.compaction import compact
from agent.conversation.messages import ModelMessage, UserMessage, calls_in
from agent.conversation.parts import CallPart, RequestPart, TextPart, new_id
from agent.errors import ToolError
from agent.events import Emit, Notice, Usage
from agent.models.failures import Overflow
from agent.models.protocol import ModelRequest, Reply
from agent.tools.arguments import parse_json_object
from agent.tools.base import safe_tool_name
from indexer.base.errors import McError
from indexer.base.text import encodable

_OVERFLOW_RETRIES = 3
_BYTES_PER_WORD = 7
_VALID_CALL_ID = re.compile(r"[\w-]{1,40}", re.ASCII)


class Exchange:
    """The requests of one turn, and the tokens that they take."""

    def __init__(
        self, connection: Connection, on_overflow: Callable[[], Awaitable[None]], emit: Emit
    ) -> None:
        self.usage = Usage()
        self._connection = connection
        self._session = connection.session
        self._conversation = connection.session.conversation
        self._window = connection.window
        self._on_overflow = on_overflow
        self._emit = emit

    async def next_reply(self) -> Reply:
        reply = await self._ask_until_it_fits()
        self._connection.tracker.confirm_delivery()
        self._window.learn_from_count(self._conversation.messages, reply.usage.input_tokens)
        self._store(reply.message)
        return reply

    async def _ask_until_it_fits(self) -> Reply:
        retries_left = _OVERFLOW_RETRIES
        while True:
            try:
                return await self._ask(await self._prepare_request(), self._emit)
            except Overflow as overflow:
                if not retries_left:
                    raise McError(f"{overflow} {self._window.how_to_raise}") from None
                self._window.learn_from_overflow(self._conversation.messages, overflow.window)
            retries_left -= 1
            self._emit(Notice("The request was too long for the model. Trying a shorter one."))
            await self._on_overflow()

    async def _prepare_request(self) -> ModelRequest:
        await self._session.workspace.secrets.refresh()
        if what_was_done := await self._update_and_compact():
            await self._update_and_compact()  # Files may have changed while the summary was written.
            self._emit(Notice(what_was_done))
        while self._connection.tracker.warnings:
            self._emit(Notice(self._connection.tracker.warnings.pop(0)))
        self._session.save()
        self._window.require_room_for(self._conversation.messages)
        return ModelRequest(
            self._connection.system_prompt, self._conversation.messages, self._session.toolset.specs
        )

    async def _update_and_compact(self) -> str | None:
        self._connection.tracker.report_changes()
        return await compact(self._conversation, self._window, self._summarise)

    async def _summarise(self, transcript: str, size: int) -> str:
        """The model's summary. Failing that, the transcript itself, which the caller cuts to size."""
        transcript = self._session.workspace.secrets.mask(transcript)
        instruction = prompts.SUMMARISE.format(words=size // _BYTES_PER_WORD)
        request = ModelRequest(instruction, [UserMessage([RequestPart(transcript)])], tools=[])
        try:
            reply = await self._ask(request, emit=lambda event: None)
        except McError:
            return transcript
        return reply.message.content.strip() or transcript

    async def _ask(self, request: ModelRequest, emit: Emit) -> Reply:
        reply = await self._connection.model.ask(request, emit)
        self.usage.add(reply.usage)
        return reply

    def _store(self, message: ModelMessage) -> None:
        """Keep a copy that any server will take back. The calls that are run stay as the model wrote them."""
        self._give_unique_ids(message.calls)
        for part in message.parts:
            if isinstance(part, TextPart):
                part.mask(self._session.workspace.secrets.mask)
        if message.calls or message.content.strip():
            parts = [_well_formed(part) if isinstance(part, CallPart) else part for part in message.parts]
            self._conversation.messages.append(structs.replace(message, parts=parts))
            self._session.save()

    def _give_unique_ids(self, calls: list[CallPart]) -> None:
        taken = {call.id for call in calls_in(self._conversation.messages)}
        for call in calls:
            if call.id in taken or not _VALID_CALL_ID.fullmatch(call.id):
                call.id = f"call_{new_id()}"
            taken.add(call.id)


def _well_formed(call: CallPart) -> CallPart:
    try:
        arguments = json.dumps(parse_json_object(call.arguments), ensure_ascii=False)
    except ToolError:
        arguments = "{}"
    return structs.replace(call, name=safe_tool_name(call.name), arguments=encodable(arguments))

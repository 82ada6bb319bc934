"""One request to the model: made true, made to fit, sent, and its reply stored."""

import json
import re
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from copy import deepcopy
from functools import partial

from msgspec import structs

from agent import prompts
from agent.connection import Connection
from agent.context.compaction import compact, compact_now
from agent.context.window import NoRoom
from agent.conversation.history import Conversation
from agent.conversation.messages import (
    CallPart,
    Message,
    ModelMessage,
    RequestPart,
    TextPart,
    UserMessage,
    calls_in,
    new_id,
)
from agent.errors import ToolError
from agent.events import Emit, Event, Notice, TextDiscarded, Usage
from agent.models.cost import UsageMeter
from agent.models.errors import BadRequestError, ContextOverflowError, ModelError
from agent.models.types import ModelReply, ModelRequest
from agent.tools.arguments import parse_json_object
from agent.tools.base import safe_tool_name
from indexer.common.errors import McError
from indexer.common.text import replace_surrogates

OnOverflow = Callable[[], Awaitable[None]]

_OVERFLOW_RETRIES = 3
_LEAST_SUSPECT = 3000  # Tokens. A shorter request was refused for some other reason than its length.
_BYTES_PER_WORD = 7
_VALID_CALL_ID = re.compile(r"[\w-]{1,40}", re.ASCII)


class Exchange:
    """The requests of one turn, and the tokens that they take."""

    def __init__(self, connection: Connection, emit: Emit) -> None:
        is_priced = connection.model.info.price is not None
        self.meter = UsageMeter(connection.session.bill, Usage(cost=0.0 if is_priced else None))
        self._connection = connection
        self._session = connection.session
        self._conversation = connection.session.conversation
        self._window = connection.window
        self._emit = emit

    async def next_reply(self, on_overflow: OnOverflow) -> ModelReply:
        with ExitStack() as on_failure:
            reply = await self._ask_until_it_fits(on_overflow, on_failure)
            on_failure.pop_all()
        self._connection.tracker.confirm_delivery()
        self._window.learn_from_count(self._conversation.messages, reply.usage.input_tokens)
        self._store(reply.message)
        return reply

    async def compact_now(self, focus: str) -> None:
        """Summarise the conversation at the user's wish. `focus` says what matters to them."""
        await self._session.workspace.secrets.refresh()
        await compact_now(self._conversation, self._window, partial(self._summarise, focus=focus))
        self._session.save()

    async def _ask_until_it_fits(self, on_overflow: OnOverflow, on_failure: ExitStack) -> ModelReply:
        """Servers have many ways to call a request too long, so a refusal that explains nothing is a suspect too."""
        retries_left = _OVERFLOW_RETRIES
        suspect: BadRequestError | None = None
        while True:
            try:
                if retries_left < _OVERFLOW_RETRIES:
                    await on_overflow()
                request = await self._prepare_request()
            except NoRoom as no_room:
                raise suspect or no_room from None  # The smaller window was only a guess.
            try:
                reply = await self._connection.model.ask(request, self._emit, self.meter)
            except ContextOverflowError as overflow:
                if not retries_left:
                    raise McError(f"{overflow} {self._window.how_to_raise}") from None
                self._window.learn_from_overflow(request.messages, overflow.window)
                self._emit(Notice("The request was too long for the model. Trying a shorter one."))
            except BadRequestError as refusal:
                if not retries_left or request.size <= max(self._window.largest_accepted, _LEAST_SUSPECT):
                    raise
                suspect = refusal
                on_failure.callback(self._restore, deepcopy(self._conversation), self._window.size)
                self._window.learn_from_overflow(request.messages, told_size=0)
                self._emit(Notice(f"{refusal} Trying a shorter one, in case that helps."))
            else:
                return reply
            retries_left -= 1

    def _restore(self, earlier: Conversation, window_size: int) -> None:
        """A shorter request did not help, so nothing of the conversation is given up for it."""
        conversation = self._conversation
        conversation.messages = earlier.messages
        conversation.archive = earlier.archive
        conversation.shown.ranges = earlier.shown.ranges
        conversation.shown.versions = earlier.shown.versions
        self._window.size = window_size

    async def _prepare_request(self) -> ModelRequest:
        self.meter.check_cost_limit()
        await self._session.workspace.secrets.refresh()
        if what_was_done := await self._update_and_compact():
            await self._update_and_compact()  # Files may have changed while the summary was written.
            self._emit(Notice(what_was_done))
        while self._connection.tracker.warnings:
            self._emit(Notice(self._connection.tracker.warnings.pop(0)))
        self._session.save()
        self._window.require_room_for(self._conversation.messages)
        messages = self._conversation.messages
        size = self._window.request_size(messages)
        return ModelRequest(self._connection.system_prompt, messages, self._session.toolset.specs, size)

    async def _update_and_compact(self) -> str | None:
        self._connection.tracker.report_changes()
        return await compact(self._conversation, self._window, self._summarise)

    async def _summarise(self, transcript: str, size: int, focus: str = "") -> str:
        """The model's summary. Failing that, the transcript itself, which the caller cuts to size."""
        transcript = self._session.workspace.secrets.mask(transcript)
        instruction = prompts.SUMMARISE.format(words=size // _BYTES_PER_WORD)
        if focus:
            instruction += self._session.workspace.secrets.mask(f"\nThe user adds: {focus}")
        messages: list[Message] = [UserMessage([RequestPart(transcript)])]
        request = ModelRequest(instruction, messages, [], self._window.used(messages), is_one_off=True)
        try:
            reply = await self._connection.model.ask(request, self._emit_waits, self.meter)
        except ModelError:
            return transcript
        return reply.message.content.strip() or transcript

    def _emit_waits(self, event: Event) -> None:
        """Of a request that mc makes for itself, the user sees only why it takes long."""
        if isinstance(event, Notice) and not isinstance(event, TextDiscarded):
            self._emit(event)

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
    return structs.replace(call, name=safe_tool_name(call.name), arguments=replace_surrogates(arguments))

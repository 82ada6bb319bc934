"""One try at a request: it is sent, its reply is shown as it comes, and a silence is timed."""

import asyncio
import json
import time
from contextlib import aclosing, suppress
from typing import Any

import httpx2
from msgspec import structs

from agent.conversation.messages import CallPart, ModelMessage, OutputPart, TextPart
from agent.events import Emit, Notice, Reasoning, Text, TextDiscarded
from agent.models.apis.base import Api, Piece
from agent.models.apis.stream import DONE, events_of
from agent.models.errors import ServerError, Stalled, Transient
from agent.models.failures import connection_failure
from agent.models.inline_thinking import ThinkingFilter, answer_in
from agent.models.presets import Endpoint
from agent.models.protocol import Json, Reply
from agent.models.refusals import Refusal
from indexer.common.lenient_json import LenientJson

# In seconds.
NOTICE_AFTER = 30.0
LONGEST_REPLY = 3600.0
_LINGER = 2.0  # After a reply's end, for its count of tokens.
_TICK = 0.1

LARGEST_REPLY = 500_000  # Characters, reasoning included. That is over the limit of nearly every model.


class Attempt:
    def __init__(self, api: Api, endpoint: Endpoint, emit: Emit) -> None:
        self.reader = api.reader()
        self.size = 0  # Characters received.
        self._shown = ""  # The text that has been emitted.
        self._api = api
        self._endpoint = endpoint
        self._emit = emit
        self._thinking = ThinkingFilter()
        self._has_answered = False
        self._last_progress = time.monotonic()

    async def run(self, client: Any, body: Json, patience: float) -> Reply:
        """The reply. A `Refusal` or a `ServerError` is the server's doing, and any other error is not."""
        reading = asyncio.create_task(self._read(client, body))
        try:
            await self._watch(reading, patience)
            return self._reply()
        except (Refusal, ServerError):
            if self._shown:
                self._emit(TextDiscarded("That reply broke off. Disregard its text."))
            raise
        finally:
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)

    async def _watch(self, reading: asyncio.Task[None], patience: float) -> None:
        where = self._endpoint.address
        began = time.monotonic()
        noticed = None
        while not (await asyncio.wait([reading], timeout=_TICK))[0]:
            silence = time.monotonic() - self._last_progress
            if self.reader.ending and silence > _LINGER:
                return
            if silence > patience:
                raise Stalled(f"{where} sent nothing for {patience:g} s.")
            if time.monotonic() - began > LONGEST_REPLY:
                raise ServerError(f"The reply from {where} did not end within an hour, so mc cut it off.")
            if silence > NOTICE_AFTER and noticed != self._last_progress:
                noticed = self._last_progress
                self._emit(
                    Notice(f"Nothing from {where} for {NOTICE_AFTER:g} s. mc waits up to {patience:g} s.")
                )
        reading.result()

    async def _read(self, client: Any, body: Json) -> None:
        try:
            response = await self._api.send(client, body)
            self._has_answered = True
            async with aclosing(response), aclosing(events_of(response)) as events:
                async for event in events:
                    if event is DONE:
                        self.reader.take_done()
                        return
                    self._take(event)
        except Exception as error:
            if isinstance(
                refused := getattr(error, "response", None), httpx2.Response
            ):  # As both SDKs tell it.
                raise Refusal(refused.status_code, getattr(error, "body", None), refused.headers) from None
            if not any(isinstance(cause, httpx2.RequestError) for cause in (error, error.__cause__)):
                raise
            if not self.reader.ending:
                raise connection_failure(error, self._endpoint, self._has_answered) from None

    def _take(self, event: LenientJson) -> None:
        had_ended = self.reader.ending
        for piece in self.reader.add(event):
            self._last_progress = time.monotonic()
            self.size += len(piece.text)
            for part in self._thinking.add(piece.text) if piece.kind == "text" else [piece]:
                self._show(part)
        if self.reader.ending and not had_ended:
            self._last_progress = time.monotonic()
        if self.size > LARGEST_REPLY:
            raise ServerError(f"The model's reply passed {LARGEST_REPLY:,} characters, so mc cut it off.")

    def _show(self, piece: Piece) -> None:
        if piece.kind == "reasoning":
            self._emit(Reasoning(piece.text))
        elif piece.kind == "text" and piece.text:
            self._shown += piece.text
            self._emit(Text(piece.text))

    def _reply(self) -> Reply:
        ending = self.reader.ending
        if ending is None:
            raise Transient(f"The reply from {self._endpoint.address} ended early.")
        message = ModelMessage(_tidied(self.reader.parts(), self._endpoint), self._endpoint.label)
        answer = message.content
        if ending == "complete" and not (message.calls or answer.strip()):
            raise Transient("The model's reply was empty.")
        if not answer.startswith(self._shown):
            self._emit(TextDiscarded("The text above was not the answer, which follows."))
            self._shown = ""
        if rest := answer.removeprefix(self._shown).rstrip():
            self._show(Piece("text", rest))
        return Reply(message, self.reader.usage, ending)


def _tidied(parts: list[OutputPart], endpoint: Endpoint) -> list[OutputPart]:
    """The parts with no reasoning in their text, and no call that the server sent twice."""
    tidy: list[OutputPart] = []
    for part in parts:
        if isinstance(part, TextPart):
            tidy.append(
                structs.replace(
                    part, text=answer_in(part.text, may_lack_opening=not endpoint.provider.listed_as)
                )
            )
        elif isinstance(part, CallPart):
            call = structs.replace(part, arguments=_unwrapped(part.arguments))
            if not (call.id and call in tidy):
                tidy.append(call)
        else:
            tidy.append(part)
    return tidy


def _unwrapped(arguments: str) -> str:
    """Arguments that were encoded twice, or put in a list, or are null, as the object that was meant."""
    with suppress(ValueError, RecursionError):
        match json.loads(arguments, strict=False):
            case str(inner):
                return _unwrapped(inner)
            case [dict() as only]:
                return json.dumps(only)
            case None | []:
                return "{}"
    return arguments

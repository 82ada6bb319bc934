"""The model client: streams a reply, retries failures, and avoids options that the server rejects."""

import asyncio
import json
import time
import traceback
from asyncio import sleep
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import httpx2
from msgspec import structs

from agent.conversation.messages import CallPart, ModelMessage, OutputPart, TextPart
from agent.events import Emit, Notice, Reasoning, Retry, Text, TextDiscarded, Usage
from agent.models import api_chat, api_messages, api_responses
from agent.models.api import ReplyParser
from agent.models.catalog import ModelInfo, load_model_info
from agent.models.cost import UsageMeter
from agent.models.errors import (
    ContextOverflowError,
    ErrorResponse,
    ModelError,
    RetryableError,
    StreamTimeoutError,
)
from agent.models.inline_markup import ThinkingFilter, strip_thinking
from agent.models.options import EndpointFlags, RequestOptions
from agent.models.providers import Endpoint, resolve_endpoint
from agent.models.replay import delete_stale_reasoning, prepare_request
from agent.models.server import END_OF_STREAM, MESSAGES_PATH, ModelServer
from agent.models.types import Delta, Json, ModelReply, ModelRequest
from indexer.common.errors import McError, describe_error
from indexer.common.lenient_json import LenientJson
from indexer.common.settings import Settings

IDLE_NOTICE_SECONDS = 30.0
MAX_REPLY_SECONDS = 3600.0
USAGE_WAIT_SECONDS = 2.0  # The token counts may follow the end of the reply.
POLL_SECONDS = 0.1

_MAX_RETRIES = 3
_KEEP_ALIVE_TIMEOUTS = 10  # Bytes other than pings may come from a proxy, so they excuse only this many.
_MAX_RETRY_WAIT_SECONDS = 120
_MAX_REPLY_CHARS = 500_000  # Including reasoning. This is above the limit of nearly every model.
_CHARS_PER_TOKEN = 3
_NOTICE_SHOWN_FLAG = "introduced"


class _Adapter(NamedTuple):
    path: str
    build_body: Callable[[Endpoint, ModelRequest, RequestOptions], Json]
    new_parser: Callable[[], ReplyParser]


_ADAPTERS = {
    "chat": _Adapter("/chat/completions", api_chat.build_body, api_chat.ChatParser),
    "responses": _Adapter("/responses", api_responses.build_body, api_responses.ResponsesParser),
    "messages": _Adapter(MESSAGES_PATH, api_messages.build_body, api_messages.MessagesParser),
}


class ModelClient:
    def __init__(self, server: ModelServer, info: ModelInfo, settings: Settings) -> None:
        self.server = server
        self.endpoint = server.endpoint
        self.info = info
        self._idle_timeout = settings.model_timeout
        self._flags = EndpointFlags(self.endpoint)
        self._accepted = RequestOptions.initial(self.endpoint, info, settings)

    @classmethod
    async def connect(cls, name: str, settings: Settings) -> "ModelClient":
        server = await ModelServer.open(resolve_endpoint(name, settings))
        return cls(server, await load_model_info(server, settings), settings)

    async def close(self) -> None:
        await self.server.aclose()

    async def ask(self, request: ModelRequest, emit: Emit, meter: UsageMeter) -> ModelReply:
        """Send a request until it succeeds or cannot, and emit the reply's text as it arrives."""
        options = self._accepted.for_next_request(self.info.window - request.size)
        idle_timeout = self._idle_timeout
        retries = 0
        responses: list[ErrorResponse] = []
        longest = Usage(input_tokens=request.size, output_tokens=self.info.output_limit or self.info.window)
        has_limit = meter.bill.limit is not None
        worst_cost = self.info.price(longest) if has_limit and self.info.price else 0
        while True:
            try:
                async with meter.bill.reserve(worst_cost):
                    meter.check_cost_limit()
                    return await self._ask_once(request, options, idle_timeout, emit, meter)
            except ErrorResponse as response:
                failure = self._adjust_options_or_error(response, options, responses)
                responses.append(response)
            except StreamTimeoutError as error:
                if idle_timeout > self._idle_timeout:  # This is the second timeout.
                    raise ModelError(f"{error} If it is only slow, raise `model_timeout`.") from None
                idle_timeout *= 2
                failure = error
            except ModelError as error:
                failure = error
            if failure:
                await _back_off_or_raise(failure, retries, emit)
                retries += 1

    def take_assumption_notice(self) -> str:
        """Return what mc assumes about an unknown model, unless the user has already seen it."""
        if not self.info.assumption_notice or _NOTICE_SHOWN_FLAG in self._flags.load():
            return ""
        self._flags.add([_NOTICE_SHOWN_FLAG])
        return self.info.assumption_notice

    async def _ask_once(
        self, request: ModelRequest, options: RequestOptions, timeout: float, emit: Emit, meter: UsageMeter
    ) -> ModelReply:
        options.wanted_keys.clear()
        label = self.endpoint.label
        adapter = _ADAPTERS[options.choose_api(self.endpoint.provider)]
        attempt = _Attempt(self.server, adapter.new_parser(), emit)
        try:
            body = adapter.build_body(self.endpoint, prepare_request(request, label, options), options)
            for notice in options.take_notices(label):
                emit(Notice(notice))
            reply = await attempt.run(adapter.path, body | {"stream": True}, timeout)
        except (ErrorResponse, McError, OSError):
            raise
        except Exception as error:
            raise McError(_describe_bug(error)) from None
        finally:
            if attempt.is_accepted:
                meter.add(self._usage_with_cost(attempt, request))
        self._accepted = options  # Only a success proves that the rejected options caused the errors.
        self._flags.add(key for key, rejection in options.rejected.items() if rejection.scope == "week")
        delete_stale_reasoning(request.messages, options)
        return replace(reply, has_lost_tools=options.has_lost_tools)

    def _adjust_options_or_error(
        self, response: ErrorResponse, options: RequestOptions, earlier: list[ErrorResponse]
    ) -> ModelError | None:
        """Change the options to avoid this error. If no change would, return the error."""
        error = self.server.mask_and_classify(response)
        if response.is_bad_sample:
            return error
        if options.lower_output_limit(response):
            return None
        is_repeated = any(other.text == response.text for other in earlier)
        is_permanent = is_repeated or not isinstance(error, RetryableError)
        if not isinstance(error, ContextOverflowError) and options.reject_option(response, is_permanent):
            return None
        if response.status == 404 and earlier and earlier[-1].status == 404 and earlier[-1].matches("model"):
            # The fallback API is missing too, so the first 404 really was about the model.
            return self.server.mask_and_classify(earlier[-1])
        return error

    def _usage_with_cost(self, attempt: "_Attempt", request: ModelRequest) -> Usage:
        """Price an attempt. Missing token counts are estimated, since a cut stream is billed too."""
        usage = attempt.parser.usage
        if usage.cost is not None and self.endpoint.provider.reports_cost:
            return usage
        if self.info.price is None:
            return replace(usage, cost=None)
        output_tokens = usage.output_tokens
        if not (output_tokens and attempt.parser.finish_reason):
            output_tokens = max(output_tokens, attempt.received_chars // _CHARS_PER_TOKEN)
        billed = replace(usage, input_tokens=usage.input_tokens or request.size, output_tokens=output_tokens)
        return replace(usage, cost=self.info.price(billed), is_estimate=billed != usage)


async def _back_off_or_raise(error: ModelError, retries: int, emit: Emit) -> None:
    if not isinstance(error, RetryableError) or retries == _MAX_RETRIES:
        raise error from None
    if error.retry_after > _MAX_RETRY_WAIT_SECONDS:
        raise ModelError(f"{error} It asks for a wait of {error.retry_after:.0f} s.") from None
    wait = error.retry_after or 0.5 * 3**retries
    emit(Retry(f"{error} Trying again in {wait:.3g} s.", wait, str(error)))
    await sleep(wait)


def _describe_bug(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    location = f"{Path(frame.filename).name}:{frame.lineno}"
    return f"This is a fault in mc itself: {describe_error(error)} ({location}). Please report it."


class _Attempt:
    """One HTTP request. It emits the reply as it streams in, and enforces the limits on time and size."""

    def __init__(self, server: ModelServer, parser: ReplyParser, emit: Emit) -> None:
        self.parser = parser
        self.received_chars = 0
        self.is_accepted = False  # The server has started on a reply, so it may bill for it.
        self._response: httpx2.Response | None = None
        self._has_events = False
        self._server = server
        self._endpoint = server.endpoint
        self._emit = emit
        self._emitted_text = ""
        self._thinking = ThinkingFilter()
        self._last_progress = time.monotonic()

    async def run(self, path: str, body: Json, idle_timeout: float) -> ModelReply:
        """Return the reply. Raise `ErrorResponse` or `ModelError` if the server fails."""
        reading = asyncio.create_task(self._read_stream(path, body))
        try:
            await self._wait_with_timeouts(reading, idle_timeout)
            return self._build_reply()
        except (ErrorResponse, ModelError):
            if self._emitted_text:
                self._emit(TextDiscarded("That reply broke off. Disregard its text."))
            raise
        finally:
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)

    async def _wait_with_timeouts(self, reading: asyncio.Task[None], idle_timeout: float) -> None:
        address = self._endpoint.address
        started = time.monotonic()
        last_reported_pause = None
        last_bytes_at = started
        byte_count = 0
        while not (await asyncio.wait([reading], timeout=POLL_SECONDS))[0]:
            now = time.monotonic()
            idle = now - self._last_progress
            if self._response and self._response.num_bytes_downloaded > byte_count:
                byte_count = self._response.num_bytes_downloaded
                last_bytes_at = now
            if self.parser.finish_reason and idle > USAGE_WAIT_SECONDS:
                return
            is_kept_alive = self.parser.may_pause and now - last_bytes_at < idle_timeout
            if idle > idle_timeout * (_KEEP_ALIVE_TIMEOUTS if is_kept_alive else 1):
                raise StreamTimeoutError(f"{address} sent nothing for {idle_timeout:g} s.")
            if now - started > MAX_REPLY_SECONDS:
                raise ModelError(f"The reply from {address} did not end within an hour, so mc cut it off.")
            if idle > IDLE_NOTICE_SECONDS and last_reported_pause != self._last_progress:
                last_reported_pause = self._last_progress
                notice = f"Nothing from {address} for {IDLE_NOTICE_SECONDS:g} s. mc waits up to {idle_timeout:g} s."
                self._emit(Notice(notice))
        reading.result()

    def _on_response(self, response: httpx2.Response) -> None:
        self._response = response
        self.is_accepted = True

    async def _read_stream(self, path: str, body: Json) -> None:
        try:
            async with aclosing(self._server.stream(path, body, self._on_response)) as events:
                async for event in events:
                    if event is END_OF_STREAM:
                        self.parser.feed_done()
                        return
                    self._handle_event(event)
        except ErrorResponse:
            self.is_accepted = self._has_events  # Some servers refuse a request with the status 200.
            raise
        except RetryableError:
            if not self.parser.finish_reason:  # A connection that drops after the reply does no harm.
                raise

    def _handle_event(self, event: LenientJson) -> None:
        self._has_events = True
        was_finished = self.parser.finish_reason
        if self.parser.may_pause and event["type"].text in ("ping", "keepalive") and not was_finished:
            self._last_progress = time.monotonic()
        for delta in self.parser.feed(event):
            self._last_progress = time.monotonic()
            self.received_chars += len(delta.text)
            for filtered in self._thinking.feed(delta.text) if delta.kind == "text" else [delta]:
                self._emit_delta(filtered)
        if self.parser.finish_reason and not was_finished:
            self._last_progress = time.monotonic()
        if self.received_chars > _MAX_REPLY_CHARS:
            raise ModelError(f"The model's reply passed {_MAX_REPLY_CHARS:,} characters, so mc cut it off.")

    def _emit_delta(self, delta: Delta) -> None:
        if delta.kind == "reasoning":
            self._emit(Reasoning(delta.text))
        elif delta.kind == "text" and delta.text:
            self._emitted_text += delta.text
            self._emit(Text(delta.text))

    def _build_reply(self) -> ModelReply:
        finish_reason = self.parser.finish_reason
        if finish_reason is None:
            raise RetryableError(f"The reply from {self._endpoint.address} ended early.")
        message = ModelMessage(_clean_parts(self.parser.parts(), self._endpoint), self._endpoint.label)
        answer = message.content
        if finish_reason == "complete" and not (message.calls or answer.strip()):
            raise RetryableError("The model's reply was empty.")
        if not answer.startswith(self._emitted_text):
            self._emit(TextDiscarded("Disregard the text above. The answer follows."))
            self._emitted_text = ""
        if rest := answer.removeprefix(self._emitted_text).rstrip():
            self._emit_delta(Delta("text", rest))
        return ModelReply(message, self.parser.usage, finish_reason)


def _clean_parts(parts: list[OutputPart], endpoint: Endpoint) -> list[OutputPart]:
    """Remove inline reasoning and duplicate tool calls, and unwrap the calls' arguments."""
    cleaned: list[OutputPart] = []
    for part in parts:
        if isinstance(part, TextPart):
            text = strip_thinking(part.text, may_lack_opening_tag=not endpoint.provider.catalog_id)
            cleaned.append(structs.replace(part, text=text))
        elif isinstance(part, CallPart):
            call = structs.replace(part, arguments=_unwrap_arguments(part.arguments))
            if not (call.id and call in cleaned):
                cleaned.append(call)
        else:
            cleaned.append(part)
    return cleaned


def _unwrap_arguments(arguments: str) -> str:
    """Turn arguments that are encoded twice, wrapped in a list or null into a JSON object."""
    with suppress(ValueError, RecursionError):
        match json.loads(arguments, strict=False):
            case str(inner):
                return _unwrap_arguments(inner)
            case [dict() as only]:
                return json.dumps(only)
            case None | []:
                return "{}"
    return arguments

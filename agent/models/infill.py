"""The client for fill-in-the-middle completion. Servers offer it in several formats, so it probes for one."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import NamedTuple

from agent.models.errors import HTML_PAGE_STATUS, ErrorResponse, ModelError
from agent.models.providers import Endpoint, Provider
from agent.models.server import ModelServer
from agent.models.types import Json
from indexer.common.errors import McError
from indexer.common.lenient_json import LenientJson

_MAX_TOKENS = 128
_MAX_REPLY_CHARS = 4000  # For a server that ignores the token limit.
# A gateway may answer 401 or 403 for any path that it does not serve. The last format reports a wrong key.
_UNSUPPORTED_FORMAT_STATUSES = (None, HTML_PAGE_STATUS, 400, 401, 403, 404, 405, 422, 501)


@dataclass(frozen=True)
class InfillRequest:
    """The text before and after a cursor, with context from other files."""

    path: str
    prefix: str
    suffix: str
    context_files: tuple[tuple[str, str], ...] = ()  # Pairs of a path and an excerpt.
    comment_marker: str = "#"  # Starts a line comment in this file's language.

    @property
    def prompt(self) -> str:
        """The context files as comments and then the prefix, for a format that has no field for context."""
        lines = [line for path, text in self.context_files for line in (path, *text.split("\n"), "")]
        comments = [f"{self.comment_marker} {line}" if line else "" for line in [*lines, self.path]]
        return "\n".join([*comments, self.prefix]) if self.comment_marker else self.prefix


class InfillChunk(NamedTuple):
    text: str
    is_truncated: bool  # The reply reached its limit with this chunk.
    prompt_tokens: int


class _InfillFormat(NamedTuple):
    url: str
    build_body: Callable[[InfillRequest, int], Json]
    supports_suffix: bool = True


class InfillClient:
    def __init__(self, server: ModelServer, idle_timeout: float) -> None:
        self.server = server
        self.endpoint = server.endpoint
        self._idle_timeout = idle_timeout
        self._format = _candidate_formats(server.provider)[-1]

    @classmethod
    async def connect(cls, endpoint: Endpoint, idle_timeout: float) -> "InfillClient":
        """Find the server's format with a few tiny requests, which contain none of the user's code."""
        if endpoint.provider.api == "messages":
            raise McError(
                f"{endpoint.label} only chats. Set `completion_model` to a model for code completion."
            )
        client = cls(await ModelServer.open(endpoint), idle_timeout)
        try:
            for candidate in _candidate_formats(endpoint.provider)[:-1]:
                if await client._probe(candidate):
                    client._format = candidate
                    break
        except BaseException:
            await client.close()
            raise
        return client

    async def close(self) -> None:
        await self.server.aclose()

    @property
    def supports_suffix(self) -> bool:
        return self._format.supports_suffix

    async def complete(self, request: InfillRequest) -> AsyncGenerator[InfillChunk]:
        """Stream the completion. Closing the generator closes the connection, which stops the model."""
        body = self._format.build_body(request, _MAX_TOKENS)
        received_chars = 0
        try:
            async with aclosing(self._stream(self._format.url, body)) as chunks:
                async for chunk in chunks:
                    received_chars += len(chunk.text)
                    yield chunk._replace(is_truncated=chunk.is_truncated or received_chars > _MAX_REPLY_CHARS)
        except ErrorResponse as response:
            raise self._to_error(response) from None

    async def _probe(self, candidate: _InfillFormat) -> bool:
        """Return whether the server supports a format."""
        try:
            tokens = await self._count_prompt_tokens(candidate, "\n")
            if not (tokens and candidate.supports_suffix):
                return True
            # Some servers accept a suffix and ignore it. A longer suffix then adds no tokens.
            return await self._count_prompt_tokens(candidate, "\nprint(total)\n" * 4) != tokens
        except ErrorResponse as response:
            if response.status in _UNSUPPORTED_FORMAT_STATUSES or response.matches("suffix|infill"):
                return False
            raise self._to_error(response) from None

    async def _count_prompt_tokens(self, candidate: _InfillFormat, suffix: str) -> int:
        body = candidate.build_body(InfillRequest("sum.py", "total = 1 +", suffix), 1) | {"stream": False}
        return max([chunk.prompt_tokens async for chunk in self._stream(candidate.url, body)], default=0)

    async def _stream(self, url: str, body: Json) -> AsyncGenerator[InfillChunk]:
        body = {"model": self.endpoint.model, "stream": True} | body
        try:
            async with aclosing(self.server.stream(url, body)) as events:
                while True:
                    # Not `wait_for`, which can lose a cancellation in Python 3.11.
                    async with asyncio.timeout(self._idle_timeout):
                        event = await anext(events, None)
                    if event is None:
                        break
                    yield _parse_chunk(event)
        except TimeoutError:
            raise ModelError(f"{self.endpoint.address} sent nothing for {self._idle_timeout:g} s.") from None

    def _to_error(self, response: ErrorResponse) -> ModelError:
        error = self.server.mask_and_classify(response)
        if response.status in (404, 405):
            return ModelError(
                f"{self.endpoint.address} does not complete text with `{self.endpoint.model}` ({response.summary}). "
                "Check the URL, and that `completion_model` is a model for code completion."
            )
        return error


def _candidate_formats(provider: Provider) -> list[_InfillFormat]:
    """List the formats that a server may support, best first. The last is the fallback."""
    base = provider.base_url
    if provider.name == "deepseek":
        base = f"{provider.api_root.removesuffix('/beta')}/beta"
    is_unknown_server = provider.has_custom_url and provider.name in ("", "openai")
    formats = []
    if is_unknown_server or provider.name == "llamacpp":
        formats.append(_InfillFormat(f"{provider.api_root}/infill", _llamacpp_body))
    if provider.name != "llamacpp":
        formats.append(_InfillFormat(f"{base}/completions", _suffix_body))
    if is_unknown_server:
        formats.append(_InfillFormat(f"{base}/fim/completions", _suffix_body))  # Mistral.
        formats.append(_InfillFormat(f"{provider.api_root}/beta/completions", _suffix_body))  # DeepSeek.
    if is_unknown_server or provider.name == "ollama":
        url = f"{provider.api_root}/api/generate"
        formats.append(_InfillFormat(url, _ollama_raw_body, supports_suffix=False))
    return [*formats, _InfillFormat(f"{base}/completions", _prefix_only_body, supports_suffix=False)]


def _prefix_only_body(request: InfillRequest, max_tokens: int) -> Json:
    return {"prompt": request.prompt, "max_tokens": max_tokens, "temperature": 0}


def _suffix_body(request: InfillRequest, max_tokens: int) -> Json:
    # With an empty suffix, Ollama treats the prompt as a chat message.
    return _prefix_only_body(request, max_tokens) | {"suffix": request.suffix or "\n"}


def _llamacpp_body(request: InfillRequest, max_tokens: int) -> Json:
    return {
        "input_prefix": request.prefix,
        "input_suffix": request.suffix,
        "input_extra": [{"filename": path, "text": text + "\n"} for path, text in request.context_files],
        "n_predict": max_tokens,
        "temperature": 0,
    }


def _ollama_raw_body(request: InfillRequest, max_tokens: int) -> Json:
    """Bypass Ollama's chat template. Streaming is off, because this API does not use server-sent events."""
    options = {"num_predict": max_tokens, "temperature": 0}
    return {"prompt": request.prompt, "raw": True, "options": options, "stream": False}


def _parse_chunk(event: LenientJson) -> InfillChunk:
    """Parse an event from OpenAI, Mistral, llama.cpp or Ollama."""
    choice = next(iter(event["choices"]), LenientJson())
    message = choice["delta"] or choice["message"]
    text = choice["text"] or message["content"] or event["content"] or event["response"]
    finish_reason = choice["finish_reason"] or event["stop_type"] or event["done_reason"]
    prompt_tokens = event["usage"]["prompt_tokens"] or event["tokens_evaluated"]
    is_truncated = finish_reason.text in ("length", "model_length", "limit")
    return InfillChunk(text.text, is_truncated, prompt_tokens.count)

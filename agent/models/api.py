"""What the API adapters share: the base class of their parsers, and helpers."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import pairwise

from agent.conversation.messages import CallPart, ImagePart, OutputPart, ReasoningPart
from agent.events import Usage
from agent.models.errors import ErrorResponse
from agent.models.options import RequestOptions
from agent.models.types import Delta, FinishReason, Json, ModelRequest
from indexer.common.lenient_json import LenientJson
from indexer.common.text import digest


class ReplyParser(ABC):
    """Builds one reply from its events. A server that does not stream sends the whole reply as one event."""

    def __init__(self) -> None:
        self.usage = Usage()
        self.finish_reason: FinishReason | None = None  # None until the server ends the reply.
        self.may_pause = False  # The model is reasoning or writing a call, which a server may not stream.

    @abstractmethod
    def feed(self, event: LenientJson) -> Iterator[Delta]:
        """Parse an event, and yield its new content. Raise `ErrorResponse` if it reports a failure."""

    def feed_done(self) -> None:
        """Handle the end of the stream, which may come without a finish reason."""
        self.finish_reason = self.finish_reason or "complete"

    @abstractmethod
    def parts(self) -> list[OutputPart]:
        """Return the reply so far."""


def cache_key_field(request: ModelRequest, options: RequestOptions) -> Json:
    """OpenAI routes requests with the same key to the same cache."""
    if request.is_one_off or not options.try_option("cache_key"):
        return {}
    return {"prompt_cache_key": digest(request.system.encode(errors="replace"))}


def add_cache_markers(body: Json, options: RequestOptions) -> None:
    """Mark the system prompt and the ends of this request and the last, or else let the server choose.

    The server looks for a cached prefix only 20 blocks back from a marker, and parallel calls can add more.
    """
    marker = {"type": "ephemeral"}
    if options.try_option("cache_control"):
        messages = body["messages"]
        ends = [message for message, after in pairwise(messages) if after["role"] == "assistant"]
        system = {"content": body["system"]} if "system" in body else messages[0]
        for message in (system, *ends[-1:], messages[-1]):
            message["content"] = as_content_parts(message["content"])
            message["content"][-1]["cache_control"] = marker
    elif options.try_option("automatic_caching"):
        body["cache_control"] = marker


def as_content_parts(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def data_url(image: ImagePart) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def arguments_json(arguments: LenientJson) -> str:
    """Return a tool call's arguments as JSON text. Some servers send an object instead of a string."""
    return json.dumps(arguments.value) if isinstance(arguments.value, dict | list) else arguments.text


def parse_tool_call(call_id: LenientJson, name: LenientJson, arguments: LenientJson) -> CallPart:
    return CallPart(call_id.text, name.text, arguments_json(arguments))


def without_trailing_reasoning(parts: list[OutputPart]) -> list[OutputPart]:
    """Drop reasoning that nothing follows, because the server would reject it in the next request."""
    kept = list(parts)
    while kept and isinstance(kept[-1], ReasoningPart):
        kept.pop()
    return kept


def parse_finish_reason(
    reason: str, error: LenientJson | None = None, has_calls: bool = True
) -> FinishReason:
    """Normalise a server's finish reason by its word stems. Raise `ErrorResponse` if it reports a failure."""
    if re.search("error|fail|insufficient|malformed|unexpected|invalid|abort|cancel|time.?out", reason, re.I):
        raise ErrorResponse(body=(error and error.value) or f"the reply ended with `{reason}`")
    if not has_calls and re.search("tool|function", reason, re.I):
        raise ErrorResponse(body="the reply announced a tool call, and had none")
    if re.search("length|max_|limit|exceed", reason, re.I):
        return "length"
    if re.search("filter|refus|safety|recitation|block|prohibit|sensitive|guardrail", reason, re.I):
        return "refused"
    return "complete"

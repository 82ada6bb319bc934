"""The base classes of the API adapters, and the helpers that they share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator

import httpx2

from agent.conversation.messages import CallPart, ImagePart, ModelMessage, OutputPart, ReasoningPart
from agent.events import Usage
from agent.models.options import RequestOptions
from agent.models.server import ModelServer
from agent.models.types import Delta, FinishReason, Json, ModelRequest
from indexer.common.lenient_json import LenientJson


class ReplyParser(ABC):
    """Builds one reply from its events. A server that does not stream sends the whole reply as one event."""

    def __init__(self) -> None:
        self.usage = Usage()
        self.finish_reason: FinishReason | None = None  # None until the server ends the reply.

    @abstractmethod
    def feed(self, event: LenientJson) -> Iterator[Delta]:
        """Parse an event, and yield its new content. Raise `ErrorResponse` if it reports a failure."""

    def feed_done(self) -> None:
        """Handle the end of the stream, which may come without a finish reason."""
        self.finish_reason = self.finish_reason or "complete"

    @abstractmethod
    def parts(self) -> list[OutputPart]:
        """Return the reply so far."""


class ApiAdapter(ABC):
    """Encodes and sends requests for one API."""

    parser_type: type[ReplyParser]
    uses_openai_sdk: bool

    def __init__(self, server: ModelServer) -> None:
        self._server = server
        self._endpoint = server.endpoint
        self._provider = server.provider

    @abstractmethod
    def build_body(self, request: ModelRequest, options: RequestOptions) -> Json:
        """Encode a request. Anything that a server might reject is added only if `options` allows it."""

    @abstractmethod
    async def send(self, body: Json) -> httpx2.Response:
        """Send a request, and return the unread response."""

    def _is_from_this_model(self, message: ModelMessage) -> bool:
        """Return whether this model wrote a message. Only then can its reasoning be sent back."""
        return message.model == self._endpoint.label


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

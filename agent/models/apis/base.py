"""What each adapter provides."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import httpx2

from agent.conversation.messages import CallPart, ImagePart, ModelMessage, OutputPart
from agent.events import Usage
from agent.models.options import Options
from agent.models.presets import Endpoint
from agent.models.protocol import Ending, Json, ModelRequest
from indexer.common.lenient_json import LenientJson


class Piece(NamedTuple):
    """Some of a reply, as it arrives."""

    kind: str  # "text", "reasoning" or "call".
    text: str


class Reader(ABC):
    """Builds one reply from its events. A server that does not stream sends one event, with all of it."""

    def __init__(self) -> None:
        self.usage = Usage()
        self.ending: Ending | None = None  # Until the server says that the reply is over.

    @abstractmethod
    def add(self, event: LenientJson) -> Iterator[Piece]:
        """Take in an event. One that tells of a failure raises a `Refusal`."""

    def take_done(self) -> None:
        """The stream says that it is over, perhaps without a word on how the reply ended."""
        self.ending = self.ending or "complete"

    @abstractmethod
    def parts(self) -> list[OutputPart]: ...


class Api(ABC):
    reader: type[Reader]

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    @abstractmethod
    def body(self, request: ModelRequest, options: Options) -> Json:
        """The request. Whatever a server might refuse goes in only if `options` allows it."""

    @abstractmethod
    def make_client(self, key: str, http: httpx2.AsyncClient) -> Any:
        """The SDK's client. Importing it takes a second."""

    @abstractmethod
    async def send(self, client: Any, body: Json) -> httpx2.Response:
        """The response, not yet read."""

    def _wrote(self, message: ModelMessage) -> bool:
        return message.model == self._endpoint.label


def data_url(image: ImagePart) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def arguments_text(arguments: LenientJson) -> str:
    """A call's arguments, which should be JSON in a string. Some servers send the object itself."""
    return json.dumps(arguments.value) if isinstance(arguments.value, dict | list) else arguments.text


def call_part(call_id: LenientJson, name: LenientJson, arguments: LenientJson) -> CallPart:
    return CallPart(call_id.text, name.text, arguments_text(arguments))

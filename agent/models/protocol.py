"""What the loop needs of a model's API."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypedDict

from agent.conversation.messages import Message, ModelMessage
from agent.events import Usage


class ToolSpec(TypedDict):
    name: str
    description: str
    parameters: dict[str, Any]  # A JSON schema.


class ModelRequest(NamedTuple):
    system: str
    messages: list[Message]
    tools: list[ToolSpec]


@dataclass
class Reply:
    message: ModelMessage
    usage: Usage
    cut_off: bool = False  # It reached the limit on output.


class StreamFailed(Exception):
    """A failure under HTTP 200 that the SDK lets pass. `body` is the server's error, if it sent one."""

    def __init__(self, body: object = None) -> None:
        super().__init__("the reply ended early")
        self.body = body


class Api(Protocol):
    def stream(self, request: ModelRequest) -> AsyncGenerator[str | Reply]:
        """Pieces of text as they arrive, then the whole reply."""

"""What the loop needs of a wire format."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from agent.conversation.messages import Message
from agent.events import Usage


class Request(NamedTuple):
    system: str
    messages: list[Message]
    tools: list[dict[str, Any]]  # Each with a name, a description and parameters.


@dataclass
class Reply:
    message: Message
    usage: Usage
    cut_off: bool = False  # It reached the limit on output.


class StreamFailed(Exception):
    """A failure under HTTP 200 that the SDK lets pass. `body` is the server's error, if it sent one."""

    def __init__(self, body: object = None) -> None:
        super().__init__("the reply ended early")
        self.body = body


class Api(Protocol):
    def stream(self, request: Request) -> Iterator[str | Reply]:
        """Pieces of text as they arrive, then the whole reply."""

"""Requests and replies, in a form that is the same for every API."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypedDict

from agent.conversation.messages import Message, ModelMessage
from agent.events import Usage

Json = dict[str, Any]
FinishReason = Literal["complete", "length", "refused"]


class ToolSpec(TypedDict):
    name: str
    description: str
    parameters: Json  # A JSON schema.


class ModelRequest(NamedTuple):
    system: str
    messages: list[Message]
    tools: list[ToolSpec]
    size: int = 0  # Estimated tokens.
    is_one_off: bool = False  # No later request shares its prefix, so it is not marked for caching.


class Delta(NamedTuple):
    """One streamed fragment of a reply."""

    kind: Literal["text", "reasoning", "call"]
    text: str


@dataclass
class ModelReply:
    message: ModelMessage
    usage: Usage
    finish_reason: FinishReason = "complete"
    has_lost_tools: bool = False  # The server rejected the request's tools, so it was sent without them.

    @property
    def cut_off(self) -> bool:
        return self.finish_reason != "complete"

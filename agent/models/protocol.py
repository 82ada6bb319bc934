"""What a model is asked, and what it answers, on any API."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypedDict

from agent.conversation.messages import Message, ModelMessage
from agent.events import Usage

Json = dict[str, Any]
Ending = Literal["complete", "length", "refused"]


class ToolSpec(TypedDict):
    name: str
    description: str
    parameters: Json  # A JSON schema.


class ModelRequest(NamedTuple):
    system: str
    messages: list[Message]
    tools: list[ToolSpec]
    size: int = 0  # An estimate, in tokens.
    is_one_off: bool = False  # No later request will start like it, so caching it would only cost.


@dataclass
class Reply:
    message: ModelMessage
    usage: Usage
    ending: Ending = "complete"

    @property
    def cut_off(self) -> bool:
        return self.ending != "complete"

"""The three kinds of message: from the user, from a model and from a tool."""

from time import time
from typing import ClassVar

from msgspec import Struct, field

from agent.conversation.parts import (
    AttachmentPart,
    CallPart,
    ImagePart,
    NoticePart,
    ReasoningPart,
    RequestPart,
    ResultPart,
    RetrievedPart,
    SteeringPart,
    SummaryPart,
    TextPart,
)
from indexer.base.passages import fenced

InputPart = (
    RequestPart
    | SteeringPart
    | AttachmentPart
    | ImagePart
    | RetrievedPart
    | NoticePart
    | SummaryPart
    | ResultPart
)
OutputPart = TextPart | ReasoningPart | CallPart


class _Message(Struct, tag_field="role", kw_only=True):
    role: ClassVar[str]
    created: float = field(default_factory=time)


class InputMessage(_Message):
    """A message to the model."""

    parts: list[InputPart]

    @property
    def request(self) -> str | None:
        """The user's own words, if they open a turn."""
        return next((part.text for part in self.parts if isinstance(part, RequestPart)), None)

    @property
    def words(self) -> str | None:
        """The user's own words, also those sent during a turn."""
        return next((part.text for part in self.parts if isinstance(part, RequestPart | SteeringPart)), None)

    @property
    def content(self) -> str:
        """All of the message, as the model reads it."""
        return "\n\n".join(part.text for part in self.parts if part.text)

    @property
    def images(self) -> list[ImagePart]:
        return [part for part in self.parts if isinstance(part, ImagePart) and not part.dropped]

    def add(self, part: InputPart) -> None:
        """Add a part. The user's request stays last, where a model heeds it best."""
        if self.words is None:
            self.parts.append(part)
        else:
            self.parts.insert(-1, part)


class UserMessage(InputMessage, tag="user"):
    """A request with what came along, or a message that mc sends in the user's place."""

    role = "user"


class ToolMessage(InputMessage, tag="tool"):
    """The result of one call, and any notices that were due before or after it.

    They share a message because many chat templates refuse a user's message after a tool's, and others
    take it for a new turn and discard the model's reasoning.
    """

    role = "tool"
    call_id: str

    @property
    def content(self) -> str:
        """Beside notices, the result stands in a fence that nothing in it can close."""
        if len(self.parts) == 1:
            return super().content
        return "\n\n".join(map(_set_apart, self.parts))


def _set_apart(part: InputPart) -> str:
    if isinstance(part, ResultPart) and not part.dropped:
        return f"[mc] The call's result:\n{fenced(part.text)}\n[mc] End of the call's result."
    return part.text


class ModelMessage(_Message, tag="assistant"):
    """A model's reply, with its parts in the order that it wrote them."""

    role = "assistant"
    parts: list[OutputPart]
    model: str

    @property
    def content(self) -> str:
        """The words of the reply, without its reasoning and calls."""
        return "".join(part.text for part in self.parts if isinstance(part, TextPart))

    @property
    def calls(self) -> list[CallPart]:
        return [part for part in self.parts if isinstance(part, CallPart)]

    @property
    def reasoning(self) -> list[ReasoningPart]:
        return [part for part in self.parts if isinstance(part, ReasoningPart)]


Message = UserMessage | ModelMessage | ToolMessage


def calls_in(messages: list[Message]) -> list[CallPart]:
    return [call for message in messages if isinstance(message, ModelMessage) for call in message.calls]


def images_in(messages: list[Message]) -> list[ImagePart]:
    return [image for message in messages if isinstance(message, InputMessage) for image in message.images]


def requests_in(messages: list[Message]) -> list[str]:
    requests = (message.request for message in messages if isinstance(message, UserMessage))
    return [request for request in requests if request is not None]

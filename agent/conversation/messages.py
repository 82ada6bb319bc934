"""The three kinds of message: from the user, from a model and from a tool."""

import json
import os
from collections.abc import Callable
from time import time
from typing import Any, ClassVar

from msgspec import Struct, field

from indexer.common.passages import fenced

Mask = Callable[[str], str]

BYTES_PER_PIXEL = 3 / 750  # A token is about 750 pixels, or three bytes of text.


def new_id() -> str:
    return os.urandom(4).hex()


class Part(Struct, tag_field="kind"):
    def mask(self, mask: Mask) -> None:
        """Replace the secrets in this part."""
        raise NotImplementedError


class ReadablePart(Part):
    """A part that is sent as plain text."""

    text: str

    def mask(self, mask: Mask) -> None:
        self.text = mask(self.text)


class DroppablePart(ReadablePart):
    """A part that gives way to `stand_in` when the window is full."""

    stand_in: str
    id: str = field(default_factory=new_id)  # The ledger refers to the part by this.
    outdated: bool = False  # Most of the code in it has changed on disk, so it is dropped first.
    dropped: bool = False

    def drop(self) -> None:
        self.text = self.stand_in
        self.dropped = True

    def mask(self, mask: Mask) -> None:
        super().mask(mask)
        self.stand_in = mask(self.stand_in)


class RequestPart(ReadablePart, tag="request"):
    """The user's own words."""


class SteeringPart(ReadablePart, tag="steering"):
    """The user's own words, sent during a turn. They belong to that turn's request."""


class AttachmentPart(DroppablePart, tag="attachment"):
    """Text that the user piped in, or that an editor sent along."""


class ImagePart(DroppablePart, tag="image", kw_only=True):
    """An image from the user or from a tool. Its text names it."""

    name: str
    media_type: str
    data: str  # In base64.
    width: int
    height: int

    @property
    def size(self) -> int:
        """The bytes of text that take as much of the window."""
        return 0 if self.dropped else int(self.width * self.height * BYTES_PER_PIXEL)

    def drop(self) -> None:
        super().drop()
        self.data = ""

    def mask(self, mask: Mask) -> None:
        super().mask(mask)
        self.name = mask(self.name)


class RetrievedPart(DroppablePart, tag="retrieved"):
    """The code that the index found for a request."""

    reasons: dict[str, str] = field(default_factory=dict)  # Why each file is in it.


class NoticePart(DroppablePart, tag="notice"):
    """Something that mc tells the model, such as that a file has changed."""


class SummaryPart(ReadablePart, tag="summary"):
    """What takes the place of the messages that compaction archived."""


class ResultPart(DroppablePart, tag="result"):
    """What a tool returned."""

    failed: bool = False


class TextPart(ReadablePart, tag="text"):
    """The model's words to the user."""

    phase: str | None = None  # The Responses API tells commentary from the final answer.


class ReasoningPart(Part, tag="reasoning"):
    """The model's reasoning, in its API's own form. Only the model that wrote it gets it back."""

    data: dict[str, Any]

    def mask(self, mask: Mask) -> None:
        """Reasoning is signed or encrypted, so it must go back unchanged."""


class CallPart(Part, tag="call"):
    """The model's request to run a tool."""

    id: str
    name: str
    arguments: str  # JSON, as the model wrote it.
    vendor_fields: dict[str, Any] = field(default_factory=dict)  # Such as Gemini's thought signature.

    def mask(self, mask: Mask) -> None:
        self.arguments = json.dumps(self.masked_arguments(mask), ensure_ascii=False)

    def masked_arguments(self, mask: Mask) -> dict[str, Any]:
        """The arguments, masked value by value: in the JSON itself, a mask could eat half of an escape."""
        try:
            return dict(_mask_values(json.loads(self.arguments, strict=False), mask))
        except (ValueError, TypeError, RecursionError):
            return {}


def _mask_values(value: Any, mask: Mask) -> Any:
    if isinstance(value, dict):
        return {key: _mask_values(inner, mask) for key, inner in value.items()}
    if isinstance(value, list):
        return [_mask_values(inner, mask) for inner in value]
    if isinstance(value, str):
        return mask(value)
    return value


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
    def user_text(self) -> str | None:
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
        if self.user_text is None:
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

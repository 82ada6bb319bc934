"""Messages, and the parts that they are made of.

Field names and tags are the keys of saved conversations, so changing one needs a migration.
"""

import json
import os
from collections.abc import Callable
from time import time
from typing import Any, ClassVar

from msgspec import Struct, field

from agent import prompts
from indexer.passages import code_fence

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
    """A part that compaction can replace with a short placeholder."""

    placeholder: str = field(name="stand_in")
    id: str = field(default_factory=new_id)  # `ShownRange.part_id` refers to this.
    outdated: bool = False  # Most of the code in it has changed on disk, so it is dropped first.
    dropped: bool = False

    def drop(self) -> None:
        self.text = self.placeholder
        self.dropped = True

    def mask(self, mask: Mask) -> None:
        super().mask(mask)
        self.placeholder = mask(self.placeholder)


class RequestPart(ReadablePart, tag="request"):
    """The user's text that starts a turn."""


class SteeringPart(ReadablePart, tag="steering"):
    """Text that the user sent during a turn."""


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
        """The number of bytes of text that would take as many tokens."""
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

    @classmethod
    def permanent(cls, text: str) -> "NoticePart":
        """Return a notice whose text stays the same when it is dropped."""
        return cls(text, placeholder=text)


class SummaryPart(ReadablePart, tag="summary"):
    """The summary of the messages that compaction archived."""


class ResultPart(DroppablePart, tag="result"):
    """What a tool returned."""

    failed: bool = False


class TextPart(ReadablePart, tag="text"):
    """The model's text for the user."""

    phase: str | None = None  # The Responses API marks text as commentary or as the final answer.


class ReasoningPart(Part, tag="reasoning"):
    """The model's reasoning, in its API's own form. Only the model that wrote it gets it back."""

    data: dict[str, Any]

    def mask(self, mask: Mask) -> None:
        """Do nothing: reasoning is signed or encrypted, so it must be sent back unchanged."""


class CallPart(Part, tag="call"):
    """The model's request to run a tool."""

    id: str
    name: str
    arguments: str  # JSON, as the model wrote it.
    vendor_fields: dict[str, Any] = field(default_factory=dict)  # Such as Gemini's thought signature.

    def mask(self, mask: Mask) -> None:
        self.arguments = json.dumps(self.masked_arguments(mask), ensure_ascii=False)

    def masked_arguments(self, mask: Mask) -> dict[str, Any]:
        """Parse the arguments and mask each value. Masking the raw JSON could break an escape sequence."""
        try:
            return dict(mask_values(json.loads(self.arguments, strict=False), mask))
        except (ValueError, TypeError, RecursionError):
            return {}


def mask_values(value: Any, mask: Mask) -> Any:
    if isinstance(value, dict):
        return {key: mask_values(inner, mask) for key, inner in value.items()}
    if isinstance(value, list):
        return [mask_values(inner, mask) for inner in value]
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
        """The user's text, if this message starts a turn."""
        return next((part.text for part in self.parts if isinstance(part, RequestPart)), None)

    @property
    def user_text(self) -> str | None:
        """The user's text, whether it starts a turn or steers one."""
        return next((part.text for part in self.parts if isinstance(part, RequestPart | SteeringPart)), None)

    @property
    def content(self) -> str:
        """The whole message, as it is sent to the model."""
        return "\n\n".join(part.text for part in self.parts if part.text)

    @property
    def images(self) -> list[ImagePart]:
        return [part for part in self.parts if isinstance(part, ImagePart) and not part.dropped]

    def add(self, part: InputPart) -> None:
        """Add a part. The user's text stays last, where models follow it best."""
        if self.user_text is None:
            self.parts.append(part)
        else:
            self.parts.insert(-1, part)

    def add_notice(self, text: str) -> None:
        self.add(NoticePart.permanent(text))


class UserMessage(InputMessage, tag="user"):
    """The user's text with its attachments, or notices that mc sends in the user role."""

    role = "user"


class ToolMessage(InputMessage, tag="tool"):
    """The result of one call, and any notices before or after it.

    They share a message because many chat templates reject a user message after a tool message, and others
    treat it as a new turn and discard the model's reasoning.
    """

    role = "tool"
    call_id: str

    @property
    def content(self) -> str:
        """The whole message. If there are notices, the result is fenced, so that it cannot imitate one."""
        if len(self.parts) == 1:
            return super().content
        return "\n\n".join(map(_fence_result, self.parts))


def _fence_result(part: InputPart) -> str:
    if isinstance(part, ResultPart) and not part.dropped:
        return prompts.RESULT_WITH_NOTICES.format(result=code_fence(part.text))
    return part.text


class ModelMessage(_Message, tag="assistant"):
    """A model's reply, with its parts in the order that it wrote them."""

    role = "assistant"
    parts: list[OutputPart]
    model: str

    @property
    def content(self) -> str:
        """The text of the reply, without its reasoning and calls."""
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


def requests_in(messages: list[Message]) -> list[str]:
    requests = (message.request for message in messages if isinstance(message, UserMessage))
    return [request for request in requests if request is not None]

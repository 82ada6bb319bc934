"""The parts that messages are made of. Each is stored under its `kind`, so more kinds can join them."""

import json
import os
from collections.abc import Callable
from typing import Any

from msgspec import Struct, field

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

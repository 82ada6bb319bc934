"""A conversation's messages, in no provider's format."""

import json
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal


def new_id() -> str:
    return os.urandom(4).hex()


@dataclass
class Block:
    """Code or output inside a message. When room runs out, `stand_in` takes its place."""

    text: str
    stand_in: str
    id: str = field(default_factory=new_id)
    outdated: bool = False
    dropped: bool = False

    def drop(self) -> None:
        self.text, self.dropped = self.stand_in, True


@dataclass
class Call:
    id: str
    name: str
    arguments: str  # JSON as the model wrote it.
    vendor: dict[str, Any] = field(default_factory=dict)

    def masked_arguments(self, mask: Callable[[str], str]) -> dict[str, Any]:
        """Masked value by value: in the JSON itself, a mask could eat half of an escape."""

        def masked(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: masked(inner) for key, inner in value.items()}
            return (
                list(map(masked, value))
                if isinstance(value, list)
                else mask(value)
                if isinstance(value, str)
                else value
            )

        try:
            return dict(masked(json.loads(self.arguments, strict=False)))
        except (ValueError, TypeError, RecursionError):
            return {}


@dataclass
class Message:
    role: Literal["user", "assistant", "tool"]
    text: str = ""
    blocks: list[Block] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    call_id: str = ""
    origin: str = ""  # The model that wrote it, "user" for a request of the user's own, or "mc".
    vendor: dict[str, Any] = field(default_factory=dict)  # Reasoning and signatures, for `origin` alone.
    time: float = field(default_factory=time.time)

    @property
    def content(self) -> str:
        return "\n\n".join(filter(None, [*(block.text for block in self.blocks), self.text]))

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Message":
        message = cls(**saved)
        message.blocks = [Block(**block) for block in saved["blocks"]]
        message.calls = [Call(**call) for call in saved["calls"]]
        return message


def size_of(text: str) -> int:
    """In bytes, which predict tokens in every script as characters do not."""
    return len(text.encode(errors="replace"))


def clip(text: str, limit: int) -> str:
    """The head and the tail of a text of over `limit` bytes, cut between lines where it can be."""
    data, keep = text.encode(errors="replace"), max(limit - 60, 0)
    if len(data) <= limit:
        return text
    head, tail = (
        part.decode(errors="ignore") for part in (data[: keep * 2 // 5], data[len(data) - keep * 3 // 5 :])
    )
    head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
    return f"{head}\n[... {len(text) - len(head) - len(tail):,} characters left out ...]\n{tail}"

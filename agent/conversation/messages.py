"""A conversation's messages, in no provider's format."""

import os
import time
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


def clip(text: str, limit: int) -> str:
    """The head and the tail of a text that is too long, cut between lines where it can be."""
    if len(text) <= limit:
        return text
    keep = max(limit - 60, 0)
    head, tail = text[: keep * 2 // 5], text[len(text) - keep * 3 // 5 :]
    head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
    return f"{head}\n[... {len(text) - len(head) - len(tail):,} characters left out ...]\n{tail}"

"""What a turn yields. Every front end is a view of these."""

from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Literal, TypedDict

from indexer.base.passages import Context

StopReason = Literal["complete", "no_model", "max_steps", "check_failed", "stuck", "cancelled", "error"]


class Citation(TypedDict):
    path: str
    start_line: int
    end_line: int
    verified: bool


@dataclass
class Usage:
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0

    def add(self, other: "Usage") -> None:
        self.input_tokens += other.input_tokens
        self.cached_tokens += other.cached_tokens
        self.output_tokens += other.output_tokens


class Event:
    type: ClassVar[str]

    def to_json(self) -> dict[str, Any]:
        return {"type": self.type, **asdict(self)}  # type: ignore[call-overload]


@dataclass
class Retrieved(Event):
    type = "context"
    context: Context

    def to_json(self) -> dict[str, Any]:
        return {"type": self.type, **self.context}


@dataclass
class Text(Event):
    type = "text"
    text: str


@dataclass
class ToolCalled(Event):
    type = "tool_call"
    id: str
    name: str
    arguments: dict[str, Any]


@dataclass
class ToolOutput(Event):
    """What a running command has just printed."""

    type = "tool_output"
    id: str
    text: str


@dataclass
class ToolResult(Event):
    type = "tool_result"
    id: str
    name: str
    text: str
    error: bool
    summary: str  # A few words for the user.


@dataclass
class Notice(Event):
    type = "notice"
    message: str


@dataclass
class Failure(Event):
    type = "error"
    message: str


@dataclass
class Done(Event):
    type = "done"
    stop_reason: StopReason
    answer: str = ""
    citations: list[Citation] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    conversation: str | None = None
    changed: list[str] = field(default_factory=list)

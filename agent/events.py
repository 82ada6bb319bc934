"""What happens in a turn. Every front end is a view of these events."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Literal, TypedDict

from agent.permissions.effects import Effect, TextChange
from indexer import api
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


@dataclass
class Event:
    type: ClassVar[str]
    view_only: ClassVar[tuple[str, ...]] = ()  # Fields that stay out of the JSON, which is a promise.

    def to_json(self) -> dict[str, Any]:
        public = {name: value for name, value in asdict(self).items() if name not in self.view_only}
        return {"type": self.type, **public}


Emit = Callable[[Event], None]


@dataclass
class Retrieved(Event):
    """The code that was found for the request."""

    type = "context"
    context: Context
    is_answer: bool = False  # No model is named, so the code is all that the user gets.

    def to_json(self) -> dict[str, Any]:
        return {"type": self.type, **self.context}


@dataclass
class Text(Event):
    """The next piece of the model's reply."""

    type = "text"
    text: str


@dataclass
class ToolCalled(Event):
    type = "tool_call"
    view_only = ("label", "subject", "effect")
    id: str
    name: str
    arguments: dict[str, Any]
    label: str  # A verb, such as "Read".
    subject: str  # What the call acts on, in one line.
    effect: Effect | None  # None for a tool that does not exist.


@dataclass
class ToolOutput(Event):
    """What a running command has just printed."""

    type = "tool_output"
    id: str
    text: str


@dataclass
class ToolResult(Event):
    type = "tool_result"
    view_only = ("change",)
    id: str
    name: str
    text: str
    error: bool
    summary: str  # A few words for the user.
    change: TextChange | None = None


@dataclass
class Notice(Event):
    type = "notice"
    message: str


@dataclass
class IndexNotice(Notice):
    """A notice about the state of the index, such as how far its vectors are."""


@dataclass
class IndexProgress(Event):
    """The turn is waiting for the index. JSON leaves this event out."""

    type = "progress"
    progress: api.Progress


@dataclass
class Failure(Event):
    type = "error"
    message: str


@dataclass
class Done(Event):
    """The last event of a turn."""

    type = "done"
    stop_reason: StopReason
    answer: str = ""
    citations: list[Citation] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    conversation: str | None = None
    changed: list[str] = field(default_factory=list)

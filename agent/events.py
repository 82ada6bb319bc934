"""The events of a turn. Every front end renders these, and `mc ask --json` prints them."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Literal, NotRequired, TypedDict

from agent.conversation.checklist import ChecklistStep
from agent.permissions.effects import Effect, TextChange
from indexer import protocol
from indexer.protocol import CodeContext

StopReason = Literal[
    "complete", "no_model", "max_steps", "max_cost", "check_failed", "stuck", "declined", "cancelled", "error"
]
SubagentState = Literal["working", "asking", "done", "failed", "cancelled"]


class Citation(TypedDict):
    path: str
    start_line: int
    end_line: int
    verified: bool
    source: NotRequired[str]  # Set for a file outside the repository. `path` is then relative to that source.
    file: NotRequired[str]


@dataclass
class Usage:
    input_tokens: int = 0  # Includes tokens read from the cache and written to it.
    cached_tokens: int = 0
    output_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = None  # In US dollars. None if the price is unknown.
    is_estimate: bool = False  # The cost includes tokens that the server did not count.

    def add(self, other: "Usage") -> None:
        self.input_tokens += other.input_tokens
        self.cached_tokens += other.cached_tokens
        self.output_tokens += other.output_tokens
        self.cache_write_tokens += other.cache_write_tokens
        self.is_estimate = self.is_estimate or other.is_estimate
        if other.cost is not None:
            self.cost = (self.cost or 0) + other.cost

    def cache_shares(self) -> tuple[int, int]:
        """Return the tokens read from the cache and written to it, capped because some servers overcount."""
        read = min(self.cached_tokens, self.input_tokens)
        return read, min(self.cache_write_tokens, self.input_tokens - read)

    def to_json(self) -> dict[str, Any]:
        counts = {name: getattr(self, name) for name in ("input_tokens", "cached_tokens", "output_tokens")}
        cost = None if self.cost is None else round(self.cost, 9)
        return counts | {"cost": cost} | ({"cost_is_estimate": True} if self.is_estimate else {})


@dataclass
class Event:
    type: ClassVar[str]
    private_fields: ClassVar[tuple[str, ...]] = ()  # Left out of the JSON, which is a stable interface.

    def to_json(self) -> dict[str, Any]:
        public = {name: value for name, value in asdict(self).items() if name not in self.private_fields}
        return {"type": self.type, **public}


Emit = Callable[[Event], None]


@dataclass
class TermsRequested(Event):
    """The turn is waiting for a model's search terms. JSON leaves this event out."""

    type = "terms_requested"


@dataclass
class Retrieved(Event):
    """The code that was found for the request."""

    type = "context"
    context: CodeContext
    is_answer: bool = False  # No model is configured, so the code is the whole answer.
    terms: str = ""  # The search terms that a model wrote for the request.

    def to_json(self) -> dict[str, Any]:
        return {"type": self.type, **self.context} | ({"terms": self.terms} if self.terms else {})


@dataclass
class Text(Event):
    """The next piece of the model's reply."""

    type = "text"
    text: str


@dataclass
class Reasoning(Event):
    """The model is thinking. The text is empty where the provider hides it. JSON leaves this event out."""

    type = "reasoning"
    text: str


@dataclass
class ToolCalled(Event):
    type = "tool_call"
    private_fields = ("label", "subject", "effect")
    id: str
    name: str
    arguments: dict[str, Any]
    label: str  # A verb, such as "Read".
    subject: str  # What the call acts on, in one line.
    effect: Effect | None  # None for a tool that does not exist.


@dataclass
class ToolApproved(Event):
    """A call was approved, and starts to run. JSON leaves this event out."""

    type = "tool_approved"
    id: str


@dataclass
class ToolOutput(Event):
    """What a running command has just printed."""

    type = "tool_output"
    id: str
    text: str


@dataclass
class ToolResult(Event):
    type = "tool_result"
    private_fields = ("changes",)
    id: str
    name: str
    text: str
    error: bool
    summary: str  # A few words for the user.
    changes: tuple[TextChange, ...] = ()


@dataclass
class ChecklistUpdated(Event):
    """The model's whole checklist, after an update."""

    type = "plan"
    steps: list[ChecklistStep]


@dataclass
class Steered(Event):
    """A line that the user sent during the turn was added to the conversation."""

    type = "steering"
    text: str


@dataclass
class Notice(Event):
    type = "notice"
    message: str


@dataclass
class Retry(Notice):
    """A request failed, and will be retried after a wait."""

    private_fields = ("cause",)
    wait: float  # In seconds.
    cause: str


@dataclass
class TextDiscarded(Notice):
    """The text streamed so far in this reply is not part of the answer."""

    discard_text: bool = True


@dataclass
class InfoNotice(Notice):
    """A notice that does not affect this answer, such as the progress of embedding."""


@dataclass
class IndexProgress(Event):
    """The turn is waiting for the index. JSON leaves this event out."""

    type = "progress"
    progress: protocol.BuildProgress


@dataclass
class SubagentStatus(Event):
    """A subagent changed state. One that is done resumes if it gets a message."""

    type = "helper"
    state: SubagentState
    text: str = ""  # Its report, or why it failed.


@dataclass
class SubagentEvent(Event):
    """An event of a subagent's turn, wrapped so that no front end mistakes it for the lead's."""

    type = "from_helper"
    agent: str
    event: Event

    def to_json(self) -> dict[str, Any]:
        return self.event.to_json() | {"agent": self.agent}


@dataclass
class Failure(Event):
    type = "error"
    private_fields = ("finish_reason",)
    message: str
    finish_reason: str = ""  # "length", "refused" or "no_tools", if the model's reply was incomplete.


@dataclass
class Done(Event):
    """The last event of a turn."""

    type = "done"
    private_fields = ("reason", "finish_reason")
    stop_reason: StopReason
    answer: str = ""
    citations: list[Citation] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    conversation: str | None = None
    changed: list[str] = field(default_factory=list)
    reason: str = ""  # Why the turn ended early, in words for the user.
    finish_reason: str = ""  # As in `Failure`.

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"usage": self.usage.to_json()}

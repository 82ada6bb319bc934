"""What a tool can do to the world. The executor decides from this what to ask and what to record."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from agent.permissions.risk import risk_of


class Effect(Enum):
    SEARCH = "search"  # Asks the index.
    READ = "read"  # Looks at files.
    EDIT = "edit"  # Writes one file. The user approves the diff.
    COMMAND = "command"  # Starts a shell command.
    JOB = "job"  # Runs or looks after a command that the user has already approved.
    NOTE = "note"  # Keeps something in mc's own data.
    EXTERNAL = "tool"  # Calls another program's tool, which may do anything.

    @property
    def is_read_only(self) -> bool:
        """Whether `--read-only` offers such a tool, and its calls may run side by side."""
        return self in (Effect.SEARCH, Effect.READ)

    @property
    def needs_approval(self) -> bool:
        return not self.is_read_only and self is not Effect.JOB

    @property
    def runs_programs(self) -> bool:
        """Whether any file may change during such a call."""
        return self in (Effect.COMMAND, Effect.JOB, Effect.EXTERNAL)


@dataclass(frozen=True)
class TextChange:
    """A file's text before and after an edit."""

    path: str
    before: str | None  # None for a new file.
    after: str


@dataclass(frozen=True)
class Proposal:
    """What the user is asked to approve."""

    effect: Effect
    subject: str  # A path, a command, a note, or another program's tool with its arguments.
    place: str = "."  # The folder of a command, or the scope of a note.
    change: TextChange | None = None
    call_id: str = ""

    @cached_property
    def risk(self) -> str | None:
        """What is dangerous about a command, or None."""
        return risk_of(self.subject) if self.effect is Effect.COMMAND else None

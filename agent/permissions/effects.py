"""What a tool can do to the world. The executor decides from this what to ask and what to record."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal


class Effect(Enum):
    SEARCH = "search"  # Asks the index.
    READ = "read"  # Looks at files.
    DISPLAY = "display"  # Only shows the user something.
    EDIT = "edit"  # Writes one file. The user approves the diff.
    COMMAND = "command"  # Starts a shell command.
    JOB = "job"  # Runs or looks after a command that the user has already approved.
    NOTE = "note"  # Keeps something in mc's own data.
    EXTERNAL = "tool"  # Calls another program's tool, which may do anything.
    SUBAGENT = "team"  # Starts helpers, or talks to one. Their own calls are judged one by one.

    @property
    def is_read_only(self) -> bool:
        """Whether such a tool changes nothing, so that its calls run side by side."""
        return self in (Effect.SEARCH, Effect.READ, Effect.DISPLAY)

    @property
    def runs_in_plan_mode(self) -> bool:
        return self.is_read_only or self is Effect.SUBAGENT

    @property
    def needs_approval(self) -> bool:
        return not self.runs_in_plan_mode and self is not Effect.JOB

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
    location: str = "."  # The folder of a command, or the scope of a note.
    change: TextChange | None = None
    risk: str | None = None  # What is dangerous about a command.
    category: str = ""  # What one "always" covers with it, such as "edits". A command has prefixes instead.
    sandbox: Literal["inside", "outside"] | None = None  # Where it acts, if there is a sandbox.
    grants: tuple[str, ...] = ()  # The kind or the prefixes that "always" would allow. The policy sets it.
    call_id: str = ""
    agent: str = ""  # The helper that asks.

    @property
    def can_save_grants(self) -> bool:
        """Whether the offer can hold for the repository, beyond this conversation."""
        return self.effect is Effect.COMMAND and bool(self.grants)

    @property
    def grants_text(self) -> str:
        if self.effect is Effect.COMMAND:
            return ", ".join(f"`{prefix}`" for prefix in self.grants)
        return ", ".join(self.grants)

    @property
    def warnings(self) -> list[str]:
        """What the user should know before answering."""
        risk = [f"Careful: this command {self.risk}."] if self.risk else []
        if self.sandbox != "outside":
            return risk
        if self.effect is Effect.COMMAND:
            return [*risk, "It would run outside the sandbox, with all of your rights."]
        return ["This file belongs to git or to mc, so the sandbox protects it."]

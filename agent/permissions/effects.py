"""What a tool can do, and the proposal that the user is asked to approve before it does so."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal


class Effect(Enum):
    SEARCH = "search"  # Asks the index.
    READ = "read"  # Reads files.
    DISPLAY = "display"  # Only shows the user something.
    QUESTION = "question"  # Asks the user something, and waits.
    FETCH = "fetch"  # Downloads a web page. Each host that it contacts needs approval.
    EDIT = "edit"  # Writes files. The user approves the diff.
    COMMAND = "command"  # Starts a shell command.
    JOB = "job"  # Runs or manages a command that the user has already approved.
    NOTE = "note"  # Writes to mc's own data.
    EXTERNAL = "tool"  # Calls another program's tool, which may do anything.
    SUBAGENT = "team"  # Starts subagents, or messages one. Their calls are approved individually.

    @property
    def is_read_only(self) -> bool:
        """Whether such a tool changes nothing, so that its calls can run concurrently."""
        return self in (Effect.SEARCH, Effect.READ, Effect.DISPLAY)

    @property
    def runs_in_plan_mode(self) -> bool:
        return self.is_read_only or self in (Effect.QUESTION, Effect.FETCH, Effect.SUBAGENT)

    @property
    def needs_approval(self) -> bool:
        return self in (Effect.EDIT, Effect.COMMAND, Effect.NOTE, Effect.EXTERNAL)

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
    """An action that needs approval."""

    effect: Effect
    subject: str  # A path, a command, a note, a URL, or a tool with its arguments.
    location: str = "."  # A command's working directory, a note's scope, or the URL that redirects here.
    changes: tuple[TextChange, ...] = ()
    risk: str | None = None  # Why a command is high-risk, as in "deletes recursively".
    category: str = ""  # What "always allow" applies to, such as "edits". A command has prefixes instead.
    sandbox: Literal["inside", "outside"] | None = None  # None if there is no sandbox.
    is_private: bool = False  # A URL's address is private, so no mode approves it.
    is_allowed: bool = False  # By a hook, or because the user typed the URL.
    hook_questions: str = ""  # Why hooks want the user to be asked, whatever the mode.
    grants: tuple[str, ...] = ()  # The category or prefixes that "always allow" adds. The policy sets this.
    call_id: str = ""
    agent: str = ""  # The name of the subagent that asks, if any.

    @property
    def can_save_grants(self) -> bool:
        """Whether the grants can be saved in the repository's allowlist, for later conversations."""
        return self.effect is Effect.COMMAND and bool(self.grants)

    @property
    def grants_text(self) -> str:
        if self.effect is Effect.COMMAND:
            return ", ".join(f"`{prefix}`" for prefix in self.grants)
        return ", ".join(self.grants)

    @property
    def warnings(self) -> list[str]:
        """What the user should know before answering."""
        warnings = [self.hook_questions] if self.hook_questions else []
        if self.risk:
            warnings.append(f"Careful: this command {self.risk}.")
        if self.is_private:
            warnings.append("Careful: this address may be on your machine or your private network.")
        if self.sandbox == "outside" and self.effect is Effect.COMMAND:
            warnings.append("It would run outside the sandbox, with all of your permissions.")
        elif self.sandbox == "outside":
            warnings.append("This file belongs to git or to mc, so the sandbox protects it.")
        return warnings

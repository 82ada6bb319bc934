"""What a tool is. It declares its arguments, its effect and its label; the executor does the rest."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Protocol, Self, TypeVar

from agent.conversation.checklist import PlanStep
from agent.conversation.messages import ImagePart
from agent.conversation.quotes import FileRevision, Quote
from agent.execution.jobs import Jobs
from agent.execution.sandbox.sandbox import Sandbox
from agent.index import AsyncIndex
from agent.models.types import ToolSpec
from agent.permissions.effects import Effect, Proposal, TextChange
from agent.tools.arguments import ToolArguments
from agent.workspace.files import Files, ReadLog
from agent.workspace.textfile import TextFile
from indexer.common.settings import Settings

Args = TypeVar("Args", bound=ToolArguments)


@dataclass(frozen=True)
class ToolContext:
    """What one call works with."""

    files: Files
    reads: ReadLog
    index: AsyncIndex
    jobs: Jobs
    sandbox: Sandbox | None
    settings: Settings
    max_bytes: int  # Bytes that the result may have. The executor cuts the middle out of a longer one.
    show_output: Callable[[str], None]  # Shows the user what a running command prints.
    conversation: str  # Its id.


class WriteRestriction(Protocol):
    """The part of the repository that a helper may change."""

    def check_writable(self, path: str) -> None:
        """Raise a `ToolError` unless this file is in it."""

    def restrict_sandbox(self, sandbox: Sandbox) -> Sandbox:
        """The sandbox for the helper's commands."""


@dataclass(frozen=True)
class Result:
    text: str  # For the model.
    summary: str = ""  # A few words for the user.
    quotes: list[Quote] = field(default_factory=list)  # The lines of files that `text` shows.
    images: list[ImagePart] = field(default_factory=list)  # The executor scales them to fit.
    failed: bool = False
    job_is_running: bool = False  # The job that was waited for still runs, so to wait again is no loop.
    failure_folder: Path | None = (
        None  # The folder of a failed command. The executor adds the code that it names.
    )
    skipped: bool = False  # The call was not run, through no fault of its own.
    change: TextChange | None = None  # An edit, as the user is shown it.
    revision: FileRevision | None = None  # The same edit, as the model may see it.
    checklist: list[PlanStep] | None = None
    subagent_edits: list[TextChange] = field(default_factory=list)  # Oldest first.


@dataclass(frozen=True)
class PlannedEdit:
    """A file as it was read, and the bytes that should replace it."""

    path: str
    file: TextFile
    data: bytes


class BaseTool(ABC, Generic[Args]):
    name: str
    description: str  # For the model.
    arguments: type[Args]
    effect: Effect
    label: str  # A verb for the user, such as "Read".
    min_window = 0  # In tokens. A model with a smaller window is not offered the tool.

    def spec(self) -> ToolSpec:
        return ToolSpec(
            name=self.name, description=self.description, parameters=self.arguments.short_schema()
        )

    def subject(self, given: dict[str, Any]) -> str:
        """What a call acts on, for the user: by default its first argument. `given` is not validated yet."""
        first_name = next(iter(self.arguments.model_fields), "")
        return str(given.get(first_name, ""))

    def for_window(self, size: int) -> Self:
        """The tool as a window of `size` tokens is offered it."""
        return self


class Tool(BaseTool[Args]):
    """A tool that does its own work, once the executor lets it."""

    @abstractmethod
    async def run(self, arguments: Args, context: ToolContext) -> Result:
        """Do the work. To refuse, raise a `ToolError` that says what to do instead."""

    def proposal(self, arguments: Args, context: ToolContext) -> Proposal:
        """What the user is shown, if the tool's effect needs approval."""
        given = arguments.model_dump_json(exclude_unset=True)
        return Proposal(self.effect, f"{self.name} {given}", category=self.name)

    def may_change_files(self, arguments: Args) -> bool:
        """Whether the executor must record what changes in the tree during the call."""
        return self.effect.runs_programs


class EditTool(BaseTool[Args]):
    """A tool that works out a file's new content. The executor shows the diff, asks, records and writes."""

    effect = Effect.EDIT

    @abstractmethod
    def plan(self, arguments: Args, context: ToolContext) -> PlannedEdit:
        """The edit to make. This writes nothing."""


AnyTool = Tool[Any] | EditTool[Any]


def safe_tool_name(name: str) -> str:
    """The name in a form that every API accepts."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "_"

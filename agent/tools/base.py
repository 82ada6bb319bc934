"""The interface of a tool: what it declares, what it is given, and what it returns."""

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Protocol, Self, TypeVar

from agent.conversation.checklist import ChecklistStep
from agent.conversation.messages import ImagePart, Mask
from agent.conversation.quotes import FileRevision, Quote
from agent.execution.jobs import Jobs
from agent.execution.sandbox.sandbox import Sandbox
from agent.index import AsyncIndex
from agent.models.types import ToolSpec
from agent.permissions.effects import Effect, Proposal, TextChange
from agent.tools.arguments import ToolArguments, coerce_arguments
from agent.workspace.files import Files, ReadLog
from agent.workspace.textfile import TextFile
from indexer.common.settings import Settings

Args = TypeVar("Args", bound=ToolArguments)


@dataclass(frozen=True)
class ToolContext:
    """What a tool can use during one call."""

    files: Files
    reads: ReadLog
    index: AsyncIndex
    jobs: Jobs
    sandbox: Sandbox | None
    settings: Settings
    max_bytes: int  # The executor truncates the middle of a longer result.
    show_output: Callable[[str], None]  # Streams a running command's output to the user.
    conversation_id: str
    typed_urls: Collection[str]
    mask: Mask
    approve: Callable[[Proposal], Awaitable[None]]  # For what a running call learns of, such as a redirect.


@dataclass(frozen=True)
class ToolOutcome:
    """The outcome of one tool call."""

    text: str  # For the model.
    summary: str = ""  # A few words for the user.
    quotes: list[Quote] = field(default_factory=list)  # The file lines that `text` shows.
    images: list[ImagePart] = field(default_factory=list)  # The executor scales them to fit.
    failed: bool = False
    job_is_running: bool = False  # The awaited job has not ended, so waiting again is not a repeated call.
    failed_command_cwd: Path | None = None  # If set, the executor adds the code at its error locations.
    skipped: bool = False  # The call was not run, because an earlier one failed.
    changes: tuple[TextChange, ...] = ()  # The edits, unmasked, for the user.
    revision: FileRevision | None = None  # The edit that `text` shows, masked, for the model.
    hook_output: str = ""  # For the model, beside `text`.
    checklist: list[ChecklistStep] | None = None
    indirect_edits: list[TextChange] = field(default_factory=list)  # By a command or subagents, oldest first.


@dataclass(frozen=True)
class PlannedEdit:
    """A file as it was read, and the bytes that should replace it."""

    path: str
    file: TextFile
    data: bytes


@dataclass(frozen=True)
class EditPlan:
    """Edits that are approved together, and written all or not at all."""

    subject: str  # For the user.
    edits: list[PlannedEdit]
    outcome: ToolOutcome | None = None  # By default, the new lines of the only edit.


class BaseTool(ABC, Generic[Args]):
    """What every tool declares. Subclass `Tool` or `EditTool`."""

    name: str
    description: str  # For the model.
    arguments: type[Args]
    effect: Effect
    label: str  # A verb for the user, such as "Read".
    min_window = 0  # In tokens. A model with a smaller context window is not offered the tool.

    @property
    def full_name(self) -> str:
        """The name that hooks know an MCP tool by. For any other tool it is `name`."""
        return self.name

    def target(self, arguments: Args) -> "tuple[AnyTool, Any] | None":
        """Return another tool and its arguments, if a call only stands for a call of that tool."""
        return None

    def spec(self) -> ToolSpec:
        parameters = self.arguments.short_schema()
        return ToolSpec(name=self.name, description=self.description, parameters=parameters)

    def parse(self, raw: dict[str, Any]) -> Args:
        return self.arguments.parse(coerce_arguments(raw, self.spec()["parameters"]))

    def subject(self, raw: dict[str, Any]) -> str:
        """Return what a call acts on, for display, from its unvalidated arguments. Defaults to the first one."""
        first_name = next(iter(self.arguments.model_fields), "")
        return str(raw.get(first_name, ""))

    def for_window(self, size: int) -> Self:
        """Return the variant of the tool for a context window of `size` tokens."""
        return self


class Tool(BaseTool[Args]):
    """A tool that does its own work, after the executor has approved the call."""

    @abstractmethod
    async def run(self, arguments: Args, context: ToolContext) -> ToolOutcome:
        """Do the work. To refuse, raise a `ToolError` that says what to do instead."""

    def proposal(self, arguments: Args, context: ToolContext) -> Proposal:
        """Describe the call to the user, if the tool's effect needs approval."""
        as_json = arguments.model_dump_json(exclude_unset=True)
        return Proposal(self.effect, f"{self.name} {as_json}", category=self.name)

    def may_change_files(self, arguments: Args) -> bool:
        """Return whether the executor must record changes to the working tree during the call."""
        return self.effect.runs_programs


class EditTool(BaseTool[Args]):
    """A tool that computes new contents of files. The executor shows the diff, asks, records and writes."""

    effect = Effect.EDIT

    @abstractmethod
    async def plan(self, arguments: Args, context: ToolContext) -> EditPlan:
        """Return the edits to make, without writing anything."""


AnyTool = Tool[Any] | EditTool[Any]


class WriteRestriction(Protocol):
    """Limits a subagent's edits and commands to part of the repository."""

    def check_writable(self, path: str) -> None:
        """Raise a `ToolError` unless the subagent may change this file."""

    def restrict_sandbox(self, sandbox: Sandbox) -> Sandbox:
        """Return the sandbox for the subagent's commands."""


def safe_tool_name(name: str) -> str:
    """Return the name in a form that every API accepts."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "_"

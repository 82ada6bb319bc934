"""One conversation, with all that outlasts a turn and does not depend on the model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from agent.checks.language_servers.pool import LanguageServerPool
from agent.context.shown_lines import ShownLines
from agent.conversation.history import Conversation
from agent.conversation.storage import save_conversation
from agent.events import Emit
from agent.execution.jobs import Jobs
from agent.execution.sandbox.sandbox import NoSandboxError, Sandbox
from agent.index import AsyncIndex
from agent.mcp.config import McpServerConfig
from agent.mcp.servers import McpServers
from agent.models.cost import Bill
from agent.models.providers import KEY_VARIABLES
from agent.permissions.modes import Modes
from agent.permissions.policy import Policy
from agent.skills.library import SkillLibrary
from agent.tools.base import AnyTool, WriteRestriction
from agent.tools.builtin.shell import ExecuteCommand
from agent.tools.executor import Executor
from agent.tools.toolset import BUILTIN_TOOLS, Toolset
from agent.undo.recorder import UndoRecorder
from agent.workspace.files import ReadLog
from agent.workspace.workspace import Workspace
from indexer.api import LineRange
from indexer.common.settings import Settings


@dataclass(frozen=True)
class Session:
    conversation: Conversation
    settings: Settings
    policy: Policy
    modes: Modes
    toolset: Toolset
    workspace: Workspace
    reads: ReadLog
    jobs: Jobs
    language_servers: LanguageServerPool
    folder: str  # Where the user stands, from the root. Empty in the root itself.
    warnings: Sequence[str] = ()  # What a front end must tell the user before the first turn.
    bill: Bill = field(default_factory=Bill)
    is_described_as_sandboxed: bool = False  # By the command tool, whatever the mode becomes.
    is_stored: bool = True  # A stored conversation is what `--continue` takes up.
    bounds: WriteRestriction | None = None  # A helper's.
    mcp: McpServers = field(kw_only=True)
    skills: SkillLibrary = field(kw_only=True)

    @classmethod
    def open(
        cls,
        conversation: Conversation,
        settings: Settings,
        policy: Policy,
        read_only: bool = False,
        more_tools: Sequence[AnyTool] = (),
        folder: str = "",
        auto: bool = False,
        plan: bool = False,
        max_cost: float | None = None,
        command_folder: str = "",
        editor_servers: Sequence[McpServerConfig] = (),
        start_servers: bool = True,
    ) -> "Session":
        """With `auto`, commands run in a sandbox, and the policy lets through what stays inside it."""
        workspace = Workspace(conversation.root, keys=[os.environ.get(name, "") for name in KEY_VARIABLES])
        modes = Modes(partial(Sandbox, workspace.tree, settings.sandbox_read), offers_yes=policy.yes)
        warnings = []
        if auto and not read_only:
            try:
                modes.switch("auto")
            except NoSandboxError as error:
                warnings.append(f"--auto has no sandbox, so mc asks before each edit and command. {error}")
        is_sandboxed = modes.sandbox is not None
        modes.after_plan = modes.current
        if plan:
            modes.switch("plan")
        return cls(
            conversation=conversation,
            settings=settings,
            policy=policy,
            modes=modes,
            toolset=Toolset(
                [*BUILTIN_TOOLS, ExecuteCommand(command_folder, is_sandboxed), *more_tools], read_only
            ),
            workspace=workspace,
            reads=ReadLog(workspace.files),
            jobs=Jobs(KEY_VARIABLES),
            folder=folder,
            warnings=warnings,
            bill=Bill(max_cost),
            is_described_as_sandboxed=is_sandboxed,
            mcp=McpServers(workspace, editor_servers, may_start=start_servers and not read_only),
            skills=SkillLibrary(workspace.root, settings.skill_folders),
            language_servers=LanguageServerPool(workspace.root, settings),
        )

    def with_conversation(self, conversation: Conversation) -> "Session":
        """A session in which nothing has been read or granted yet. Jobs run on."""
        return replace(
            self,
            conversation=conversation,
            policy=replace(self.policy, granted=set()),
            reads=ReadLog(self.workspace.files),
            skills=SkillLibrary(self.workspace.root, self.settings.skill_folders),
        )

    def executor(self, recorder: UndoRecorder, index: AsyncIndex, emit: Emit) -> Executor:
        """The executor for one turn."""
        return Executor(
            self.toolset,
            self.policy,
            self.modes,
            recorder,
            self.workspace,
            self.reads,
            self.jobs,
            index,
            self.settings,
            emit,
            self._held_lines,
            self.conversation.id,
            self.bounds,
        )

    def _held_lines(self) -> tuple[LineRange, ...]:
        ledger = ShownLines(self.conversation.shown, self.workspace.files.lines).copy()
        ledger.follow_disk(self.conversation.live_parts())
        return ledger.held()

    def save(self) -> None:
        """Mask the conversation and store it. Each request follows a save, so all that is sent is masked."""
        if self.conversation.messages:
            self.conversation.mask(self.workspace.secrets.mask)
            if self.is_stored:
                save_conversation(self.conversation)

    async def close(self) -> None:
        self.workspace.close()
        await self.jobs.stop_all()
        await self.language_servers.close()
        await self.mcp.close()
        self.modes.close()

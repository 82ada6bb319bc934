"""One conversation, with all that outlasts a turn and does not depend on the model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from agent.context.ledger import Ledger
from agent.conversation.history import Conversation
from agent.conversation.storage import save_conversation
from agent.events import Emit
from agent.execution.jobs import Jobs
from agent.execution.sandbox.sandbox import NoSandboxError, Sandbox
from agent.index import AsyncIndex
from agent.integrations.language_servers.pool import LanguageServers
from agent.models.keys import KEY_VARIABLES
from agent.models.spending import Bill
from agent.permissions.policy import Policy
from agent.tools.base import AnyTool
from agent.tools.builtin import BUILTIN_TOOLS
from agent.tools.builtin.execute_command import SandboxedCommand
from agent.tools.executor import Executor
from agent.tools.toolset import Toolset
from agent.workspace.reads import ReadLog
from agent.workspace.undo.recorder import Recorder
from agent.workspace.workspace import Workspace
from indexer.api import LineRange
from indexer.base.settings import Settings


@dataclass(frozen=True)
class Session:
    conversation: Conversation
    settings: Settings
    policy: Policy
    toolset: Toolset
    workspace: Workspace
    reads: ReadLog
    jobs: Jobs
    language_servers: LanguageServers
    folder: str  # Where the user stands, from the root. Empty in the root itself.
    warnings: Sequence[str] = ()  # What a front end must tell the user before the first turn.
    bill: Bill = field(default_factory=Bill)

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
        max_cost: float | None = None,
    ) -> "Session":
        """With `auto`, commands run in a sandbox, and the policy lets through what stays inside it."""
        workspace = Workspace(conversation.root, keys=[os.environ.get(name, "") for name in KEY_VARIABLES])
        sandbox = None
        warnings = []
        if auto and not read_only:
            try:
                sandbox = Sandbox(workspace.tree, settings.sandbox_read)
            except NoSandboxError as error:
                warnings.append(f"--auto has no sandbox, so mc asks before each edit and command. {error}")
        replacements = [SandboxedCommand()] if sandbox else []
        toolset = Toolset([*BUILTIN_TOOLS, *replacements, *more_tools], read_only)
        jobs = Jobs(KEY_VARIABLES, sandbox)
        reads = ReadLog(workspace.files)
        language_servers = LanguageServers(workspace.root, settings)
        return cls(
            conversation,
            settings,
            policy,
            toolset,
            workspace,
            reads,
            jobs,
            language_servers,
            folder,
            warnings,
            Bill(max_cost),
        )

    def with_new_conversation(self) -> "Session":
        """A session in which nothing has been said, read or granted yet. Jobs run on."""
        return replace(
            self,
            conversation=Conversation(self.workspace.root),
            policy=replace(self.policy, granted=set()),
            reads=ReadLog(self.workspace.files),
        )

    def executor(self, recorder: Recorder, index: AsyncIndex, emit: Emit) -> Executor:
        """The executor for one turn."""
        return Executor(
            self.toolset,
            self.policy,
            recorder,
            self.workspace,
            self.reads,
            self.jobs,
            index,
            self.settings,
            emit,
            self._held_lines,
        )

    def _held_lines(self) -> tuple[LineRange, ...]:
        ledger = Ledger(self.conversation.shown, self.workspace.files.lines).copy()
        ledger.follow_disk(self.conversation.live_parts())
        return ledger.held()

    def save(self) -> None:
        """Mask the conversation and store it. Each request follows a save, so all that is sent is masked."""
        if self.conversation.messages:
            self.conversation.mask(self.workspace.secrets.mask)
            save_conversation(self.conversation)

    async def close(self) -> None:
        self.workspace.close()
        await self.jobs.stop_all()
        await self.language_servers.close()
        if self.jobs.sandbox:
            self.jobs.sandbox.close()

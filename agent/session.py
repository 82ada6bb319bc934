"""The state that outlasts a turn. `Session` is independent of the model, and `ModelConnection` is specific to it."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from agent import prompts
from agent.checks.language_servers.diagnostics import LanguageServerCheck
from agent.checks.language_servers.pool import LanguageServerPool
from agent.checks.report import EditCheck
from agent.checks.unfinished import RouteFinding, UnfinishedEdits
from agent.context.instructions import fit_all_instructions, global_instructions
from agent.context.overview import MAX_OVERVIEW_BYTES, repository_overview
from agent.context.retrieval import UserMessageBuilder
from agent.context.search_terms import SearchTermsWriter
from agent.context.shown_lines import ShownLines
from agent.context.tracker import ContextTracker
from agent.context.window import ContextWindow, usable_size
from agent.conversation.history import Conversation
from agent.conversation.storage import save_conversation
from agent.events import Emit, Notice
from agent.execution.jobs import Jobs
from agent.execution.sandbox.sandbox import NoSandboxError, Sandbox
from agent.hooks.config import Hooks
from agent.hooks.runner import HookRunner
from agent.index import AsyncIndex
from agent.mcp.config import McpServerConfig
from agent.mcp.servers import McpServers
from agent.models.cost import Bill
from agent.models.providers import KEY_VARIABLES
from agent.permissions.modes import Modes
from agent.permissions.policy import Policy
from agent.permissions.readers import Readers
from agent.skills.library import SkillLibrary
from agent.skills.loading import skills_extension
from agent.tasks import run_in_daemon_thread
from agent.tools.base import WriteRestriction
from agent.tools.builtin.ask_user import AskUserTool
from agent.tools.builtin.shell import ExecuteCommand
from agent.tools.executor import Executor
from agent.tools.toolset import BUILTIN_TOOLS, Toolset
from agent.undo.recorder import UndoRecorder
from agent.workspace.files import ReadLog
from agent.workspace.workspace import Workspace
from indexer.client import IndexClient
from indexer.common.errors import UsageError
from indexer.common.settings import Settings
from indexer.common.source_names import added_sources
from indexer.protocol import LineRange

if TYPE_CHECKING:
    from agent.models.client import ModelClient

# Fractions of the context window that the system prompt's sections may take.
_INSTRUCTIONS_FRACTION = 0.2
_OVERVIEW_FRACTION = 0.15  # The overview is omitted if it could exceed this.
_MCP_FRACTION = 0.15
_SKILL_LIST_FRACTION = 0.08
# Every request carries these, so they are capped in large windows too.
_MAX_MCP_BYTES = 32_000
_MAX_SKILL_LIST_BYTES = 12_000


@dataclass(frozen=True)
class Session:
    """A conversation, with the workspace, tools and permissions that its turns use."""

    conversation: Conversation
    settings: Settings
    policy: Policy
    modes: Modes
    toolset: Toolset  # `ModelConnection` fits it to the window, and adds skills and MCP tools.
    workspace: Workspace
    reads: ReadLog
    jobs: Jobs
    language_servers: LanguageServerPool
    mcp: McpServers
    skills: SkillLibrary
    folder: str  # The user's working directory, relative to the root. Empty for the root itself.
    warnings: Sequence[str] = ()  # A front end shows these before the first turn.
    hooks: Hooks = field(default_factory=Hooks)  # `Agent` sets these. A review has none.
    bill: Bill = field(default_factory=Bill)
    started_in_sandbox: bool = False  # The command tool's description says so, even after a mode change.
    is_persistent: bool = True  # Subagents and reviews are not written to disk.
    write_restriction: WriteRestriction | None = None  # The paths that a subagent may change.

    @classmethod
    def open(
        cls,
        conversation: Conversation,
        settings: Settings,
        policy: Policy,
        read_only: bool = False,
        folder: str = "",
        auto: bool = False,
        plan: bool = False,
        max_cost: float | None = None,
        command_folder: str = "",
        editor_servers: Sequence[McpServerConfig] = (),
        start_mcp_servers: bool = True,
    ) -> "Session":
        """Create a session. With `auto`, commands run in a sandbox, and need no approval inside it."""
        workspace = Workspace(conversation.root, keys=[os.environ.get(name, "") for name in KEY_VARIABLES])
        open_sandbox = partial(Sandbox, workspace.tree, settings.sandbox_read)
        modes = Modes(open_sandbox, Readers(workspace.root), offers_yes=policy.yes)
        warnings = []
        if auto and not read_only:
            try:
                modes.switch("auto")
            except NoSandboxError as error:
                policy = replace(policy, lacks_sandbox=True)
                warnings.append(f"--auto has no sandbox, so mc asks before each edit and command. {error}")
        is_sandboxed = modes.sandbox is not None
        modes.after_plan = modes.current
        if plan:
            modes.switch("plan")
        tools = [*BUILTIN_TOOLS, ExecuteCommand(command_folder, is_sandboxed)]
        if policy.ask_question:
            tools.append(AskUserTool(policy.ask_question))
        return cls(
            conversation=conversation,
            settings=settings,
            policy=policy,
            modes=modes,
            toolset=Toolset(tools, read_only),
            workspace=workspace,
            reads=ReadLog(workspace.files),
            jobs=Jobs(KEY_VARIABLES),
            language_servers=LanguageServerPool(workspace.root, settings),
            mcp=McpServers(workspace, editor_servers, may_start=start_mcp_servers and not read_only),
            skills=SkillLibrary(workspace.root, settings.skill_folders),
            folder=folder,
            warnings=warnings,
            bill=Bill(max_cost),
            started_in_sandbox=is_sandboxed,
        )

    @property
    def root(self) -> Path:
        return self.workspace.root

    @property
    def read_only(self) -> bool:
        return self.toolset.read_only

    def mask(self, text: str) -> str:
        return self.workspace.secrets.mask(text)

    async def refresh_secrets(self) -> None:
        await self.workspace.secrets.refresh()

    async def refresh_editor_buffers(self) -> None:
        await self.workspace.files.buffers.refresh_all()

    def with_conversation(self, conversation: Conversation) -> "Session":
        """Return a session for another conversation, without this one's reads and approvals. Jobs keep running."""
        return replace(
            self,
            conversation=conversation,
            policy=replace(self.policy, granted=set()),
            reads=ReadLog(self.workspace.files),
            skills=SkillLibrary(self.root, self.settings.skill_folders),
        )

    def save(self) -> None:
        """Mask the conversation's secrets, and write it to disk."""
        if self.conversation.messages:
            self.conversation.mask(self.mask)
            if self.is_persistent:
                save_conversation(self.conversation)

    async def close(self) -> None:
        self.workspace.close()
        await self.jobs.stop_all()
        await self.language_servers.close()
        await self.mcp.close()
        self.modes.close()

    # Factories for the objects that a connection or a turn uses.

    def new_tracker(self, window: ContextWindow, warnings: Sequence[str] = ()) -> ContextTracker:
        return ContextTracker(self.conversation, self.workspace.files, self.reads, window, warnings)

    def new_message_builder(
        self, tracker: ContextTracker, index: AsyncIndex, emit: Emit
    ) -> UserMessageBuilder:
        return UserMessageBuilder(self.conversation, tracker, index, self.settings.budget, self.mask, emit)

    def new_recorder(self, request: str, emit: Emit) -> UndoRecorder:
        return UndoRecorder(
            self.workspace.tree, self.mask(request), self.conversation.id, lambda text: emit(Notice(text))
        )

    def new_edit_checks(self, route_finding: RouteFinding | None) -> list[EditCheck]:
        index = AsyncIndex(IndexClient(self.root))
        return [
            UnfinishedEdits(index, route_finding),
            LanguageServerCheck(
                self.language_servers, self.workspace, index, lambda: self.modes.sandbox is not None
            ),
        ]

    def new_executor(
        self, toolset: Toolset, recorder: UndoRecorder, index: AsyncIndex, emit: Emit
    ) -> Executor:
        restrict = self.write_restriction.restrict_sandbox if self.write_restriction else None
        return Executor(
            toolset,
            self.policy,
            self.modes,
            recorder,
            self.workspace,
            self.reads,
            self.jobs,
            index,
            self.settings,
            emit,
            self._lines_in_context,
            self.conversation,
            HookRunner(
                self.hooks, self.conversation, self.modes, recorder, self.workspace, self.jobs, emit, restrict
            ),
            self.write_restriction,
        )

    def _lines_in_context(self) -> tuple[LineRange, ...]:
        """Return the lines that are in the model's context and still match the disk."""
        shown_lines = ShownLines(self.conversation.shown, self.workspace.files.lines)
        return shown_lines.synced_copy(self.conversation.live_parts()).in_context()


@dataclass(frozen=True)
class ModelConnection:
    """A model, with a system prompt and tools that fit its context window.

    Both are fixed when the connection opens, so that every request starts with the same cacheable prefix.
    """

    model: "ModelClient"
    system_prompt: str
    toolset: Toolset
    window: ContextWindow
    tracker: ContextTracker
    search_terms: SearchTermsWriter

    @classmethod
    async def open(cls, session: Session, model_name: str) -> "ModelConnection":
        from agent.models.client import ModelClient  # Slow, and not needed without a model.

        model = await ModelClient.connect(model_name, session.settings)
        try:
            return await cls._prepare(session, model)
        except BaseException:  # Includes cancellation while an MCP server starts.
            await model.close()
            raise

    @classmethod
    async def _prepare(cls, session: Session, model: "ModelClient") -> "ModelConnection":
        if session.bill.limit is not None and model.info.price is None:
            label = model.endpoint.label
            raise UsageError(
                f"--max-cost needs a price, and that of {label} is unknown. Leave it out, or give the dollars "
                f"for a million tokens in and out, as in `mc config prices {label}=3/15`."
            )
        session.workspace.secrets.add_key(model.server.key)
        await session.refresh_secrets()
        size = usable_size(model.info.window, is_set_by_user=session.settings.context_window > 0)
        toolset, prompt_sections = await _load_skills_and_mcp(session, size)
        tool_specs = json.dumps(toolset.specs)
        tools_only = ContextWindow(size, prefix=tool_specs)
        system_prompt, warnings = await _build_system_prompt(session, tools_only, prompt_sections)
        window = ContextWindow(size, system_prompt + tool_specs, model.endpoint.provider.window_advice)
        search_terms = SearchTermsWriter(model, session.settings, session.workspace.secrets)
        return cls(model, system_prompt, toolset, window, session.new_tracker(window, warnings), search_terms)

    async def close(self) -> None:
        await self.search_terms.close()
        await self.model.close()

    @property
    def has_price(self) -> bool:
        return self.model.info.price is not None

    def for_subagent(self, session: Session, toolset: Toolset, role: str) -> "ModelConnection":
        """Return a connection to the same model with its own window, and `role` added to the system prompt."""
        system_prompt = f"{self.system_prompt}\n\n{session.mask(role)}"
        window = replace(self.window, prefix=system_prompt + json.dumps(toolset.specs))
        tracker = session.new_tracker(window)
        return ModelConnection(self.model, system_prompt, toolset, window, tracker, self.search_terms)


def take_setup_warnings(session: Session, model: "ModelClient") -> list[str]:
    """Return the warnings about the model, MCP servers, skills and hooks that the user has not seen yet."""
    warnings = [model.take_assumption_notice(), *session.mcp.take_warnings(), *session.skills.take_warnings()]
    return list(filter(None, warnings + session.hooks.take_warnings()))


async def _load_skills_and_mcp(session: Session, window_size: int) -> tuple[Toolset, list[str]]:
    """Return the tools for this window with those of skills and MCP servers, and their system prompt sections."""
    toolset = session.toolset.for_window(window_size)
    window = ContextWindow(window_size, prefix=json.dumps(toolset.specs))
    mcp_limit = min(window.byte_budget(_MCP_FRACTION), _MAX_MCP_BYTES)
    skills_limit = min(window.byte_budget(_SKILL_LIST_FRACTION), _MAX_SKILL_LIST_BYTES)
    servers = await session.mcp.extension(mcp_limit, session.settings.mcp_wait)
    skills = skills_extension(
        session.skills, skills_limit, session.mask, lambda: session.conversation.requests
    )
    source_names = ", ".join(added_sources(session.root))
    sources = prompts.ADDED_SOURCES.format(names=source_names) if source_names else ""
    toolset = toolset.with_tools([*skills.tools, *servers.tools], servers.find_unlisted)
    return toolset, [skills.text, servers.text, sources]


async def _build_system_prompt(
    session: Session, window: ContextWindow, prompt_sections: list[str]
) -> tuple[str, list[str]]:
    """Return the system prompt, and a warning for each instruction file that was shortened or left out."""
    warnings: list[str] = []
    found = global_instructions(session.root, warnings.append)
    masked = {name: session.mask(text) for name, text in found.items()}
    instructions = fit_all_instructions(session.root, masked, window.byte_budget(_INSTRUCTIONS_FRACTION))
    overview_fits = window.byte_budget(_OVERVIEW_FRACTION) >= MAX_OVERVIEW_BYTES
    system_prompt = prompts.system_prompt(
        session.root,
        session.read_only,
        {name: fitted.text for name, fitted in instructions.items()},
        prompt_sections,
        await _cached_overview(session) if overview_fits else "",
    )
    warnings += [fitted.warning for fitted in instructions.values() if fitted.warning]
    return session.mask(system_prompt), warnings


async def _cached_overview(session: Session) -> str:
    conversation = session.conversation
    if not conversation.overview:
        conversation.overview = await run_in_daemon_thread(
            repository_overview, session.workspace, session.folder
        )
        conversation.folder = session.folder
    return conversation.overview

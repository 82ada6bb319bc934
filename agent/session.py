"""The state that outlasts a turn. `Session` is independent of the model, and `ModelConnection` is specific to it."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from agent import prompts
from agent.checks.language_servers.pool import LanguageServerPool
from agent.context.instructions import Warn, fit_all_instructions, global_instructions
from agent.context.overview import MAX_OVERVIEW_BYTES, repository_overview
from agent.context.search_terms import SearchTermsWriter
from agent.context.tracker import ContextTracker
from agent.context.window import ContextWindow, usable_size
from agent.conversation.history import Conversation
from agent.conversation.storage import save_conversation
from agent.events import Emit
from agent.execution.jobs import Jobs
from agent.execution.sandbox.sandbox import NoSandboxError, Sandbox
from agent.hooks.config import Hooks
from agent.hooks.runner import HookRunner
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
from agent.tools.toolset import BUILTIN_TOOLS, Extension, Toolset
from agent.undo.recorder import UndoRecorder
from agent.workspace.files import ReadLog
from agent.workspace.workspace import Workspace
from indexer.common.errors import UsageError
from indexer.common.settings import Settings
from indexer.common.source_names import added_sources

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
    shown_warnings: set[str] = field(default_factory=set)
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

    def restricted(self, sandbox: Sandbox | None) -> Sandbox | None:
        """Limit a sandbox to the paths that this session may change."""
        restriction = self.write_restriction
        return restriction.restrict_sandbox(sandbox) if sandbox and restriction else sandbox

    def hook_runner(self, recorder: UndoRecorder, emit: Emit) -> HookRunner:
        return HookRunner(
            self.hooks,
            self.conversation,
            self.modes,
            recorder,
            self.workspace,
            self.jobs,
            emit,
            self.restricted,
        )

    def take_unseen(self, warnings: Iterable[str]) -> list[str]:
        """Return the warnings that the user has not seen yet, and mark them as seen."""
        unseen = [text for text in dict.fromkeys(warnings) if text and text not in self.shown_warnings]
        self.shown_warnings.update(unseen)
        return unseen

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
        toolset, sections = await _load_skills_and_mcp(session, size)
        tool_specs = json.dumps(toolset.specs)
        warnings: list[str] = []
        system_prompt = await _system_prompt(
            session, ContextWindow(size, tool_specs), sections, warnings.append
        )
        window = ContextWindow(size, system_prompt + tool_specs, model.endpoint.provider.window_advice)
        search_terms = SearchTermsWriter(model, session.settings, session.workspace.secrets)
        tracker = ContextTracker(
            session.conversation, session.workspace.files, session.reads, window, warnings
        )
        return cls(model, system_prompt, toolset, window, tracker, search_terms)

    async def close(self) -> None:
        await self.search_terms.close()
        await self.model.close()

    def for_subagent(self, session: Session, toolset: Toolset, role: str) -> "ModelConnection":
        """Return a connection to the same model with its own window, and `role` added to the system prompt."""
        system_prompt = f"{self.system_prompt}\n\n{session.mask(role)}"
        window = replace(self.window, prefix=system_prompt + json.dumps(toolset.specs))
        tracker = ContextTracker(session.conversation, session.workspace.files, session.reads, window, [])
        return ModelConnection(self.model, system_prompt, toolset, window, tracker, self.search_terms)


def take_setup_warnings(session: Session, model: "ModelClient") -> list[str]:
    """Return the warnings about the model, MCP servers, skills and hooks that the user has not seen yet."""
    warnings = [model.take_assumption_notice(), *session.mcp.problems(), *session.skills.take_warnings()]
    return session.take_unseen(warnings + session.hooks.parsed.problems)


async def _load_skills_and_mcp(session: Session, window_size: int) -> tuple[Toolset, list[str]]:
    """Return the tools for this window with those of skills and MCP servers, and their system prompt sections."""
    toolset = session.toolset.for_window(window_size)
    window = ContextWindow(window_size, prefix=json.dumps(toolset.specs))
    mcp_limit = min(window.byte_budget(_MCP_FRACTION), _MAX_MCP_BYTES)
    skills_limit = min(window.byte_budget(_SKILL_LIST_FRACTION), _MAX_SKILL_LIST_BYTES)
    await session.mcp.prepare_for_request(session.settings.mcp_wait)
    servers = Extension()
    if session.mcp.clients:
        from agent.mcp.discovery import fit_tools  # Imports the MCP SDK, which is slow.

        servers = fit_tools(session.mcp, mcp_limit, session.mask)
    skills = skills_extension(
        session.skills, skills_limit, session.mask, lambda: session.conversation.requests
    )
    source_names = ", ".join(added_sources(session.root))
    sources = prompts.ADDED_SOURCES.format(names=source_names) if source_names else ""
    toolset = toolset.with_tools([*skills.tools, *servers.tools], servers.find_unlisted)
    return toolset, [skills.text, servers.text, sources]


async def _system_prompt(session: Session, window: ContextWindow, sections: list[str], warn: Warn) -> str:
    """Assemble the system prompt. `warn` is told of each instruction file that is shortened or left out."""
    root, conversation = session.root, session.conversation
    found = {name: session.mask(text) for name, text in global_instructions(root, warn).items()}
    instructions = fit_all_instructions(root, found, window.byte_budget(_INSTRUCTIONS_FRACTION), warn)
    overview_fits = window.byte_budget(_OVERVIEW_FRACTION) >= MAX_OVERVIEW_BYTES
    if overview_fits and not conversation.overview:
        conversation.overview = await run_in_daemon_thread(
            repository_overview, session.workspace, session.folder
        )
        conversation.folder = session.folder
    overview = conversation.overview if overview_fits else ""
    return session.mask(prompts.system_prompt(root, session.read_only, instructions, sections, overview))

"""A session joined to one model."""

import json
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from agent.context.instructions import general_instructions, share_out
from agent.context.overview import LARGEST_ORIENTATION, orientation, whereabouts
from agent.context.retrieval import Briefing
from agent.context.tracker import ContextTracker
from agent.context.window import Window, working_size
from agent.conversation.inputs import UserPrompt
from agent.conversation.messages import NoticePart
from agent.events import Emit
from agent.index import AsyncIndex
from agent.prompts import ADDED_SOURCES, mode_notice, system_prompt
from agent.session import Session
from agent.sizes import byte_size
from agent.skills.loading import expand_skill_command, skills_extension
from agent.tasks import run_in_daemon_thread
from indexer.common.errors import UsageError
from indexer.common.source_names import added_sources

if TYPE_CHECKING:
    from agent.models.client import ModelClient

# Shares of the window's room.
_INSTRUCTIONS_SHARE = 0.2
_ORIENTATION_SHARE = 0.15  # A window in which it could take more goes without.
_MCP_SHARE = 0.15
_SKILL_LIST_SHARE = 0.08
_INVOKED_SKILL_SHARE = 0.5
# Bytes. However large the window, every request pays for these.
_LARGEST_MCP_OFFER = 32_000
_LARGEST_SKILL_LIST = 12_000


@dataclass(frozen=True)
class Connection:
    """The system prompt and the tools are fixed when this is made, so that every request starts the same."""

    session: Session
    model: "ModelClient"
    system_prompt: str
    window: Window
    tracker: ContextTracker

    @classmethod
    async def open(cls, session: Session, model_name: str) -> "Connection":
        from agent.models.client import ModelClient  # Slow to import, and not needed where no model is named.

        workspace = session.workspace
        model = await ModelClient.connect(model_name, session.settings)
        if session.bill.limit is not None and model.info.price is None:
            await model.close()
            label = model.endpoint.label
            raise UsageError(
                f"--max-cost needs a price, and that of {label} is unknown. Leave it out, or give the dollars "
                f"for a million tokens in and out, as in `mc config prices {label}=3/15`."
            )
        size = working_size(model.info.window, is_set_by_user=session.settings.context_window > 0)
        session = replace(session, toolset=session.toolset.for_window(size))
        workspace.secrets.add_key(model.server.key)
        try:
            await workspace.secrets.refresh()
            session, extensions = await _extended(session, size)
        except BaseException:  # The user may well stop a turn while it waits for a server.
            await model.close()
            raise
        tools = json.dumps(session.toolset.specs)
        bare = Window(size, preamble=tools)
        general = general_instructions(workspace.root)
        masked = {name: workspace.secrets.mask(text) for name, text in general.items()}
        instructions = share_out(workspace.root, masked, bare.share(_INSTRUCTIONS_SHARE))
        has_room = bare.share(_ORIENTATION_SHARE) >= LARGEST_ORIENTATION
        system = system_prompt(
            workspace.root,
            session.toolset.read_only,
            {name: fitted.text for name, fitted in instructions.items()},
            await _orientation(session) if has_room else "",
            extensions,
        )
        system = workspace.secrets.mask(system)
        window = Window(size, system + tools, model.endpoint.provider.window_advice)
        tracker = ContextTracker(session.conversation, workspace.files, session.reads, window)
        tracker.warnings += [fitted.warning for fitted in instructions.values() if fitted.warning]
        return cls(session, model, system, window, tracker)

    def for_helper(self, session: Session, role: str) -> "Connection":
        """Another session on the same model, with a window of its own and a last paragraph to its system prompt."""
        system = f"{self.system_prompt}\n\n{session.workspace.secrets.mask(role)}"
        window = replace(self.window, preamble=system + json.dumps(session.toolset.specs))
        tracker = ContextTracker(session.conversation, session.workspace.files, session.reads, window)
        return Connection(session, self.model, system, window, tracker)

    def used_tokens(self) -> int:
        return self.window.request_size(self.session.conversation.messages)

    def report_move(self) -> None:
        """Tell the model if the conversation goes on from another folder. Its orientation stays as it is."""
        session = self.session
        if session.folder != session.conversation.folder:
            session.conversation.folder = session.folder
            text = f"[mc] {whereabouts(session.folder, session.workspace.secrets.masker)}"
            session.conversation.last_input.add(NoticePart(text, stand_in=text))

    def report_mode(self) -> None:
        """Tell the model if the user has changed the mode. While it plans, each request reminds it."""
        session = self.session
        conversation = session.conversation
        mode = session.modes.current
        opens_turn = conversation.last_input.request is not None
        if session.toolset.read_only and mode != "plan":
            return
        text = mode_notice(conversation.mode, mode, session.is_described_as_sandboxed)
        if text and (opens_turn or conversation.mode != mode):
            conversation.mode = mode
            conversation.last_input.add(NoticePart(text, stand_in=text))

    def with_skill(self, prompt: UserPrompt) -> UserPrompt:
        """The prompt with the instructions of the skill whose `/name` it starts with, if there is one."""
        limit = max(self.window.share(_INVOKED_SKILL_SHARE) - byte_size(prompt.question), 0)
        mask = self.session.workspace.secrets.mask
        return replace(prompt, skill=expand_skill_command(self.session.skills, prompt.question, limit, mask))

    def briefing(self, prompt: UserPrompt, index: AsyncIndex, emit: Emit) -> Briefing:
        return Briefing(
            prompt=prompt,
            conversation=self.session.conversation,
            tracker=self.tracker,
            window=self.window,
            index=index,
            budget=self.session.settings.budget,
            mask=self.session.workspace.secrets.mask,
            emit=emit,
        )


async def _extended(session: Session, size: int) -> tuple[Session, list[str]]:
    """The session with the tools of its MCP servers and skills, and what the system prompt says of its extras."""
    bare = Window(size, preamble=json.dumps(session.toolset.specs))
    mask = session.workspace.secrets.mask
    servers = await session.mcp.extension(
        min(bare.share(_MCP_SHARE), _LARGEST_MCP_OFFER), session.settings.mcp_wait
    )
    skills = skills_extension(session.skills, min(bare.share(_SKILL_LIST_SHARE), _LARGEST_SKILL_LIST), mask)
    toolset = session.toolset.with_tools([*skills.tools, *servers.tools], servers.find_unlisted)
    added = ", ".join(added_sources(session.workspace.root))
    sources = ADDED_SOURCES.format(names=added) if added else ""
    return replace(session, toolset=toolset), [skills.text, servers.text, sources]


async def _orientation(session: Session) -> str:
    conversation = session.conversation
    if not conversation.orientation:
        conversation.orientation = await run_in_daemon_thread(
            lambda: orientation(session.workspace, session.folder)
        )
        conversation.folder = session.folder
    return conversation.orientation

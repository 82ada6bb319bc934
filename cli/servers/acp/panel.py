"""One conversation in an editor."""

import asyncio
from collections.abc import Sequence
from typing import Any

import acp
from acp import schema

from agent.agent import Agent
from agent.conversation.history import Conversation
from agent.events import Done, Emit, Event, Failure
from agent.integrations.mcp.definitions import ServerDefinition
from agent.permissions.modes import MODE_DESCRIPTIONS
from agent.permissions.policy import Policy
from agent.session import Session
from agent.tasks import run_in_daemon_thread, wait_unless_cancelled
from cli.servers.acp.commands import offered_commands, run_prompt
from cli.servers.acp.editor import Editor
from cli.servers.acp.prompt import read_prompt
from cli.servers.acp.replay import replay
from cli.servers.acp.updates import EventTranslator, thought, usage_update
from indexer.api import IndexClient
from indexer.common.errors import McError
from indexer.common.settings import Settings


class Panel:
    def __init__(self, editor: Editor, agent: Agent, warnings: list[str]) -> None:
        self._editor = editor
        self._agent = agent
        self._warnings = warnings  # Held back until the first turn, when the editor knows the session.
        self._translator = EventTranslator(agent.session.workspace.root)
        self._busy = asyncio.Lock()
        self._cancellations = 0
        self._turn: asyncio.Task[None] | None = None

    @classmethod
    async def open(
        cls,
        client: acp.Client,
        conversation: Conversation,
        settings: Settings,
        mcp_servers: Sequence[Any],
        folder: str,
        auto: bool,
        reads_buffers: bool,
    ) -> "Panel":
        await run_in_daemon_thread(IndexClient(conversation.root).start)
        servers = []
        warnings = []
        for given in mcp_servers:
            if server := _definition_of(given):
                servers.append(server)
            else:
                warnings.append(f"The MCP server `{given.name}` is left out: mc connects over stdio or HTTP.")
        editor = Editor(client, conversation.id, conversation.root)
        policy = Policy(editor.ask_user, allowed_commands=settings.allow_commands)
        session = Session.open(
            conversation,
            settings,
            policy,
            editor_servers=servers,
            folder=folder,
            auto=auto,
            command_folder=folder,
        )
        if reads_buffers:
            session.workspace.files.buffers.read = editor.read_buffer
        return cls(editor, Agent(session), [*warnings, *session.warnings])

    async def answer(self, blocks: list[Any]) -> schema.PromptResponse:
        """Run a turn. A failure in it is raised, which is how the protocol reports one."""
        endings: list[Failure | Done] = []

        def emit(event: Event) -> None:
            if isinstance(event, Failure | Done):
                endings.append(event)
            for update in self._translator.updates_for(event):
                self._editor.post(update)

        cancellations = self._cancellations
        async with self._busy:
            if self._cancellations != cancellations:  # While it waited for the turn before it.
                return schema.PromptResponse(stop_reason="cancelled")
            turn = self._turn = asyncio.create_task(self._run_turn(blocks, emit))
            try:
                await wait_unless_cancelled(turn)
            finally:
                if self._agent.connection:
                    self._editor.post(usage_update(self._agent.connection))
                await self._editor.flush()
        return schema.PromptResponse(stop_reason="cancelled" if turn.cancelled() else _stop_reason(endings))

    async def replay(self) -> None:
        for update in replay(self._agent.session, self._translator):
            self._editor.post(update)
        await self._editor.flush()

    def offer_commands(self) -> None:
        self._editor.post(offered_commands(self._agent))

    def mode_state(self) -> schema.SessionModeState:
        modes = self._agent.session.modes
        offered = [
            schema.SessionMode(id=mode, name=mode.title(), description=MODE_DESCRIPTIONS[mode])
            for mode in modes.offered
        ]
        return schema.SessionModeState(current_mode_id=modes.current, available_modes=offered)

    def set_mode(self, name: str) -> None:
        modes = self._agent.session.modes
        modes.switch(modes.parse(name))

    @property
    def is_new(self) -> bool:
        return not self._agent.session.conversation.messages

    def cancel(self) -> None:
        self._cancellations += 1
        if self._turn:
            self._turn.cancel()

    async def close(self) -> None:
        self.cancel()
        async with self._busy:
            await self._agent.aclose()

    async def _run_turn(self, blocks: list[Any], emit: Emit) -> None:
        while self._warnings:
            self._editor.post(thought(self._warnings.pop(0)))
        workspace = self._agent.session.workspace
        await workspace.secrets.refresh()  # The editor's text is compared with the masked text on disk.
        await run_prompt(self._agent, read_prompt(blocks, workspace.files), emit)


def _stop_reason(endings: list[Failure | Done]) -> schema.StopReason:
    match endings:
        case [Failure(ending="length"), *_]:
            return "max_tokens"
        case [Failure(ending="refused"), *_]:
            return "refusal"
        case [Failure(message), *_]:
            raise McError(message)
        case [Done("max_steps")]:
            return "max_turn_requests"
    return "end_turn"


def _definition_of(given: object) -> ServerDefinition | None:
    match given:
        case schema.McpServerStdio():
            env = {variable.name: variable.value for variable in given.env}
            return ServerDefinition(given.name, command=given.command, args=tuple(given.args), env=env)
        case schema.McpServerHttp() | schema.McpServerSse():
            headers = {header.name: header.value for header in given.headers}
            is_sse = isinstance(given, schema.McpServerSse)
            return ServerDefinition(given.name, "sse" if is_sse else "http", url=given.url, headers=headers)
    return None

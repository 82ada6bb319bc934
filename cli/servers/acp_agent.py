"""The agent as an editor's chat panel, over the Agent Client Protocol."""

import asyncio
from collections.abc import Coroutine, Iterator, Sequence
from concurrent.futures import wait
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema

from agent.conversation.storage import Conversation, find_conversation, load_conversation
from agent.events import Done, Failure, Retrieved
from agent.loop import run_turn
from agent.permissions.policy import Approvals, Decision, Proposal
from agent.session import Session
from agent.tools.base import Tool
from cli.servers.acp_prompt import read_prompt
from cli.servers.acp_updates import Updates, said
from indexer import __version__, api
from indexer.api import IndexClient
from indexer.base.errors import McError, UsageError
from indexer.base.passages import render_context
from indexer.base.roots import find_root
from indexer.base.settings import Settings, load_settings

_STOP_REASONS: dict[str, Any] = {"cancelled": "cancelled", "max_steps": "max_turn_requests"}


async def serve(model: str | None) -> None:
    agent = _EditorAgent(model)
    try:
        await acp.run_agent(cast(acp.Agent, agent))  # The optional methods are left out.
    finally:
        await asyncio.gather(*(panel.close() for panel in agent.panels.values()))


class _EditorAgent:
    def __init__(self, model: str | None) -> None:
        self._model = model
        self.panels: dict[str, _Panel] = {}

    def on_connect(self, conn: acp.Client) -> None:
        self._editor = conn

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        prompts = schema.PromptCapabilities(embedded_context=True)
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=schema.AgentCapabilities(load_session=True, prompt_capabilities=prompts),
            agent_info=schema.Implementation(name="mini-cursor", title="mc", version=__version__),
        )

    async def new_session(self, cwd: str, mcp_servers: Any = None, **_: Any) -> schema.NewSessionResponse:
        with _as_request_errors():
            conversation = Conversation(find_root(Path(cwd)))
            await self._open(conversation, mcp_servers or ())
        return schema.NewSessionResponse(session_id=conversation.id)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Any = None, **_: Any
    ) -> schema.LoadSessionResponse:
        if earlier := self.panels.pop(session_id, None):
            await earlier.close()
        with _as_request_errors():
            conversation = load_conversation(find_conversation(find_root(Path(cwd)), session_id))
            await (await self._open(conversation, mcp_servers or ())).replay()
        return schema.LoadSessionResponse()

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        with _as_request_errors():
            if session_id not in self.panels:
                raise UsageError(f"There is no open conversation `{session_id}`. Start or load one.")
            done = await self.panels[session_id].answer(prompt)
        return schema.PromptResponse(stop_reason=_STOP_REASONS.get(done.stop_reason, "end_turn"))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session_id in self.panels:
            self.panels[session_id].cancel()

    async def _open(self, conversation: Conversation, servers: Sequence[Any]) -> "_Panel":
        panel = _Panel(self._editor, conversation)
        await panel.open(load_settings(model=self._model), servers)
        self.panels[conversation.id] = panel
        return panel


class _Panel:
    """One conversation. Its turns run on a thread, and reach the editor through the event loop."""

    def __init__(self, editor: acp.Client, conversation: Conversation) -> None:
        self._editor, self._conversation, self._updates = editor, conversation, Updates(conversation.root)
        self._loop, self._busy = asyncio.get_running_loop(), asyncio.Lock()
        self._servers: list[Any] = []
        self._notices: list[str] = []

    async def open(self, settings: Settings, servers: Sequence[Any]) -> None:
        index = IndexClient(self._conversation.root)
        await asyncio.to_thread(index.start)
        approvals = Approvals(
            self._approve, allowed_commands=settings.allow_commands, witness=self._updates.note_proposal
        )
        self._session = Session(
            self._conversation, index, settings, approvals, more_tools=await self._connect(servers)
        )

    async def answer(self, blocks: list[Any]) -> Done:
        async with self._busy:
            self._session.cancel.clear()
            return await asyncio.to_thread(self._run, blocks)

    async def replay(self) -> None:
        for message in self._conversation.transcript():
            if message.origin == "user":
                await self._send(schema.UserMessageChunk(content=schema.TextContentBlock(text=message.text)))
            elif message.role == "assistant" and message.text:
                await self._send(said(f"{message.text}\n\n"))

    def cancel(self) -> None:
        self._session.cancel.set()

    async def close(self) -> None:
        self.cancel()
        async with self._busy:
            await asyncio.to_thread(self._session.close)
        await asyncio.gather(*(server.close() for server in self._servers))

    async def _connect(self, servers: Sequence[Any]) -> list[Tool]:
        tools = []
        for given in servers:
            from mcp import StdioServerParameters  # Slow to import, and most editors pass no server.

            from agent.integrations.mcp_client import ExternalServer

            if not isinstance(given, schema.McpServerStdio):
                self._notices.append(
                    f"The MCP server `{given.name}` is left out: mc connects over stdio only."
                )
                continue
            env = {variable.name: variable.value for variable in given.env}
            parameters = StdioServerParameters(
                command=given.command, args=given.args, env=env, cwd=self._conversation.root
            )
            self._servers.append(ExternalServer(given.name, parameters))
        for server in self._servers:
            try:
                tools += await server.tools()
            except McError as error:
                self._notices.append(str(error))
        return tools

    def _run(self, blocks: list[Any]) -> Done:
        session, failure = self._session, None
        session.files.find_secrets()
        session.index.listener = lambda update: (
            self._notices.append(update.message) if isinstance(update, api.Notice) else None
        )
        with closing(run_turn(session, *read_prompt(blocks, session.files))) as turn:
            for event in turn:
                for notice in dict.fromkeys(self._notices):
                    self._post(schema.AgentThoughtChunk(content=schema.TextContentBlock(text=f"{notice}\n")))
                self._notices.clear()
                if update := self._updates.of(event):
                    self._post(update)
                if isinstance(event, Retrieved) and session.model is None:
                    self._post(said(render_context(event.context) + "\n"))
                failure = event if isinstance(event, Failure) else failure
        if failure:
            raise McError(failure.message)
        return cast(Done, event)

    def _approve(self, proposal: Proposal) -> Decision:
        request = self._editor.request_permission(
            session_id=self._conversation.id, **self._updates.permission(proposal)
        )
        future = asyncio.run_coroutine_threadsafe(request, self._loop)
        while not wait([future], 0.1).done:
            self._session.cancel.check()
        outcome = future.result().outcome
        if not isinstance(outcome, schema.AllowedOutcome):
            raise KeyboardInterrupt  # The editor cancelled the turn.
        return Decision(outcome.option_id in ("yes", "always"), always=outcome.option_id == "always")

    def _send(self, update: Any) -> Coroutine[Any, Any, None]:
        return self._editor.session_update(session_id=self._conversation.id, update=update)

    def _post(self, update: Any) -> None:
        asyncio.run_coroutine_threadsafe(self._send(update), self._loop).result()


@contextmanager
def _as_request_errors() -> Iterator[None]:
    try:
        yield
    except McError as error:
        raise acp.RequestError(-32602 if isinstance(error, UsageError) else -32603, str(error)) from None

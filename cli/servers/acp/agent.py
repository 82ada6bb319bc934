"""The agent as an editor's chat panel, over the Agent Client Protocol."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema

from agent.conversation.history import Conversation
from agent.conversation.storage import find_conversation, load_conversation
from cli.servers.acp.panel import Panel
from indexer import __version__
from indexer.common.errors import McError, UsageError, describe_error
from indexer.common.paths import relative_folder
from indexer.common.roots import find_root
from indexer.common.settings import load_settings

_AFTER_THE_RESPONSE = 0.05  # Seconds. An editor drops updates for a session whose id it has yet to get.
_INVALID_PARAMS = -32602
_INTERNAL_ERROR = -32603


async def serve(model: str | None, auto: bool) -> None:
    agent = _EditorAgent(model, auto)
    try:
        await acp.run_agent(cast(acp.Agent, agent))  # The optional methods are left out.
    finally:
        await asyncio.gather(*(panel.close() for panel in agent.panels.values()))


class _EditorAgent:
    """The protocol's methods, which the SDK calls by name."""

    def __init__(self, model: str | None, auto: bool) -> None:
        self._model = model
        self._auto = auto
        self._reads_buffers = False
        self.panels: dict[str, Panel] = {}

    def on_connect(self, conn: acp.Client) -> None:
        self._editor = conn

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        files = client_capabilities and client_capabilities.fs
        self._reads_buffers = bool(files and files.read_text_file)
        prompts = schema.PromptCapabilities(embedded_context=True, image=True)
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=prompts,
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
            ),
            agent_info=schema.Implementation(name="mini-cursor", title="mc", version=__version__),
        )

    async def new_session(self, cwd: str, mcp_servers: Any = None, **_: Any) -> schema.NewSessionResponse:
        with _as_request_errors():
            conversation = Conversation(_root_of(cwd))
            panel = await self._open(conversation, cwd, mcp_servers or ())
        return schema.NewSessionResponse(session_id=conversation.id, modes=panel.mode_state())

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Any = None, **_: Any
    ) -> schema.LoadSessionResponse:
        with _as_request_errors():
            panel = self.panels.get(session_id)
            if panel is None or not panel.is_new:  # One in which nothing was said is not saved.
                file = find_conversation(_root_of(cwd), session_id)
                if earlier := self.panels.pop(file.stem, None):
                    await earlier.close()
                panel = await self._open(load_conversation(file), cwd, mcp_servers or ())
            await panel.replay()
        return schema.LoadSessionResponse(modes=panel.mode_state())

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        with _as_request_errors():
            return await self._panel(session_id).answer(prompt)

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        with _as_request_errors():
            self._panel(session_id).set_mode(mode_id)
        return schema.SetSessionModeResponse()

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session_id in self.panels:
            self.panels[session_id].cancel()

    def _panel(self, session_id: str) -> Panel:
        if session_id not in self.panels:
            raise UsageError(f"There is no open conversation `{session_id}`. Start or load one.")
        return self.panels[session_id]

    async def _open(self, conversation: Conversation, cwd: str, servers: Sequence[Any]) -> Panel:
        folder = relative_folder(conversation.root, Path(cwd))
        settings = load_settings(conversation.root, model=self._model)
        panel = await Panel.open(
            self._editor, conversation, settings, servers, folder, self._auto, self._reads_buffers
        )
        self.panels[conversation.id] = panel
        asyncio.get_running_loop().call_later(_AFTER_THE_RESPONSE, panel.offer_commands)
        return panel


def _root_of(cwd: str) -> Path:
    if not (Path(cwd).is_absolute() and Path(cwd).is_dir()):
        raise UsageError(f"cwd must be the absolute path of a folder, and {cwd} is not.")
    return find_root(Path(cwd))


@contextmanager
def _as_request_errors() -> Iterator[None]:
    try:
        yield
    except (McError, OSError) as error:
        code = _INVALID_PARAMS if isinstance(error, UsageError) else _INTERNAL_ERROR
        raise acp.RequestError(code, describe_error(error)) from None

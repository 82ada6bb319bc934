"""The Agent Client Protocol's methods, each of which goes to one session."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema

from agent.conversation.history import Conversation
from agent.conversation.storage import find_conversation, load_conversation, recent_conversations
from agent.tasks import run_in_daemon_thread
from cli.servers.acp.editor import EditorClient
from cli.servers.acp.providers import list_models, list_providers
from cli.servers.acp.session import AcpSession
from indexer import __version__
from indexer.client import IndexClient
from indexer.common.errors import McError, UsageError, describe_error
from indexer.common.paths import relative_folder
from indexer.common.roots import find_root
from indexer.common.settings import load_settings, write_setting

_ANNOUNCE_DELAY = 0.05  # Seconds. An editor drops updates for a session whose id it has not received.
_MAX_WARM_SESSIONS = 3  # Many editors never close a session, so older ones give up their processes.
_INVALID_PARAMS = -32602
_INTERNAL_ERROR = -32603


async def serve(model: str | None, auto: bool) -> None:
    server = _AcpServer(model, auto)
    try:
        await acp.run_agent(cast(acp.Agent, server))  # The optional methods are left out.
    finally:
        await asyncio.gather(*(session.close() for session in server.sessions.values()))


class _AcpServer:
    """The SDK calls these methods by name."""

    def __init__(self, model: str | None, auto: bool) -> None:
        self._model = model
        self._auto = auto
        self._capabilities = schema.ClientCapabilities()
        self.sessions: dict[str, AcpSession] = {}  # The most recently used is last.

    def on_connect(self, conn: acp.Client) -> None:
        self._client = conn

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._capabilities = client_capabilities or self._capabilities
        prompts = schema.PromptCapabilities(embedded_context=True, image=True)
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=prompts,
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    close=schema.SessionCloseCapabilities(), list=schema.SessionListCapabilities()
                ),
            ),
            agent_info=schema.Implementation(name="mini-cursor", title="mc", version=__version__),
        )

    async def new_session(self, cwd: str, mcp_servers: Any = None, **_: Any) -> schema.NewSessionResponse:
        with _as_request_errors():
            conversation = Conversation(_find_root(cwd))
            session = await self._open(conversation, cwd, mcp_servers or ())
        return schema.NewSessionResponse(session_id=conversation.id, **session.describe())

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Any = None, **_: Any
    ) -> schema.LoadSessionResponse:
        with _as_request_errors():
            session = self.sessions.get(session_id)
            # An empty conversation is not saved, so its session stays open.
            if session is None or not session.is_empty:
                file = find_conversation(_find_root(cwd), session_id)
                await self.close_session(file.stem)
                session = await self._open(load_conversation(file), cwd, mcp_servers or ())
            await session.replay()
        return schema.LoadSessionResponse(**session.describe())

    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        cwd = cwd or str(Path.cwd())
        with _as_request_errors():
            conversations = await run_in_daemon_thread(recent_conversations, _find_root(cwd))
        sessions = [
            schema.SessionInfo(
                session_id=saved.id,
                cwd=cwd,
                title=saved.title,
                updated_at=datetime.fromtimestamp(saved.updated, UTC).isoformat(),
            )
            for saved in conversations
        ]
        return schema.ListSessionsResponse(sessions=sessions)

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        if session := self.sessions.pop(session_id, None):
            await session.close()
        return schema.CloseSessionResponse()

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        with _as_request_errors():
            session = self._session(session_id)
            self.sessions[session_id] = self.sessions.pop(session_id)
            try:
                return await session.handle_prompt(prompt)
            finally:
                warm = [other for other in self.sessions.values() if other.is_warm]
                await asyncio.gather(*(other.stop_idle_servers() for other in warm[:-_MAX_WARM_SESSIONS]))

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        with _as_request_errors():
            await self._session(session_id).set_option("mode", mode_id)
        return schema.SetSessionModeResponse()

    async def set_config_option(
        self, session_id: str, config_id: str, value: object, save: bool = False, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        with _as_request_errors():
            session = self._session(session_id)
            await session.set_option(config_id, str(value))
            if save and config_id == "model":  # From `_meta`.
                write_setting("model", [str(value)])
        return schema.SetSessionConfigOptionResponse(config_options=session.config_options())

    async def ext_method(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        with _as_request_errors():
            match method, params:
                case "mc/steer", {"sessionId": str(session_id), "text": str(text)} if text.strip():
                    self._session(session_id).steer(text)
                    return {}
                case "mc/providers", {"cwd": str(cwd)}:
                    return await run_in_daemon_thread(list_providers, load_settings(_find_root(cwd)))
                case "mc/models", {"cwd": str(cwd), "prefix": str(prefix), "key": str(key)}:
                    return await list_models(load_settings(_find_root(cwd)), prefix, key)
        raise acp.RequestError.method_not_found(f"_{method}")

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session_id in self.sessions:
            self.sessions[session_id].cancel()

    def _session(self, session_id: str) -> AcpSession:
        if session_id not in self.sessions:
            raise UsageError(f"There is no open conversation `{session_id}`. Start or load one.")
        return self.sessions[session_id]

    async def _open(self, conversation: Conversation, cwd: str, servers: Sequence[Any]) -> AcpSession:
        folder = relative_folder(conversation.root, Path(cwd))
        settings = load_settings(conversation.root, model=self._model)
        editor = EditorClient(self._client, self._capabilities, conversation.id, conversation.root)
        await run_in_daemon_thread(IndexClient(conversation.root).start)
        session = AcpSession(editor, conversation, settings, servers, folder, self._auto)
        self.sessions[conversation.id] = session
        asyncio.get_running_loop().call_later(_ANNOUNCE_DELAY, session.announce_commands)
        return session


def _find_root(cwd: str) -> Path:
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

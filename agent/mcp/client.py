"""The client for one MCP server. If the connection is lost, the next call makes a new one."""

import asyncio
import logging
from pathlib import Path
from typing import Any, Literal

import mcp
from mcp import types
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError

from agent.errors import ToolError
from agent.mcp.config import McpServerConfig
from agent.mcp.oauth import SignIn
from agent.mcp.transports import HttpTransport, StdioTransport
from agent.workspace.secrets import Secrets
from indexer import __version__
from indexer.common.errors import McError, describe_error, first_line

_START_TIMEOUT = 180  # Seconds. A first start may have to download the server.
_CLOSE_TIMEOUT = 3  # Seconds.
_MAX_TOOL_PAGES = 1000

for _logger in map(logging.getLogger, ("mcp", "client")):  # The SDK would print tracebacks to the terminal.
    _logger.addHandler(logging.NullHandler())


class _McpConnection:
    """One connection. It runs in its own task, because the SDK must be opened and closed by the same task."""

    def __init__(self, server: McpServerConfig, root: Path, sign_in: SignIn) -> None:
        self._server = server
        self._sign_in = sign_in
        self._root = root
        self.session: mcp.Client | None = None
        self.tools: list[types.Tool] = []
        self.instructions = ""
        self.start_error = ""
        self.start_finished = asyncio.Event()  # Set on success and on failure.
        self.closed = asyncio.Event()
        is_local = server.transport == "stdio"
        self.transport = (
            StdioTransport(server, root, self.closed.set) if is_local else HttpTransport(server, sign_in)
        )
        self._task = asyncio.create_task(self._run())

    async def close(self) -> None:
        self.closed.set()
        if self.start_finished.is_set():
            await asyncio.wait([self._task], timeout=_CLOSE_TIMEOUT)
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _run(self) -> None:
        try:
            try:
                # Try the older handshake first: many servers crash on the newer protocol's probe, or ignore it.
                await self._connect_until_closed("legacy")
            except Exception as error:
                if self.session or not _is_error_response(_first_leaf(error)):
                    raise
                self.closed.clear()
                await self._connect_until_closed("auto")
        except Exception as error:
            if isinstance(cause := _first_leaf(error), OAuthError) and self.session is None:
                self.start_error = self._sign_in.explain(cause)
            elif self.session is None:
                self.start_error = self.transport.failure_hint() or _describe_start_error(cause)
                if self._server.is_outside_root:
                    self.start_error += " It starts outside the repository until you run `mc trust`."
        finally:
            self.closed.set()
            self.start_finished.set()

    async def _connect_until_closed(self, mode: str) -> None:
        client_info = types.Implementation(name="mini-cursor", version=__version__)
        async with (
            asyncio.timeout(_START_TIMEOUT) as deadline,
            # A result that does not match its schema is still useful to a model.
            mcp.Client(
                self.transport.open(),
                mode=mode,
                client_info=client_info,
                validate_tool_results=False,
                list_roots_callback=self._list_roots if self._server.is_outside_root else None,
            ) as session,
        ):
            self.tools = [tool for tool in await _list_tools(session) if self._server.allows(tool.name)]
            self.instructions = session.instructions or ""
            self.session = session
            deadline.reschedule(None)
            self.start_finished.set()
            await self.closed.wait()

    async def _list_roots(self, context: object) -> types.ListRootsResult:
        return types.ListRootsResult.model_validate({"roots": [{"uri": self._root.as_uri()}]})


class McpClient:
    """Connects as soon as it is created. The model gets the tools and instructions of the first connection."""

    def __init__(self, server: McpServerConfig, root: Path, secrets: Secrets) -> None:
        self.name = server.name
        self._label = f"The MCP server `{server.name}`"
        self.sign_in = SignIn(server, secrets)
        self.server = server
        self._root = root
        self.first = _McpConnection(server, root, self.sign_in)
        self._connections = [self.first]

    @property
    def is_starting(self) -> bool:
        return not self.first.start_finished.is_set()

    @property
    def state(self) -> Literal["ready", "starting", "needs_sign_in", "failed"]:
        if self.is_starting:
            return "starting"
        return "needs_sign_in" if self.sign_in.is_needed else "failed" if self.first.start_error else "ready"

    async def call_tool(self, tool: str, arguments: dict[str, Any], timeout: float) -> types.CallToolResult:
        try:
            try:
                return await self._call_once(tool, arguments, timeout)
            except SessionNotFoundError:  # The server restarted and did not run the call, so a retry is safe.
                self._connections[-1].closed.set()
                return await self._call_once(tool, arguments, timeout)
        except (RequestTimeoutError, TimeoutError):
            raise ToolError(
                f"{self._label} gave no answer in {timeout} seconds. The call may have run."
            ) from None
        except ConnectionClosedError:
            connection = self._connections[-1]
            connection.closed.set()
            raise ToolError(
                f"{self._label} disconnected, perhaps after running the call. The next call connects again. "
                f"{connection.transport.failure_hint()}"
            ) from None
        except OAuthError as error:
            raise ToolError(f"{self._label} refused the call. {self.sign_in.explain(error)}") from None
        except MCPError as error:
            raise ToolError(f"{self._label} refused the call: {error}") from None

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self._connections))
        del self._connections[:-1]

    async def _call_once(self, tool: str, arguments: dict[str, Any], timeout: float) -> types.CallToolResult:
        if self._connections[-1].closed.is_set():
            self._connections.append(_McpConnection(self.server, self._root, self.sign_in))
        connection = self._connections[-1]
        await asyncio.wait_for(connection.start_finished.wait(), timeout)
        if connection.session is None:
            raise ToolError(f"{self._label} has stopped, and did not start again. {connection.start_error}")
        if connection.closed.is_set():
            raise ToolError(
                f"{self._label} stops as soon as it starts. {connection.transport.failure_hint()}"
            )
        return await connection.session.call_tool(tool, arguments, read_timeout_seconds=timeout)


async def _list_tools(session: mcp.Client) -> list[types.Tool]:
    tools: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(_MAX_TOOL_PAGES):
        try:
            page = await session.list_tools(cursor=cursor)
        except MCPError as error:
            if error.code == types.METHOD_NOT_FOUND:  # The server has only prompts or resources.
                break
            raise
        tools |= {tool.name: tool for tool in page.tools}
        if not page.next_cursor or page.next_cursor == cursor:
            break
        cursor = page.next_cursor
    return list(tools.values())


def _first_leaf(error: BaseException) -> BaseException:
    """Unwrap nested exception groups."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _is_error_response(error: BaseException) -> bool:
    return isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError)


def _describe_start_error(error: BaseException) -> str:
    match error:
        case TimeoutError():
            return f"It gave no answer in {_START_TIMEOUT} seconds."
        case McError() | OSError():
            return describe_error(error)
        case ConnectionClosedError(__cause__=None):
            return "It exited with no message. Run its command to see why."
        case ConnectionClosedError(__cause__=BaseException() as cause):
            return f"It cannot be reached: {first_line(cause)}. Check its `url`."
    return f"{first_line(error)}."

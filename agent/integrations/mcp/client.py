"""The connection to one server. If it is lost, the next call makes a new one."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mcp
from mcp import types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError

from agent.errors import ToolError
from agent.integrations.mcp.definitions import ServerDefinition
from agent.integrations.mcp.http import HttpLink
from agent.integrations.mcp.stdio import StdioLink
from indexer import __version__
from indexer.common.errors import McError, describe_error, first_line

_LONGEST_START = 180  # Seconds. A first start may have to download the server.
_CLOSING_SECONDS = 3
_MOST_PAGES = 1000

for _logger in map(logging.getLogger, ("mcp", "client")):  # The SDK would print tracebacks to the terminal.
    _logger.addHandler(logging.NullHandler())


class _Run:
    """One life of a server. The SDK's client must be opened and closed by one task, which this has."""

    def __init__(self, server: ServerDefinition, root: Path) -> None:
        self.client: mcp.Client | None = None
        self.tools: list[types.Tool] = []
        self.instructions = ""
        self.failure = ""  # Why it did not start.
        self.settled = asyncio.Event()  # It has started, or failed to.
        self.ended = asyncio.Event()
        self.link: StdioLink | HttpLink = (
            StdioLink(server, root, self.ended.set) if server.transport == "stdio" else HttpLink(server)
        )
        self._task = asyncio.create_task(self._live())

    async def close(self) -> None:
        self.ended.set()
        if self.settled.is_set():
            await asyncio.wait([self._task], timeout=_CLOSING_SECONDS)
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _live(self) -> None:
        try:
            try:
                # The handshake comes first: many servers die of the newer protocol's probe, or ignore it.
                await self._connect("legacy")
            except Exception as error:
                if self.client or not _is_refusal(_cause_of(error)):
                    raise
                self.ended.clear()
                await self._connect("auto")
        except Exception as error:
            if self.client is None:
                self.failure = self.link.clue() or _describe(_cause_of(error))
        finally:
            self.ended.set()
            self.settled.set()

    async def _connect(self, mode: str) -> None:
        identity = types.Implementation(name="mini-cursor", version=__version__)
        async with (
            asyncio.timeout(_LONGEST_START) as deadline,
            # A result that strays from its schema is still of use to a model.
            mcp.Client(
                self.link.open(), mode=mode, client_info=identity, validate_tool_results=False
            ) as client,
        ):
            self.tools = await _list_tools(client)
            self.instructions = client.instructions or ""
            self.client = client
            deadline.reschedule(None)
            self.settled.set()
            await self.ended.wait()


class McpClient:
    """A server that starts at once, and runs until it is closed."""

    def __init__(self, server: ServerDefinition, root: Path) -> None:
        self.name = server.name
        self._start: Callable[[], _Run] = lambda: _Run(server, root)
        self._runs = [self._start()]

    @property
    def is_starting(self) -> bool:
        return not self._runs[0].settled.is_set()

    @property
    def failure(self) -> str:
        """Why its first start failed, if it did."""
        return self._runs[0].failure

    @property
    def tools(self) -> list[types.Tool]:
        """The tools that it had at its first start."""
        return self._runs[0].tools

    @property
    def instructions(self) -> str:
        return self._runs[0].instructions

    async def wait_for_start(self) -> None:
        await self._runs[0].settled.wait()

    async def call(self, tool: str, arguments: dict[str, Any], seconds: float) -> types.CallToolResult:
        server = f"The MCP server `{self.name}`"
        try:
            try:
                return await self._call(tool, arguments, seconds)
            except SessionNotFoundError:  # It was restarted and has not run the call, so that can go again.
                self._runs[-1].ended.set()
                return await self._call(tool, arguments, seconds)
        except (RequestTimeoutError, TimeoutError):
            raise ToolError(f"{server} gave no answer in {seconds} seconds. The call may have run.") from None
        except ConnectionClosedError:
            self._runs[-1].ended.set()
            clue = self._runs[-1].link.clue()
            raise ToolError(
                f"{server} went away, perhaps after running the call. The next call connects again. {clue}"
            ) from None
        except MCPError as error:
            raise ToolError(f"{server} refused the call: {error}") from None

    async def close(self) -> None:
        await asyncio.gather(*(run.close() for run in self._runs))

    async def _call(self, tool: str, arguments: dict[str, Any], seconds: float) -> types.CallToolResult:
        if self._runs[-1].ended.is_set():
            self._runs.append(self._start())
        run = self._runs[-1]
        await asyncio.wait_for(run.settled.wait(), seconds)
        if run.client is None:
            raise ToolError(
                f"The MCP server `{self.name}` has stopped, and did not start again. {run.failure}"
            )
        if run.ended.is_set():
            raise ToolError(f"The MCP server `{self.name}` stops as soon as it starts. {run.link.clue()}")
        return await run.client.call_tool(tool, arguments, read_timeout_seconds=seconds)


async def _list_tools(client: mcp.Client) -> list[types.Tool]:
    tools: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(_MOST_PAGES):
        try:
            page = await client.list_tools(cursor=cursor)
        except MCPError as error:
            if error.code == types.METHOD_NOT_FOUND:  # It has only prompts or resources.
                break
            raise
        tools |= {tool.name: tool for tool in page.tools}
        if not page.next_cursor or page.next_cursor == cursor:
            break
        cursor = page.next_cursor
    return list(tools.values())


def _cause_of(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _is_refusal(error: BaseException) -> bool:
    return isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError)


def _describe(error: BaseException) -> str:
    match error:
        case TimeoutError():
            return f"It gave no answer in {_LONGEST_START} seconds."
        case McError() | OSError():
            return describe_error(error)
        case ConnectionClosedError(__cause__=None):
            return "It ended without a word. Run its command to see why."
        case ConnectionClosedError(__cause__=BaseException() as cause):
            return f"It cannot be reached: {first_line(cause)}. Check its `url`."
    return f"{first_line(error)}."

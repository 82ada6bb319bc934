"""Another program's MCP server, as tools. They ask first, as commands do."""

import asyncio
import json
import re
from concurrent.futures import wait
from functools import partial
from typing import Any

import mcp
from mcp.types import TextContent

from agent.permissions.policy import Proposal
from agent.tools.base import Bench, Result, Tool
from agent.workspace.files import ToolError
from indexer.base.errors import McError
from indexer.base.secrets import MASK

_START_SECONDS = 30


class ExternalServer:
    """It lives on an event loop, while its tools are called from the turn's thread."""

    def __init__(self, name: str, parameters: mcp.StdioServerParameters) -> None:
        self._name, self._parameters = name, parameters
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        self._tools: asyncio.Future[list[Tool]] = self._loop.create_future()
        self._task = asyncio.create_task(self._hold())

    async def tools(self) -> list[Tool]:
        either: list[asyncio.Future[Any]] = [self._tools, self._task]
        await asyncio.wait(either, timeout=_START_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if not self._tools.done():
            self._task.cancel()
            raise McError(f"The MCP server `{self._name}` did not start, so its tools are left out.")
        return self._tools.result()

    async def close(self) -> None:
        self._closing.set()
        await asyncio.gather(self._task, return_exceptions=True)

    async def _hold(self) -> None:
        """The SDK's client must be opened and closed by one task."""
        async with mcp.Client(self._parameters) as client:
            pages = [await client.list_tools()]
            while pages[-1].next_cursor:
                pages.append(await client.list_tools(cursor=pages[-1].next_cursor))
            self._tools.set_result(
                [
                    Tool(
                        re.sub(r"[^A-Za-z0-9_-]", "_", f"{self._name[:20]}__{listed.name}")[:64],
                        listed.description or "",
                        listed.input_schema,
                        partial(self._call, client, listed.name),
                        changes=True,
                    )
                    for page in pages
                    for listed in page.tools
                ]
            )
            await self._closing.wait()

    def _call(self, client: mcp.Client, name: str, bench: Bench, arguments: dict[str, Any]) -> Result:
        subject = f"{self._name}: {name} {json.dumps(arguments, ensure_ascii=False)}"
        if MASK in subject:
            raise ToolError(f"{MASK} hides a secret and must not be passed on.")
        bench.approvals.require(Proposal(bench.call_id, "tool", subject))
        with bench.recorder.command():
            call = client.call_tool(name, arguments, read_timeout_seconds=bench.settings.command_timeout)
            future = asyncio.run_coroutine_threadsafe(call, self._loop)
            try:
                while not wait([future], 0.1).done:
                    bench.cancel.check()
                    bench.recorder.heartbeat()
            finally:
                future.cancel()
        result = future.result()
        parts = [part.text if isinstance(part, TextContent) else f"[{part.type}]" for part in result.content]
        text = "\n".join(parts) or json.dumps(result.structured_content)
        return Result(text, "failed" if result.is_error else "done", failed=result.is_error)

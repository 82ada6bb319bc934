"""The running servers, and their tools by name."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from agent.integrations.mcp.client import McpClient
from agent.integrations.mcp.definitions import ServerDefinition
from agent.integrations.mcp.own_server import own_instructions
from agent.integrations.mcp.tool import McpTool


class Catalogue:
    def __init__(self, servers: Sequence[ServerDefinition], root: Path) -> None:
        self.clients = [McpClient(server, root) for server in servers]
        self.late: list[McpClient] | None = None  # Those that the first request went without.
        self._root = root
        self._tools: dict[str, McpTool] = {}
        self._entered: set[McpClient] = set()

    @property
    def starting(self) -> list[McpClient]:
        return [client for client in self.clients if client.is_starting]

    @property
    def tools(self) -> dict[str, McpTool]:
        """Those of the servers that have started by now. A name, once given, stays with its tool."""
        for client in self.clients:
            if client.is_starting or client in self._entered:
                continue
            self._entered.add(client)
            if client.instructions != own_instructions(self._root):
                for listed in sorted(client.tools, key=lambda listed: listed.name):
                    tool = McpTool(client, listed, taken=self._tools)
                    self._tools[tool.name] = tool
        return self._tools

    def tools_of(self, client: McpClient) -> list[McpTool]:
        return [tool for tool in self.tools.values() if tool.server_name == client.name]

    async def wait(self, seconds: float) -> None:
        """Wait for the servers that are starting, but no longer than this."""
        try:
            async with asyncio.timeout(seconds):
                for client in self.starting:
                    await client.wait_for_start()
        except TimeoutError:
            return

    async def close(self) -> None:
        await asyncio.gather(*(client.close() for client in self.clients))

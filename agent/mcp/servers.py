"""The MCP servers of one session. They start when a model is first contacted, and end with the session."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from agent.mcp.config import McpServerConfig, own_server_instructions
from agent.mcp.selection import select_servers
from agent.tasks import run_in_daemon_thread
from agent.workspace.workspace import Workspace
from indexer.common.errors import UsageError
from indexer.common.paths import real_path

if TYPE_CHECKING:
    from agent.mcp.client import McpClient
    from agent.mcp.tools import McpTool

_MAX_WARNING_CHARS = 400


class McpStatus(NamedTuple):
    name: str
    source: str  # The file that defines the server. Empty for an editor's.
    state: Literal["ready", "starting", "needs_sign_in", "failed"]
    tools: list[str]
    problem: str


class McpServers:
    def __init__(
        self, workspace: Workspace, editor_servers: Sequence[McpServerConfig], may_start: bool
    ) -> None:
        self.root = workspace.root
        self.clients: list[McpClient] = []
        self.late_clients: list[McpClient] | None = None  # Still starting at the first request.
        self.warnings: list[str] = []  # About the servers that are left out.
        self._secrets = workspace.secrets
        self._editor_servers = editor_servers
        self._may_start = may_start
        self._has_started = False
        self._tools: dict[str, McpTool] = {}
        self._registered: set[McpClient] = set()  # The clients whose tools have been named.
        self._late_warnings: list[str] = []

    @property
    def starting_clients(self) -> list["McpClient"]:
        return [client for client in self.clients if client.is_starting]

    @property
    def tools(self) -> dict[str, "McpTool"]:
        """The tools of the servers that have started so far. A tool never changes its name."""
        for client in self.clients:
            if not (client.is_starting or client in self._registered):
                self._register(client)
        return self._tools

    def tools_of(self, client: "McpClient") -> list["McpTool"]:
        return [tool for tool in self.tools.values() if tool.client is client]

    async def prepare_for_request(self, timeout: float) -> None:
        """Start the servers and wait for them, only once, so that the cached prompt prefix stays valid."""
        if self.late_clients is None:
            await self.wait_for_start(timeout)
            self.late_clients = self.starting_clients
            self._late_warnings = [
                f"The MCP server `{client.name}` is still starting. The model can look for its tools later."
                for client in self.late_clients
                if timeout
            ]

    async def wait_for_start(self, timeout: float) -> None:
        await self._start()
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                for client in self.starting_clients:
                    await client.first.start_finished.wait()

    async def status(self, timeout: float) -> list[McpStatus]:
        await self.wait_for_start(timeout)
        return [
            McpStatus(
                client.name,
                client.server.source,
                client.state,
                [tool.remote_name for tool in self.tools_of(client)],
                self._secrets.mask(client.first.start_error),
            )
            for client in self.clients
        ]

    def problems(self) -> list[str]:
        """Return a warning for each server whose tools the model is not sent."""
        failures = [
            f"The MCP server `{client.name}` did not start, so its tools are left out. {error}"
            for client in self.clients
            if (error := client.first.start_error)
        ]
        warnings = [*self.warnings, *self._late_warnings, *failures]
        return [self._secrets.mask(warning)[:_MAX_WARNING_CHARS] for warning in warnings]

    async def sign_in(self, name: str, show_url: Callable[[str], None]) -> None:
        client = await self._find(name)
        await client.sign_in.start(show_url)
        await self._restart(client)

    async def sign_out(self, name: str) -> None:
        client = await self._find(name)
        await client.sign_in.end()
        await self._restart(client)

    async def close(self) -> None:
        """Stop the servers. A later call of a tool starts its server again."""
        await asyncio.gather(*(client.close() for client in self.clients))

    async def _start(self) -> None:
        if self._has_started:
            return
        selected = select_servers(self.root, self._editor_servers)
        self._secrets.add(selected.secrets)  # The model can read the config files in any case.
        if self._may_start:
            self.warnings = list(map(self._secrets.mask, selected.warnings))
        if self._may_start and selected.servers:
            await run_in_daemon_thread(import_module, "agent.mcp.tools")  # So the screen does not freeze.
            self.clients = self.clients or list(map(self._connect, selected.servers))
        self._has_started = True

    def _connect(self, server: McpServerConfig) -> "McpClient":
        from agent.mcp.client import McpClient

        return McpClient(server, self.root, self._secrets)

    def _register(self, client: "McpClient") -> None:
        from agent.mcp.tools import McpTool

        self._registered.add(client)
        folder = real_path(Path(client.server.cwd)) if client.server.is_outside_root else self.root
        if client.first.instructions not in map(own_server_instructions, (self.root, folder)):
            for definition in sorted(client.first.tools, key=lambda definition: definition.name):
                tool = McpTool(client, definition, taken_names=self._tools)
                self._tools[tool.name] = tool

    async def _find(self, name: str) -> "McpClient":
        await self._start()
        for client in self.clients:
            if client.name.lower() == name.lower():
                return client
        raise UsageError(f"No MCP server is named `{name}`. /mcp lists them.")

    async def _restart(self, client: "McpClient") -> None:
        """Connect to a server anew, and list its tools again."""
        await client.close()
        self._tools = {name: tool for name, tool in self._tools.items() if tool.client is not client}
        self.clients[self.clients.index(client)] = self._connect(client.server)
        self.late_clients = None

"""The MCP servers of one session. They start when a model is first contacted, and end with the session."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple

from agent.mcp.config import McpServerConfig
from agent.mcp.selection import select_servers
from agent.tasks import run_in_daemon_thread
from agent.tools.toolset import Extension
from agent.workspace.workspace import Workspace
from indexer.common.errors import UsageError

if TYPE_CHECKING:
    from agent.mcp.client import McpClient
    from agent.mcp.tools import McpToolRegistry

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
        self._workspace = workspace
        self._editor_servers = editor_servers
        self._may_start = may_start
        self._is_initialized = False
        self._registry: McpToolRegistry | None = None
        self.warnings: list[str] = []  # About the servers that are left out.
        self._late_warnings: list[str] = []
        self._shown_warnings: set[str] = set()

    async def extension(self, limit: int, timeout: float) -> Extension:
        """Start the servers, wait up to `timeout` seconds, and return about `limit` bytes of their tools.

        Later calls list the same servers, so that the cached prompt prefix stays valid.
        """
        registry = await self._start()
        if registry is None:
            return Extension()
        from agent.mcp.discovery import fit_tools

        if registry.late_clients is None:
            await registry.wait_for_start(timeout)
            registry.late_clients = registry.starting_clients
            self._late_warnings = [
                f"The MCP server `{client.name}` is still starting. The model can look for its tools later."
                for client in registry.late_clients
                if timeout
            ]
        return fit_tools(registry, limit, self._workspace.secrets.mask)

    @property
    def is_starting(self) -> bool:
        return bool(self._registry and self._registry.starting_clients)

    async def status(self, timeout: float) -> list[McpStatus]:
        """Start the servers, wait up to `timeout` seconds, and return their states."""
        if not (registry := await self._start()):
            return []
        await registry.wait_for_start(timeout)
        return [
            McpStatus(
                client.name,
                client.server.source,
                client.state,
                [tool.remote_name for tool in registry.tools_of(client)],
                self._workspace.secrets.mask(client.start_error),
            )
            for client in registry.clients
        ]

    async def sign_in(self, name: str, show_url: Callable[[str], None]) -> None:
        registry, client = await self._find(name)
        await client.sign_in.start(show_url)
        await registry.restart(client)

    async def sign_out(self, name: str) -> None:
        registry, client = await self._find(name)
        await client.sign_in.end()
        await registry.restart(client)

    def take_warnings(self) -> list[str]:
        """Return the warnings that the user has not seen yet."""
        failures = [
            f"The MCP server `{client.name}` did not start, so its tools are left out. {client.start_error}"
            for client in (self._registry.clients if self._registry else ())
            if client.start_error
        ]
        warnings = [*self.warnings, *self._late_warnings, *failures]
        new = [warning for warning in warnings if warning not in self._shown_warnings]
        self._shown_warnings.update(new)
        return [self._workspace.secrets.mask(warning)[:_MAX_WARNING_CHARS] for warning in new]

    async def close(self) -> None:
        """Stop the servers. A later call of a tool starts its server again."""
        if self._registry:
            await self._registry.close()

    async def _find(self, name: str) -> tuple["McpToolRegistry", "McpClient"]:
        registry = await self._start()
        clients = {client.name.lower(): client for client in (registry.clients if registry else ())}
        if not (registry and name.lower() in clients):
            raise UsageError(f"No MCP server is named `{name}`. /mcp lists them.")
        return registry, clients[name.lower()]

    async def _start(self) -> "McpToolRegistry | None":
        if self._is_initialized:
            return self._registry
        selected = select_servers(self._workspace.root, self._editor_servers)
        self._workspace.secrets.add(selected.secrets)  # The model can read the config files in any case.
        if self._may_start:
            self.warnings = list(map(self._workspace.secrets.mask, selected.warnings))
        if self._may_start and selected.servers:
            # Import the SDK in a thread, so that the screen does not freeze.
            await run_in_daemon_thread(lambda: import_module("agent.mcp.tools"))
            from agent.mcp.tools import McpToolRegistry

            self._registry = McpToolRegistry(selected.servers, self._workspace.root, self._workspace.secrets)
        self._is_initialized = True
        return self._registry

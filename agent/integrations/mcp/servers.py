"""The MCP servers of one session. They start when a model is first contacted, and end with the session."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from agent.integrations.mcp.definitions import ServerDefinition
from agent.integrations.offer import Offer
from agent.tasks import run_in_daemon_thread
from agent.workspace.workspace import Workspace

if TYPE_CHECKING:
    from agent.integrations.mcp.catalogue import Catalogue

_LONGEST_WARNING = 400


class McpServers:
    def __init__(
        self, workspace: Workspace, from_editor: Sequence[ServerDefinition], may_start: bool
    ) -> None:
        self._workspace = workspace
        self._from_editor = from_editor
        self._may_start = may_start
        self._has_begun = False
        self._catalogue: Catalogue | None = None
        self._warnings: list[str] = []
        self._told: set[str] = set()

    async def offer(self, limit: int, patience: float) -> Offer:
        """Tools of about `limit` bytes. The same limit always gives the same, whatever a server does later."""
        if not self._has_begun:
            await self._begin()
        catalogue = self._catalogue
        if catalogue is None:
            return Offer()
        from agent.integrations.mcp.fitting import fitted_offer

        if catalogue.late is None:
            await catalogue.wait(patience)
            catalogue.late = catalogue.starting
            self._warnings += [
                f"The MCP server `{client.name}` is still starting. The model can look for its tools later."
                for client in catalogue.late
                if patience
            ]
        return fitted_offer(catalogue, limit, self._workspace.secrets.mask)

    def take_warnings(self) -> list[str]:
        """What the user has yet to be told."""
        failures = [
            f"The MCP server `{client.name}` did not start, so its tools are left out. {client.failure}"
            for client in (self._catalogue.clients if self._catalogue else ())
            if client.failure
        ]
        new = [warning for warning in (*self._warnings, *failures) if warning not in self._told]
        self._told.update(new)
        return [self._workspace.secrets.mask(warning)[:_LONGEST_WARNING] for warning in new]

    async def close(self) -> None:
        if self._catalogue:
            await self._catalogue.close()

    async def _begin(self) -> None:
        from agent.integrations.mcp.sources import choose_servers

        chosen = choose_servers(self._workspace.root, self._from_editor)
        self._workspace.secrets.add(chosen.secrets)  # A model can read their files even if none starts.
        if self._may_start:
            self._warnings = chosen.warnings
        if self._may_start and chosen.servers:
            # The SDK takes a second to import, for which the screen must not freeze.
            await run_in_daemon_thread(lambda: import_module("agent.integrations.mcp.catalogue"))
            from agent.integrations.mcp.catalogue import Catalogue

            self._catalogue = Catalogue(chosen.servers, self._workspace.root)
        self._has_begun = True

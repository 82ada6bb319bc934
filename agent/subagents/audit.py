"""Finds the files that subagents change outside their paths, where no sandbox prevents that."""

from collections import defaultdict
from pathlib import Path
from typing import Literal

from agent import events
from agent.permissions.effects import Effect
from agent.subagents.ownership import PathOwners
from indexer.common.filesystem import sizes_and_ctimes
from indexer.files.tree import WorkingTree


class WriteAudit:
    """Scans the tree as each call starts and ends, and attributes changes to the calls that ran in between.

    Nothing is scanned until a program runs outside the sandbox.
    """

    def __init__(self, root: Path, owners: PathOwners) -> None:
        # Paths, by the subagents that may have changed them. Nobody, if only background jobs were running.
        self.stray_writes: dict[tuple[str, ...], set[str]] = defaultdict(set)
        self._tree = WorkingTree(root)
        self._owners = owners
        self._last_calls: dict[str, events.ToolCalled] = {}
        self._running: dict[str, Literal["edit", "sandboxed", "unconfined"]] = {}
        self._stamps: dict[str, tuple[int, int]] | None = None

    def observe(self, name: str, event: events.Event, has_sandbox: bool) -> None:
        """Follow a subagent's calls that may write. They run one at a time, after their approval."""
        match event:
            case events.ToolCalled():
                self._last_calls[name] = event
            case events.ToolApproved() if call := self._last_calls.get(name):
                self.scan()
                if call.effect is Effect.EDIT:
                    self._running[name] = "edit"
                elif has_sandbox and call.effect is Effect.COMMAND and not call.arguments.get("unsandboxed"):
                    self._running[name] = "sandboxed"
                else:
                    self._running[name] = "unconfined"
                    self._stamps = self._stamps or self._read_stamps()
            case events.ToolResult() if name in self._running:
                self.scan()
                del self._running[name]

    def scan(self) -> None:
        if self._stamps is None:
            return
        before, self._stamps = self._stamps, self._read_stamps()
        for path in {path for path, _ in before.items() ^ self._stamps.items()}:
            owner = self._owners.owner_of(path)
            suspects = [name for name, kind in self._running.items() if name == owner or kind == "unconfined"]
            if suspects != [owner] and self._running.get(owner or "") != "edit":
                self.stray_writes[tuple(sorted(suspects))].add(path)

    def _read_stamps(self) -> dict[str, tuple[int, int]]:
        self._tree.refresh()
        return sizes_and_ctimes(self._tree.root, self._tree.files, follow_links=False)

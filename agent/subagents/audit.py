"""Finds the files that subagents change outside their paths, where no sandbox prevents that."""

from collections import defaultdict
from pathlib import Path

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
        self._running: dict[str, bool] = {}  # Whether each subagent's current call is held to its paths.
        self._editing: set[str] = set()
        self._stamps: dict[str, tuple[int, int]] | None = None

    def start_call(self, name: str, is_edit: bool, is_sandboxed: bool) -> None:
        is_confined = is_edit or is_sandboxed
        if self._stamps is None and not is_confined:
            self._stamps = self._read_stamps()
        else:
            self.scan()
        self._running[name] = is_confined
        if is_edit:
            self._editing.add(name)

    def end_call(self, name: str) -> None:
        if name in self._running:
            self.scan()
            del self._running[name]
            self._editing.discard(name)

    def scan(self) -> None:
        if self._stamps is None:
            return
        before, self._stamps = self._stamps, self._read_stamps()
        for path in {path for path, _ in before.items() ^ self._stamps.items()}:
            owner = self._owners.owner_of(path)
            suspects = [
                name for name, is_confined in self._running.items() if name == owner or not is_confined
            ]
            if suspects != [owner] and owner not in self._editing:
                self.stray_writes[tuple(sorted(suspects))].add(path)

    def _read_stamps(self) -> dict[str, tuple[int, int]]:
        self._tree.refresh()
        return sizes_and_ctimes(self._tree.root, self._tree.files, follow_links=False)

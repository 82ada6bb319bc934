"""The folder in which one undo keeps whatever it removes or replaces. Only `mc clean --undo` deletes it."""

import os
import stat
from pathlib import Path

from agent.workspace.undo.disk import Version, put, read_version
from agent.workspace.undo.store.records import Turn
from indexer.base.folders import make_private


class Copies:
    def __init__(self, parent: Path, turn: Turn) -> None:
        """Each undo or redo of a turn has its own folder. One that was cut short goes on in the same."""
        suffix = f".{turn.reversals + 1}" if turn.reversals else ""
        self._folder = parent / f"turn-{turn.id}{suffix}"

    @property
    def location(self) -> str | None:
        return str(self._folder) if self._folder.exists() else None

    def has(self, path: str) -> bool:
        return read_version(self._folder / path).data is not None

    def keep(self, path: str, version: Version) -> None:
        """Write a version under its path, for the user's eyes alone. A name that is taken gets `.before`."""
        *folders, name = path.split("/")
        place = make_private(self._folder)
        for folder in folders:
            while (place / folder).is_symlink() or (place / folder).is_file():
                folder += ".before"
            place = make_private(place / folder)
        while os.path.lexists(place / name) and read_version(place / name).data != version.data:
            name += ".before"
        private = version.state.mode & ~(stat.S_IRWXG | stat.S_IRWXO | stat.S_ISUID | stat.S_ISGID)
        put(place / name, version._replace(state=version.state._replace(mode=private | stat.S_IRUSR)))

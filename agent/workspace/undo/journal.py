"""The store of undo data: one private SQLite file for each repository. This is user data."""

import fcntl
import json
import shutil
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from indexer.base.errors import McError
from indexer.base.folders import check_disk_space, folder, make_private, root_key
from indexer.base.text import digest

FORMAT = 1
KEPT_DAYS, KEPT_TURNS = 30, 100
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS blobs (digest TEXT PRIMARY KEY, data BLOB);
CREATE TABLE IF NOT EXISTS baseline (path TEXT PRIMARY KEY, stamp TEXT, mode INT, digest TEXT);
CREATE TABLE IF NOT EXISTS turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT, request TEXT, began REAL, command_began INT, command_alive INT);
CREATE TABLE IF NOT EXISTS changes (
    id INTEGER PRIMARY KEY, turn INT, path TEXT, old_mode INT, old_digest TEXT, new_mode INT, new_digest TEXT);
PRAGMA user_version = {FORMAT};
"""


class State(NamedTuple):
    """A path at one moment. A link's content is its target."""

    mode: int = 0  # As `lstat` gives it; 0 where nothing exists.
    digest: str = ""  # Names a blob, unless it starts with NOT_COPIED.


ABSENT = State()
NOT_COPIED = "-"
UNSURE = State(0, "?")  # After a change that either a job or the user made.


class Change(NamedTuple):
    path: str
    before: State
    after: State


class Journal:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = make_private(make_private(folder("data") / "undo") / root_key(root))
        (self.folder / "journal.sqlite").touch(mode=0o600)
        self.db = sqlite3.connect(self.folder / "journal.sqlite", timeout=60, check_same_thread=False)
        self._lock = (self.folder / "lock").open("w")
        with self.transaction():
            version = self.db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                raise McError(f"{self.folder} was written by a newer mc. Upgrade mc to use it.")
            if version == 0:
                self.db.executescript(_SCHEMA)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with self.db:
                yield
        except sqlite3.Error as error:
            check_disk_space(self.folder, error)
            raise McError(f"The undo data cannot be used ({error}). Move {self.folder} away.") from None

    def lock_alone(self) -> bool:
        """Whether no turn is changing files here. If so, none can start until `unlock`."""
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def lock_shared(self) -> None:
        fcntl.flock(self._lock, fcntl.LOCK_SH)

    def close(self) -> None:
        self.db.close()
        self._lock.close()

    def keep(self, data: bytes) -> str:
        name = digest(data)
        if not self.db.execute("SELECT 1 FROM blobs WHERE digest = ?", (name,)).fetchone():
            self.db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (name, zlib.compress(data, 1)))
        return name

    def content(self, state: State) -> bytes | None:
        row = self.db.execute("SELECT data FROM blobs WHERE digest = ?", (state.digest,)).fetchone()
        return zlib.decompress(row[0]) if row else None

    def add(self, turn: int, change: Change) -> None:
        # JSON, because a file's name need not be valid UTF-8.
        row = (turn, json.dumps(change.path), *change.before, *change.after)
        self.db.execute("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)

    def last_turn(self) -> tuple[int, str] | None:
        """The id and the request of the latest turn that changed a file."""
        turns = self.db.execute("SELECT id, request FROM turns ORDER BY id DESC").fetchall()
        return next((turn for turn in turns if self.changes(turn[0])), None)

    def changes(self, turn: int) -> dict[str, list[Change]]:
        """For each path, oldest first. Two changes stay apart only if someone else's came between."""
        by_path: dict[str, list[Change]] = {}
        for _, _, path, *states in self.db.execute(
            "SELECT * FROM changes WHERE turn = ? ORDER BY id", (turn,)
        ):
            change = Change(json.loads(path), State(*states[:2]), State(*states[2:]))
            earlier = by_path.setdefault(change.path, [])
            if earlier and earlier[-1].after == change.before:
                change = change._replace(before=earlier.pop().before)
            if change.before != change.after:
                earlier.append(change)
        return {path: changes for path, changes in sorted(by_path.items()) if changes}

    def forget(self, turn: int) -> None:
        self.db.execute("DELETE FROM changes WHERE turn = ?", (turn,))
        self.db.execute("DELETE FROM turns WHERE id = ?", (turn,))

    def expire(self) -> None:
        """Only under `lock_alone`: a running turn may need blobs that no row names yet."""
        oldest = time.time() - KEPT_DAYS * 86400
        self.db.execute(
            "DELETE FROM turns WHERE began < ? OR id NOT IN (SELECT turn FROM changes)", (oldest,)
        )
        self.db.execute(
            f"DELETE FROM turns WHERE id NOT IN (SELECT id FROM turns ORDER BY id DESC LIMIT {KEPT_TURNS})"
        )
        self.db.execute("DELETE FROM changes WHERE turn NOT IN (SELECT id FROM turns)")
        self.db.execute(
            "DELETE FROM blobs WHERE digest NOT IN (SELECT digest FROM baseline"
            " UNION SELECT old_digest FROM changes UNION SELECT new_digest FROM changes)"
        )
        for kept in self.folder.glob("turn-*"):
            if kept.stat().st_mtime < oldest:
                shutil.rmtree(kept, ignore_errors=True)

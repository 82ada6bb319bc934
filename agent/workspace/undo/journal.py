"""The store of undo data: one private SQLite file for each repository. This is user data."""

import fcntl
import json
import shutil
import sqlite3
import stat
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from indexer.base.errors import McError
from indexer.base.folders import check_disk_space, folder, make_private, root_key
from indexer.base.text import digest

FORMAT = 1
_KEPT_SECONDS = 30 * 24 * 3600
_KEPT_TURNS = 100
# Paths are stored as JSON strings, because a file's name need not be valid UTF-8.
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


NOT_COPIED = "-"
ABSENT = State()
FOLDER = State(stat.S_IFDIR)
UNSURE = State(0, "?")  # After a change that either a job or the user made.


class Change(NamedTuple):
    path: str
    before: State
    after: State


class Entry(NamedTuple):
    """A path in a snapshot. While its stamp stays the same, so does its state."""

    stamp: str
    state: State


Snapshot = dict[str, Entry]


class Turn(NamedTuple):
    id: int
    request: str


class OpenCommand(NamedTuple):
    """A command whose changes are not recorded yet. Times are in nanoseconds."""

    turn: int
    began: int
    last_alive: int


class Journal:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = make_private(make_private(folder("data") / "undo") / root_key(root))
        file = self.folder / "journal.sqlite"
        file.touch(mode=0o600)
        self._db = sqlite3.connect(file, timeout=60, check_same_thread=False)
        self._lock = (self.folder / "lock").open("w")
        with self.transaction():
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise McError(f"{self.folder} was written by a newer mc. Upgrade mc to use it.")
            if version == 0:
                self._db.executescript(_SCHEMA)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with self._db:
                yield
        except sqlite3.Error as error:
            check_disk_space(self.folder, error)
            raise McError(f"The undo data cannot be used ({error}). Move {self.folder} away.") from None

    def try_exclusive_lock(self) -> bool:
        """Whether no turn is changing files here. If so, none can start while this lock is held."""
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def take_shared_lock(self) -> None:
        fcntl.flock(self._lock, fcntl.LOCK_SH)

    def close(self) -> None:
        self._db.close()
        self._lock.close()

    def store(self, data: bytes) -> str:
        """Keep a copy of a file's content, and return its digest."""
        name = digest(data)
        if not self._db.execute("SELECT 1 FROM blobs WHERE digest = ?", (name,)).fetchone():
            self._db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (name, zlib.compress(data, 1)))
        return name

    def content(self, state: State) -> bytes | None:
        row = self._db.execute("SELECT data FROM blobs WHERE digest = ?", (state.digest,)).fetchone()
        return zlib.decompress(row[0]) if row else None

    def baseline(self) -> Snapshot:
        """The latest snapshot."""
        rows = self._db.execute("SELECT path, stamp, mode, digest FROM baseline")
        return {json.loads(path): Entry(stamp, State(mode, name)) for path, stamp, mode, name in rows}

    def put_in_baseline(self, path: str, entry: Entry) -> None:
        self._db.execute(
            "REPLACE INTO baseline VALUES (?, ?, ?, ?)", (json.dumps(path), entry.stamp, *entry.state)
        )

    def remove_from_baseline(self, paths: Iterable[str]) -> None:
        self._db.executemany("DELETE FROM baseline WHERE path = ?", [(json.dumps(path),) for path in paths])

    def begin_turn(self, request: str) -> int:
        query = "INSERT INTO turns (request, began) VALUES (?, ?)"
        return self._db.execute(query, (request, time.time())).lastrowid or 0

    def last_turn(self) -> Turn | None:
        """The latest turn that changed a file."""
        rows = self._db.execute("SELECT id, request FROM turns ORDER BY id DESC").fetchall()
        return next((turn for turn in map(Turn._make, rows) if self.changes(turn.id)), None)

    def forget_turn(self, turn: int) -> None:
        self._db.execute("DELETE FROM changes WHERE turn = ?", (turn,))
        self._db.execute("DELETE FROM turns WHERE id = ?", (turn,))

    def note_command(self, command: OpenCommand) -> None:
        query = "UPDATE turns SET command_began = ?, command_alive = ? WHERE id = ?"
        self._db.execute(query, (command.began, command.last_alive, command.turn))

    def close_command(self, turn: int) -> None:
        self._db.execute("UPDATE turns SET command_began = NULL WHERE id = ?", (turn,))

    def open_commands(self) -> list[OpenCommand]:
        query = "SELECT id, command_began, command_alive FROM turns WHERE command_began IS NOT NULL"
        return list(map(OpenCommand._make, self._db.execute(query)))

    def add_change(self, turn: int, change: Change) -> int:
        """Record a change, and return its id."""
        row = (turn, json.dumps(change.path), *change.before, *change.after)
        return self._db.execute("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0

    def remove_changes(self, ids: Iterable[int]) -> None:
        self._db.executemany("DELETE FROM changes WHERE id = ?", [(change_id,) for change_id in ids])

    def count_changes(self, turn: int) -> int:
        (count,) = self._db.execute("SELECT count(*) FROM changes WHERE turn = ?", (turn,)).fetchone()
        return int(count)

    def changes(self, turn: int) -> dict[str, list[Change]]:
        """A turn's changes by path, oldest first. Two stay apart only if someone else's came between."""
        query = (
            "SELECT path, old_mode, old_digest, new_mode, new_digest FROM changes WHERE turn = ? ORDER BY id"
        )
        by_path: dict[str, list[Change]] = {}
        for path, old_mode, old_digest, new_mode, new_digest in self._db.execute(query, (turn,)):
            change = Change(json.loads(path), State(old_mode, old_digest), State(new_mode, new_digest))
            earlier = by_path.setdefault(change.path, [])
            if earlier and earlier[-1].after == change.before:
                change = change._replace(before=earlier.pop().before)
            if change.before != change.after:
                earlier.append(change)
        return {path: changes for path, changes in sorted(by_path.items()) if changes}

    def expire(self) -> None:
        """Delete old turns. This needs the exclusive lock: a running turn may have blobs that no row names yet."""
        oldest = time.time() - _KEPT_SECONDS
        self._db.execute(
            "DELETE FROM turns WHERE began < ? OR id NOT IN (SELECT turn FROM changes)", (oldest,)
        )
        self._db.execute(
            "DELETE FROM turns WHERE id NOT IN (SELECT id FROM turns ORDER BY id DESC LIMIT ?)",
            (_KEPT_TURNS,),
        )
        self._db.execute("DELETE FROM changes WHERE turn NOT IN (SELECT id FROM turns)")
        self._db.execute(
            "DELETE FROM blobs WHERE digest NOT IN (SELECT digest FROM baseline"
            " UNION SELECT old_digest FROM changes UNION SELECT new_digest FROM changes)"
        )
        for copies in self.folder.glob("turn-*"):
            if copies.stat().st_mtime < oldest:
                shutil.rmtree(copies, ignore_errors=True)

"""The queries on one repository's undo data. Each runs inside a transaction of the caller's."""

import fcntl
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec

from agent.undo.changes import Change, State
from agent.undo.migrations import FORMAT, has_present_schema, migrate
from agent.undo.records import (
    Damaged,
    Direction,
    Snapshot,
    TurnRecord,
    Watch,
    pack,
    pack_snapshot,
    unpack,
    unpack_snapshot,
)
from indexer.common.errors import McError, first_line, raise_if_transient
from indexer.common.filesystem import check_disk_space, make_private_folder
from indexer.common.folders import app_folder, root_key
from indexer.common.text import digest, replace_surrogates

JOURNAL_FILE = "journal.sqlite"
LOCK_FILE = "lock"  # It holds the root's path.
BUSY = "A turn is changing files here now. Let it end, or stop it, then try again."


def undo_folders() -> Path:
    return app_folder("data") / "undo"


def undo_folder(root: Path) -> Path:
    return undo_folders() / root_key(root)


def try_exclusive_lock(lock: IO[bytes]) -> bool:
    """Whether no turn is changing files. If so, none can start while this lock is held."""
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Database:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._in_transaction = threading.RLock()  # An edit may come while a command's heartbeat runs.
        make_private_folder(undo_folders())
        self.folder = make_private_folder(undo_folder(root))
        self._lock = (self.folder / LOCK_FILE).open("ab", buffering=0)
        self.is_alone = try_exclusive_lock(self._lock)
        if not self.is_alone:
            self.share()
        file = self.folder / JOURNAL_FILE
        try:
            file.touch(mode=0o600)
            with self._explained():
                self._db = sqlite3.connect(file, timeout=60, isolation_level=None, check_same_thread=False)
                self._upgrade()
        except BaseException:
            self._lock.close()
            raise

    def share(self) -> None:
        """Let other turns change files too. Nothing can be undone until all have closed."""
        fcntl.flock(self._lock, fcntl.LOCK_SH)
        self.is_alone = False

    def close(self) -> None:
        self._db.close()
        self._lock.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """One runs at a time, in all processes. Turns look at the disk and write to it only inside one."""
        with self._in_transaction, self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def _upgrade(self) -> None:
        if self._version() == FORMAT:
            return
        if self._version() == 0:
            self._db.execute("PRAGMA auto_vacuum = FULL")
        with self.transaction():
            version = self._version()
            if version > FORMAT:
                raise McError(f"{self.folder} was written by a newer mc. Upgrade mc to use it.")
            migrate(self._db, version)
            self._lock.truncate(0)
            self._lock.write(os.fsencode(self.root))

    def _version(self) -> int:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        return int(version)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, Damaged, UnicodeDecodeError) as error:  # SQLite quotes a damaged schema.
            check_disk_space(self.folder, error)
            raise_if_transient(error, "the undo data")
            raise McError(
                f"The undo data in {self.folder} cannot be used ({first_line(error)}). "
                "`mc clean --undo` deletes it. First save what you need from its turn-* folders."
            ) from None


_KEPT_SECONDS = 30 * 24 * 3600
_KEPT_TURNS = 100


class Journal(Database):
    def store(self, data: bytes) -> str:
        """Keep a copy of a file's content, and return its digest. This mends a damaged copy."""
        name = digest(data)
        if self._blob(name) is None:
            self._db.execute("REPLACE INTO blobs VALUES (?, ?)", (name, zlib.compress(data, 1)))
        return name

    def content(self, state: State) -> bytes | None:
        """None if the state has no copy, or its copy is damaged."""
        return self._blob(state.digest) if state.has_copy else None

    def begin_turn(self, request: str, conversation: str) -> int:
        query = "INSERT INTO turns (request, began, conversation) VALUES (?, ?, ?)"
        return (
            self._db.execute(query, (replace_surrogates(request), time.time(), conversation)).lastrowid or 0
        )

    def note_activity(self, turn: int) -> None:
        """Of turns that overlap, the one that acted last is undone first."""
        self._db.execute("UPDATE turns SET active = ? WHERE id = ?", (time.time(), turn))

    def turns(self, direction: Direction) -> list[TurnRecord]:
        """The turns, in the order in which they are undone, or redone."""
        order = "active" if direction is Direction.UNDO else "undone"
        query = f"SELECT {', '.join(TurnRecord._fields)} FROM turns ORDER BY {order} DESC"
        try:
            return msgspec.convert(self._db.execute(query).fetchall(), list[TurnRecord])
        except msgspec.ValidationError:
            raise Damaged("a turn is unreadable") from None

    def update_turn(self, turn: TurnRecord) -> None:
        query = "UPDATE turns SET tried = ?, cut_short = ?, undone = ?, reversals = ? WHERE id = ?"
        self._db.execute(query, (turn.tried, turn.cut_short, turn.undone, turn.reversals, turn.id))

    def set_writing(self, turn: int, is_writing: bool) -> None:
        """A turn that is found with this mark was killed in an edit."""
        self._db.execute("UPDATE turns SET is_writing = ? WHERE id = ?", (is_writing, turn))

    def writing_turns(self) -> list[int]:
        """The turns that were killed in an edit, or whose undo or redo was cut short."""
        return [
            turn for (turn,) in self._db.execute("SELECT id FROM turns WHERE is_writing OR cut_short != ''")
        ]

    def add_changes(self, changes: Iterable[Change]) -> list[int]:
        """Record changes, and return their ids."""
        query = "INSERT INTO changes (turn, ended, record) VALUES (?, ?, ?)"
        return [self._db.execute(query, (one.turn, one.ended, pack(one))).lastrowid or 0 for one in changes]

    def remove_changes(self, ids: Iterable[int]) -> None:
        self._db.executemany("DELETE FROM changes WHERE id = ?", [(one,) for one in ids])

    def set_undone(self, ids: Iterable[int], is_undone: bool) -> None:
        query = "UPDATE changes SET is_undone = ? WHERE id = ?"
        self._db.executemany(query, [(is_undone, one) for one in ids])

    def changes(self, turn: int, are_undone: bool = False) -> list[Change]:
        return self._changes("turn = ? AND (is_undone != 0) = ?", turn, are_undone)

    def changes_since(self, moment: int) -> list[Change]:
        """The changes of any turn that ended after a moment, and are not undone."""
        return self._changes("ended > ? AND NOT is_undone", moment)

    def save_snapshot(self, turn: int, snapshot: Snapshot) -> None:
        self._db.execute("REPLACE INTO snapshots VALUES (NULL, ?, ?)", (turn, pack_snapshot(snapshot)))

    def snapshot(self, turn: int) -> Snapshot:
        row = self._db.execute("SELECT record FROM snapshots WHERE turn = ?", (turn,)).fetchone()
        if row is None:
            raise Damaged("a snapshot is missing")
        return unpack_snapshot(row[0])

    def latest_snapshot(self) -> Snapshot:
        """It only saves work, so a damaged one is as good as none."""
        for (record,) in self._db.execute("SELECT record FROM snapshots ORDER BY id DESC LIMIT 1").fetchall():
            with suppress(Damaged):
                return unpack_snapshot(record)
        return Snapshot({})

    def save_watch(self, watch: Watch) -> None:
        self._db.execute("REPLACE INTO watches VALUES (?, ?)", (watch.turn, pack(watch)))

    def remove_watch(self, turn: int) -> None:
        self._db.execute("DELETE FROM watches WHERE turn = ?", (turn,))

    def watches(self) -> list[Watch]:
        return [unpack(record, Watch) for (record,) in self._db.execute("SELECT record FROM watches")]

    def expire(self) -> None:
        """Delete old turns. This must run alone: a running turn has copies that no change names yet."""
        query = "DELETE FROM turns WHERE began < ? OR id NOT IN (SELECT turn FROM changes)"
        self._db.execute(query, (time.time() - _KEPT_SECONDS,))
        query = "DELETE FROM turns WHERE id NOT IN (SELECT id FROM turns ORDER BY id DESC LIMIT ?)"
        self._db.execute(query, (_KEPT_TURNS,))
        self._db.execute("DELETE FROM changes WHERE turn NOT IN (SELECT id FROM turns)")
        self._db.execute("DELETE FROM snapshots WHERE id < (SELECT max(id) FROM snapshots)")
        needed = self._changed_digests() | {entry.digest for entry in self.latest_snapshot().entries.values()}
        unneeded = [(name,) for name in self._stored_digests() - needed]
        self._db.executemany("DELETE FROM blobs WHERE digest = ?", unneeded)

    def verify(self) -> None:
        """Read everything, and raise at the first damage."""
        (verdict,) = self._db.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise Damaged(" ".join(verdict.split()))
        if not has_present_schema(self._db):
            raise Damaged("a table's definition is damaged")
        for watch in self.watches():
            self.snapshot(watch.turn)
        turns = {turn.id for turn in self.turns(Direction.UNDO)}
        if any(change.turn not in turns for change in self._changes("TRUE")):
            raise Damaged("a turn is missing")
        if any(self._blob(name) is None for name in self._stored_digests() | self._changed_digests()):
            raise Damaged("the copy of a file is damaged")

    def _changes(self, condition: str, *values: object) -> list[Change]:
        query = f"SELECT id, record FROM changes WHERE {condition} ORDER BY ended, id"
        return [
            unpack(record, Change)._replace(ids=(row,)) for row, record in self._db.execute(query, values)
        ]

    def _changed_digests(self) -> set[str]:
        states = (state for change in self._changes("TRUE") for state in (change.before, change.after))
        return {state.digest for state in states if state.has_copy}

    def _stored_digests(self) -> set[str]:
        return {name for (name,) in self._db.execute("SELECT digest FROM blobs")}

    def _blob(self, name: str) -> bytes | None:
        for (packed,) in self._db.execute("SELECT data FROM blobs WHERE digest = ?", (name,)).fetchall():
            with suppress(zlib.error, TypeError):
                data = zlib.decompress(packed)
                return data if digest(data) == name else None
        return None

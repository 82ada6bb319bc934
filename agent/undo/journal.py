"""The SQLite database that holds one repository's undo data. This is user data, kept in a private folder."""

import fcntl
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec

from agent.undo.changes import FileState, PathChange
from agent.undo.migrations import FORMAT, has_current_schema, migrate, stored_format
from agent.undo.records import (
    CommandInterval,
    CorruptJournalError,
    Direction,
    TreeSnapshot,
    TurnRecord,
    pack,
    pack_snapshot,
    unpack,
    unpack_snapshot,
)
from indexer.common.errors import McError, first_line, raise_if_transient
from indexer.common.filesystem import make_private_folder, raise_if_disk_full
from indexer.common.folders import app_folder, root_key
from indexer.common.text import digest, replace_surrogates

JOURNAL_FILE = "journal.sqlite"
LOCK_FILE = "lock"  # Its content is the root's path.

_RETENTION_SECONDS = 30 * 24 * 3600
_MAX_TURNS = 100
_TURN_COLUMNS = "id, request, began, conversation, tried, cut_short, undone, reversals"  # As in `TurnRecord`.


def undo_data_folder() -> Path:
    return app_folder("data") / "undo"


def journal_folder(root: Path) -> Path:
    return undo_data_folder() / root_key(root)


def try_exclusive_lock(lock_file: IO[bytes]) -> bool:
    """Take the lock if no turn is changing files. While it is held, no turn can start to."""
    try:
        fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Journal:
    """Opens with an exclusive lock if it can, and otherwise a shared one. Queries need a `transaction`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._thread_lock = threading.RLock()  # An edit can arrive while a command's heartbeat thread runs.
        make_private_folder(undo_data_folder())
        self.folder = make_private_folder(journal_folder(root))
        self._lock_file = (self.folder / LOCK_FILE).open("ab", buffering=0)
        self.is_exclusive = try_exclusive_lock(self._lock_file)
        if not self.is_exclusive:
            self.downgrade_to_shared_lock()
        file = self.folder / JOURNAL_FILE
        try:
            file.touch(mode=0o600)
            with self._translating_errors():
                self._db = sqlite3.connect(file, timeout=60, isolation_level=None, check_same_thread=False)
                if (version := stored_format(self._db)) > FORMAT:
                    raise McError(f"{self.folder} was written by a newer mc. Upgrade mc to use it.")
                if version < FORMAT:
                    migrate(self._db)
            if (self.folder / LOCK_FILE).read_bytes() != os.fsencode(root):  # It is new, or was renamed.
                (self.folder / LOCK_FILE).write_bytes(os.fsencode(root))
        except BaseException:
            self._lock_file.close()
            raise

    def downgrade_to_shared_lock(self) -> None:
        """Let other turns record changes too. Nothing can be undone until all have closed the journal."""
        fcntl.flock(self._lock_file, fcntl.LOCK_SH)
        self.is_exclusive = False

    def close(self) -> None:
        self._db.close()
        self._lock_file.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Run a block with no other transaction in any process. It also serves as a lock on the files."""
        with self._thread_lock, self._translating_errors(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    # File contents

    def store_content(self, data: bytes) -> str:
        """Store a copy of a file's content, replacing a corrupt one, and return its digest."""
        key = digest(data)
        if self._read_blob(key) is None:
            self._db.execute("REPLACE INTO blobs VALUES (?, ?)", (key, zlib.compress(data, 1)))
        return key

    def load_content(self, state: FileState) -> bytes | None:
        """Return a state's content, or None if it has no copy or the copy is corrupt."""
        return self._read_blob(state.digest) if state.has_copy else None

    # Turns

    def begin_turn(self, request: str, conversation: str) -> int:
        query = "INSERT INTO turns (request, began, conversation) VALUES (?, ?, ?)"
        cursor = self._db.execute(query, (replace_surrogates(request), time.time(), conversation))
        return cursor.lastrowid or 0

    def mark_turn_active(self, turn: int) -> None:
        """Mark a turn as active now. Of turns that overlap, the one that acted last is undone first."""
        self._db.execute("UPDATE turns SET active = ? WHERE id = ?", (time.time(), turn))

    def turns(self, direction: Direction) -> list[TurnRecord]:
        """Return the turns in the order in which they would be undone or redone."""
        order = "active" if direction is Direction.UNDO else "undone"
        rows = self._db.execute(f"SELECT {_TURN_COLUMNS} FROM turns ORDER BY {order} DESC").fetchall()
        try:
            return msgspec.convert(rows, list[TurnRecord])
        except msgspec.ValidationError:
            raise CorruptJournalError("a turn is unreadable") from None

    def update_turn(self, turn: TurnRecord) -> None:
        self._db.execute(
            "UPDATE turns SET tried = ?, cut_short = ?, undone = ?, reversals = ? WHERE id = ?",
            (turn.blocked_direction, turn.interrupted_direction, turn.undone_at, turn.revert_count, turn.id),
        )

    def erase_requests(self, conversations: Collection[str] | None) -> None:
        """Erase what these conversations asked, or with None all of them. Call this outside a transaction."""
        with self.transaction():
            for turn in self.turns(Direction.UNDO):
                if conversations is None or turn.conversation in conversations:
                    self._db.execute("UPDATE turns SET request = '(deleted)' WHERE id = ?", (turn.id,))
        with self._translating_errors():
            self._db.execute("VACUUM")  # Otherwise the words stay in unused parts of the file.

    def set_writing(self, turn: int, is_writing: bool) -> None:
        """Mark a turn for the duration of an edit, so that a crash in the edit can be detected."""
        self._db.execute("UPDATE turns SET is_writing = ? WHERE id = ?", (is_writing, turn))

    def interrupted_turns(self) -> list[int]:
        """Return the turns that were interrupted in an edit, an undo or a redo."""
        rows = self._db.execute("SELECT id FROM turns WHERE is_writing OR cut_short != ''")
        return [turn for (turn,) in rows]

    # Changes

    def add_changes(self, changes: Iterable[PathChange]) -> list[int]:
        """Record changes, and return their row ids."""
        query = "INSERT INTO changes (turn, ended, record) VALUES (?, ?, ?)"
        rows = [(change.turn, change.ended, pack(change)) for change in changes]
        return [self._db.execute(query, row).lastrowid or 0 for row in rows]

    def remove_changes(self, row_ids: Iterable[int]) -> None:
        self._db.executemany("DELETE FROM changes WHERE id = ?", [(row_id,) for row_id in row_ids])

    def set_undone(self, row_ids: Iterable[int], is_undone: bool) -> None:
        query = "UPDATE changes SET is_undone = ? WHERE id = ?"
        self._db.executemany(query, [(is_undone, row_id) for row_id in row_ids])

    def changes(self, turn: int, undone: bool = False) -> list[PathChange]:
        """Return a turn's changes that are in effect, or those that are `undone`."""
        return self._select_changes("turn = ? AND (is_undone != 0) = ?", turn, undone)

    def changes_since(self, time_ns: int, undone: bool = False) -> list[PathChange]:
        """Return the changes of all turns that ended after that time and are in effect, or are `undone`."""
        return self._select_changes("ended > ? AND (is_undone != 0) = ?", time_ns, undone)

    # Snapshots and command intervals

    def save_snapshot(self, turn: int, snapshot: TreeSnapshot) -> None:
        self._db.execute("REPLACE INTO snapshots VALUES (NULL, ?, ?)", (turn, pack_snapshot(snapshot)))

    def snapshot(self, turn: int) -> TreeSnapshot:
        row = self._db.execute("SELECT record FROM snapshots WHERE turn = ?", (turn,)).fetchone()
        if row is None:
            raise CorruptJournalError("a snapshot is missing")
        return unpack_snapshot(row[0])

    def latest_snapshot(self) -> TreeSnapshot:
        """Return the newest snapshot of any turn. It is only a cache, so a corrupt one counts as empty."""
        for (record,) in self._db.execute("SELECT record FROM snapshots ORDER BY id DESC LIMIT 1").fetchall():
            with suppress(CorruptJournalError):
                return unpack_snapshot(record)
        return TreeSnapshot({})

    def save_interval(self, interval: CommandInterval) -> None:
        self._db.execute("REPLACE INTO watches VALUES (?, ?)", (interval.turn, pack(interval)))

    def remove_interval(self, turn: int) -> None:
        self._db.execute("DELETE FROM watches WHERE turn = ?", (turn,))

    def open_intervals(self) -> list[CommandInterval]:
        rows = self._db.execute("SELECT record FROM watches")
        return [unpack(record, CommandInterval) for (record,) in rows]

    # Maintenance

    def expire_old_turns(self) -> None:
        """Delete old data. This needs the exclusive lock: a running turn has copies that no change refers to."""
        query = "DELETE FROM turns WHERE began < ? OR id NOT IN (SELECT turn FROM changes)"
        self._db.execute(query, (time.time() - _RETENTION_SECONDS,))
        query = "DELETE FROM turns WHERE id NOT IN (SELECT id FROM turns ORDER BY id DESC LIMIT ?)"
        self._db.execute(query, (_MAX_TURNS,))
        self._db.execute("DELETE FROM changes WHERE turn NOT IN (SELECT id FROM turns)")
        self._db.execute("DELETE FROM snapshots WHERE id < (SELECT max(id) FROM snapshots)")
        in_snapshot = {entry.digest for entry in self.latest_snapshot().entries.values()}
        unneeded = [(key,) for key in self._stored_digests() - self._digests_in_changes() - in_snapshot]
        self._db.executemany("DELETE FROM blobs WHERE digest = ?", unneeded)

    def verify(self) -> None:
        """Read everything, and raise at the first sign of corruption."""
        (result,) = self._db.execute("PRAGMA integrity_check(1)").fetchone()
        if result != "ok":
            raise CorruptJournalError(" ".join(result.split()))
        if not has_current_schema(self._db):
            raise CorruptJournalError("a table's definition is damaged")
        for interval in self.open_intervals():
            self.snapshot(interval.turn)
        turns = {turn.id for turn in self.turns(Direction.UNDO)}
        if any(change.turn not in turns for change in self._select_changes("TRUE")):
            raise CorruptJournalError("a turn is missing")
        if any(self._read_blob(key) is None for key in self._stored_digests() | self._digests_in_changes()):
            raise CorruptJournalError("the copy of a file is damaged")

    def _select_changes(self, condition: str, *values: object) -> list[PathChange]:
        query = f"SELECT id, record FROM changes WHERE {condition} ORDER BY ended, id"
        rows = self._db.execute(query, values)
        return [unpack(record, PathChange)._replace(row_ids=(row_id,)) for row_id, record in rows]

    def _digests_in_changes(self) -> set[str]:
        states = (state for change in self._select_changes("TRUE") for state in (change.before, change.after))
        return {state.digest for state in states if state.has_copy}

    def _stored_digests(self) -> set[str]:
        return {key for (key,) in self._db.execute("SELECT digest FROM blobs")}

    def _read_blob(self, key: str) -> bytes | None:
        for (compressed,) in self._db.execute("SELECT data FROM blobs WHERE digest = ?", (key,)).fetchall():
            with suppress(zlib.error, TypeError):
                data = zlib.decompress(compressed)
                return data if digest(data) == key else None
        return None

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        # SQLite's error message quotes a corrupt schema, which may not be valid UTF-8.
        except (sqlite3.Error, CorruptJournalError, UnicodeDecodeError) as error:
            raise_if_disk_full(self.folder, error)
            raise_if_transient(error, "the undo data")
            raise McError(
                f"The undo data in {self.folder} cannot be used ({first_line(error)}). "
                "`mc clean --undo` deletes it. First save what you need from its turn-* folders."
            ) from None

"""Where undo data lives: one private folder for each repository, with an SQLite file. This is user data."""

import fcntl
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from agent.workspace.undo.store.migrations import FORMAT, migrate
from agent.workspace.undo.store.records import Damaged
from indexer.base.errors import McError, first_line, raise_if_transient
from indexer.base.folders import check_disk_space, folder, make_private, root_key

JOURNAL_FILE = "journal.sqlite"
LOCK_FILE = "lock"  # It holds the root's path.
BUSY = "A turn is changing files here now. Let it end, or stop it, then try again."


def undo_folders() -> Path:
    return folder("data") / "undo"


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
        make_private(undo_folders())
        self.folder = make_private(undo_folder(root))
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

"""Records what one turn changes. Only what happens during a tool call counts as the agent's."""

import json
import os
import stat
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from agent.workspace.undo.journal import ABSENT, NOT_COPIED, UNSURE, Change, Journal, State
from indexer.api import WorkingTree, open_tree
from indexer.base.paths import LARGEST_FILE, is_closed, is_within, parents
from indexer.base.stamps import UNSETTLED, stamp
from indexer.base.text import digest

LARGEST_COPY = LARGEST_FILE
FOLDER = State(stat.S_IFDIR)
_TICK = 20_000_000  # File times lag the clock by up to this many nanoseconds.
_HEARTBEAT = 500_000_000

Snapshot = dict[str, tuple[str, State]]  # Each path's stamp and state.


class Recorder:
    def __init__(self, tree: WorkingTree, request: str) -> None:
        self._tree, self._request = tree, request
        self._journal: Journal | None = None
        self._turn, self._alive = 0, 0
        self._written: set[str] = set()
        self.job_runs_on = False

    def count(self) -> int:
        """Grows with every change."""
        query = "SELECT count(*) FROM changes WHERE turn = ?"
        return int(self._journal.db.execute(query, (self._turn,)).fetchone()[0]) if self._journal else 0

    @contextmanager
    def writing(self, path: str, old: bytes | None, new: bytes, mode: int) -> Iterator[None]:
        """Recorded before it happens: undoing a write that a crash prevented does nothing."""
        journal, mode = self._open(), stat.S_IFREG | mode
        self._written.add(path)
        with journal.transaction():
            last = journal.db.execute("SELECT coalesce(max(id), 0) FROM changes").fetchone()[0]
            for parent in parents(path):
                if not (journal.root / parent).exists():
                    journal.add(self._turn, Change(parent, ABSENT, FOLDER))
            before = ABSENT if old is None else State(mode, journal.keep(old))
            journal.add(self._turn, Change(path, before, State(mode, journal.keep(new))))
        try:
            yield
        except Exception:
            with journal.transaction():
                journal.db.execute("DELETE FROM changes WHERE turn = ? AND id > ?", (self._turn, last))
            raise

    @contextmanager
    def command(self) -> Iterator[None]:
        journal = self._open()
        with journal.transaction():
            before = self._catch_up(journal)
        ignored = self._tree.entries() - before.keys()
        time.sleep(_TICK / 1e9)  # So that what already existed is clearly older than the command.
        began = self._alive = time.time_ns()
        with journal.transaction():
            query = "UPDATE turns SET command_began = ?1, command_alive = ?1 WHERE id = ?2"
            journal.db.execute(query, (began, self._turn))
        try:
            yield
        finally:
            with journal.transaction():
                _record_command(journal, self._tree, self._turn, before, began, ignored=ignored)

    def heartbeat(self) -> None:
        """After a crash, this tells the command's changes from the ones that the user made later."""
        if self._journal and time.time_ns() - self._alive > _HEARTBEAT:
            self._alive = time.time_ns()
            with self._journal.transaction():
                query = "UPDATE turns SET command_alive = ? WHERE id = ?"
                self._journal.db.execute(query, (self._alive, self._turn))

    def close(self) -> list[str]:
        """Returns the files that the turn changed."""
        if self._journal is None:
            return []
        with closing(self._journal) as journal, journal.transaction():
            self._journal = None
            if self.job_runs_on:
                self._catch_up(journal)
            changes = journal.changes(self._turn)
        return [path for path, steps in changes.items() if FOLDER not in (steps[0].before, steps[-1].after)]

    def _catch_up(self, journal: Journal) -> Snapshot:
        """Between calls, a change is the user's; but beside a running build it may be either's."""
        last = _baseline(journal)
        now = _snapshot(journal, self._tree, last)
        for path, (_, state) in last.items() if self.job_runs_on else ():
            current = read_state(journal.root, path)[0] if path not in now else now[path][1]
            if state not in (current, FOLDER) and path not in self._written:
                journal.add(self._turn, Change(path, state, UNSURE))
        self._written.clear()
        return now

    def _open(self) -> Journal:
        if self._journal is None:
            journal = Journal(self._tree.root)
            with journal.transaction():
                if journal.lock_alone():
                    recover(journal)
                    journal.expire()
            journal.lock_shared()
            with journal.transaction():
                query = "INSERT INTO turns (request, began) VALUES (?, ?)"
                self._turn = journal.db.execute(query, (self._request, time.time())).lastrowid or 0
            self._journal = journal
        return self._journal


def recover(journal: Journal) -> None:
    """Finish the record of a command that was running when mc died."""
    query = "SELECT id, command_began, command_alive FROM turns WHERE command_began IS NOT NULL"
    for turn, began, alive in journal.db.execute(query).fetchall():
        _record_command(
            journal, open_tree(journal.root), turn, _baseline(journal), began, alive + 2 * _HEARTBEAT
        )


def read_state(root: Path, path: str) -> tuple[State, bytes | None]:
    """A path's state now, and its content if that may be copied."""
    file = root / path
    try:
        status = file.lstat()
        if stat.S_ISDIR(status.st_mode):
            return FOLDER, None
        if stat.S_ISLNK(status.st_mode):
            data = os.fsencode(os.readlink(file))
        elif stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_COPY and not is_closed(path):
            data = file.read_bytes()
        else:
            return State(status.st_mode, f"{NOT_COPIED}{status.st_size} {status.st_mtime_ns}"), None
    except PermissionError:
        return State(stat.S_IFREG, NOT_COPIED), None
    except OSError:
        return ABSENT, None
    return State(status.st_mode, digest(data)), data


def _baseline(journal: Journal) -> Snapshot:
    rows = journal.db.execute("SELECT * FROM baseline")
    return {json.loads(path): (taken, State(mode, name)) for path, taken, mode, name in rows}


def _snapshot(journal: Journal, tree: WorkingTree, known: Snapshot, also_known: bool = False) -> Snapshot:
    """Copies only the files whose stamp differs from `known`, and saves the result as the baseline."""
    tree.follow_folders()
    now, snapshot = time.time_ns(), Snapshot()
    paths = {*tree.files, *tree.folders, *tree.env_files, *(known if also_known else ())}
    links: set[str] = set()
    for path in sorted(paths - {""}):
        found = stamp(f"{journal.root}/{path}", now, follow_links=False)
        if found is None or (links and links.intersection(parents(path))):  # A folder became a link.
            continue
        if found != UNSETTLED and path in known and known[path][0] == str(found):
            snapshot[path] = known[path]
        else:
            state, data = read_state(journal.root, path)
            if data is not None:
                journal.keep(data)
            snapshot[path] = (str(found), state)
            journal.db.execute(
                "REPLACE INTO baseline VALUES (?, ?, ?, ?)", (json.dumps(path), str(found), *state)
            )
        if stat.S_ISLNK(snapshot[path][1].mode):
            links.add(path)
    gone = [(json.dumps(path),) for path in known.keys() - snapshot.keys()]
    journal.db.executemany("DELETE FROM baseline WHERE path = ?", gone)
    return snapshot


def _record_command(
    journal: Journal,
    tree: WorkingTree,
    turn: int,
    before: Snapshot,
    began: int,
    ended: int | None = None,
    ignored: Collection[str] = (),
) -> None:
    after = _snapshot(journal, tree, before, also_known=True)  # A file that is now ignored was not deleted.
    # A new path with an old time is a file that used to be ignored, or one whose folder was moved.
    moved = {state for path, (_, state) in before.items() if path not in after}
    for path in sorted(before.keys() | after.keys()):
        old, new = (side[path][1] if path in side else ABSENT for side in (before, after))
        if old == new or is_within(path, ignored):
            continue
        changed_at = _changed_at(journal.root, path)
        only_unignored = old == ABSENT and changed_at < began - _TICK and new not in moved
        if not only_unignored and (ended is None or changed_at <= ended or new == ABSENT):
            journal.add(turn, Change(path, old, new))
    journal.db.execute("UPDATE turns SET command_began = NULL WHERE id = ?", (turn,))


def _changed_at(root: Path, path: str) -> int:
    with suppress(OSError):
        return (root / path).lstat().st_ctime_ns
    return 0

"""Records what one turn changes. Only what happens during a tool call counts as the agent's."""

import asyncio
import stat
import threading
import time
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from functools import partial
from typing import NamedTuple

from agent.tasks import run_to_completion
from agent.workspace.undo.journal import ABSENT, FOLDER, UNSURE, Change, Journal, OpenCommand, Snapshot, State
from agent.workspace.undo.snapshots import changed_at, changes_by_command, read_state, take_snapshot
from indexer.api import WorkingTree, open_tree
from indexer.base.errors import McError
from indexer.base.paths import parents
from indexer.base.stamps import TICK

_HEARTBEAT = 500_000_000  # Nanoseconds.
_LONGEST_REQUEST = 200


class _OpenTurn(NamedTuple):
    journal: Journal
    id: int


class Recorder:
    """The journal opens at the first change, so a turn that only reads leaves no trace in it."""

    def __init__(self, tree: WorkingTree, request: str) -> None:
        self.job_runs_on = False  # A job that is no server may change files between calls.
        self._tree = tree
        self._request = request[:_LONGEST_REQUEST]
        self._turn: _OpenTurn | None = None
        self._written: set[str] = set()  # Since the last snapshot.

    @property
    def change_count(self) -> int:
        """A number that grows with every change."""
        return self._turn.journal.count_changes(self._turn.id) if self._turn else 0

    @contextmanager
    def recording_write(self, path: str, old: bytes | None, new: bytes, mode: int) -> Iterator[None]:
        """Record a write before it happens: undoing one that a crash prevented does nothing."""
        journal, turn = self._open()
        mode |= stat.S_IFREG
        self._written.add(path)
        with journal.transaction():
            new_folders = [parent for parent in parents(path) if not (journal.root / parent).exists()]
            changes = [Change(name, ABSENT, FOLDER) for name in new_folders]
            before = ABSENT if old is None else State(mode, journal.store(old))
            changes.append(Change(path, before, State(mode, journal.store(new))))
            change_ids = [journal.add_change(turn, change) for change in changes]
        try:
            yield
        except Exception:
            with journal.transaction():
                journal.remove_changes(change_ids)
            raise

    @asynccontextmanager
    async def recording_command(self) -> AsyncIterator[None]:
        """Record whatever changes in the tree while the block runs."""
        cancelled = threading.Event()  # The first snapshot of a large tree takes long.
        before = await run_to_completion(partial(self._catch_up, cancelled), on_cancel=cancelled.set)
        ignored = self._tree.entries() - before.keys()
        await asyncio.sleep(TICK / 1e9)  # So that what already existed is clearly older than the command.
        began = time.time_ns()
        self._note_command(began)
        heartbeat = asyncio.create_task(self._keep_noting_command(began))
        try:
            yield
        finally:
            heartbeat.cancel()
            await run_to_completion(partial(self._end_command, before, began, ignored))

    def close(self) -> list[str]:
        """End the record, and return the files that the turn changed."""
        if self._turn is None:
            return []
        journal, turn = self._turn
        with closing(journal):
            if self.job_runs_on:
                self._catch_up()
            with journal.transaction():
                changes = journal.changes(turn)
        self._turn = None
        return [path for path, steps in changes.items() if FOLDER not in (steps[0].before, steps[-1].after)]

    def _open(self) -> _OpenTurn:
        if self._turn is None:
            journal = Journal(self._tree.root)
            with journal.transaction():
                if journal.try_exclusive_lock():
                    recover(journal)
                    journal.expire()
            journal.take_shared_lock()
            with journal.transaction():
                self._turn = _OpenTurn(journal, journal.begin_turn(self._request))
        return self._turn

    def _catch_up(self, cancelled: threading.Event | None = None) -> Snapshot:
        """Take a snapshot. A change between calls is the user's, but beside a running job it may be either's."""
        journal, turn = self._open()
        with journal.transaction():
            previous = journal.baseline()
            snapshot = take_snapshot(journal, self._tree, previous, cancelled=cancelled)
            if self.job_runs_on:
                for change in self._unexplained_changes(previous, snapshot):
                    journal.add_change(turn, change)
        self._written.clear()
        return snapshot

    def _unexplained_changes(self, previous: Snapshot, snapshot: Snapshot) -> Iterator[Change]:
        for path, entry in previous.items():
            if path in snapshot:
                current = snapshot[path].state
            else:
                current, _ = read_state(self._tree.root, path)
            if entry.state not in (current, FOLDER) and path not in self._written:
                yield Change(path, entry.state, UNSURE)

    def _note_command(self, began: int) -> None:
        journal, turn = self._open()
        with journal.transaction():
            journal.note_command(OpenCommand(turn, began, last_alive=time.time_ns()))

    async def _keep_noting_command(self, began: int) -> None:
        """Write heartbeats. After a crash, the last one tells the command's changes from the user's."""
        while True:
            await asyncio.sleep(_HEARTBEAT / 1e9)
            with suppress(McError):  # A lasting failure is reported when the command ends.
                self._note_command(began)

    def _end_command(self, before: Snapshot, began: int, ignored: Collection[str]) -> None:
        journal, turn = self._open()
        with journal.transaction():
            for change in changes_by_command(journal, self._tree, before, began, ignored):
                journal.add_change(turn, change)
            journal.close_command(turn)


def recover(journal: Journal) -> None:
    """Finish the record of each command that was running when mc died."""
    for command in journal.open_commands():
        died = command.last_alive + 2 * _HEARTBEAT
        for change in changes_by_command(journal, open_tree(journal.root), journal.baseline(), command.began):
            if change.after == ABSENT or changed_at(journal.root / change.path) <= died:
                journal.add_change(command.turn, change)
        journal.close_command(command.turn)

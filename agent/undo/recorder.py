"""Records what one turn changes. Only what happens during a tool call counts as the agent's."""

import os
import stat
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from functools import partial

from agent.tasks import run_to_completion
from agent.undo import git
from agent.undo.attribution import begin_watch, end_watch, recover
from agent.undo.changes import ABSENT, FOLDER, NO_HEAD, NOT_COPIED, Change, Origin, State, by_path
from agent.undo.journal import Journal
from agent.undo.records import Snapshot, Watch
from agent.undo.snapshots import take_snapshot
from indexer.common.errors import McError
from indexer.common.paths import parents
from indexer.common.text import pluralize
from indexer.files.tree import WorkingTree

SHORTEST_PAUSE = 0.2  # Seconds.
_REST = 20  # In a large tree, a pause is this many times as long as the beat before it.


class Heartbeat:
    """It beats in a thread, until `stop`."""

    def __init__(self, journal: Journal, watch: Watch, snapshot: Snapshot) -> None:
        self._journal = journal
        self._watch = watch
        self._snapshot = snapshot
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> Watch:
        """Returns the watch as of now, which stands in should the command's end not be stored."""
        self._stopped.set()
        self._thread.join()
        return self._watch._replace(alive=time.time_ns())

    def _run(self) -> None:
        pause = SHORTEST_PAUSE
        while not self._stopped.wait(pause):
            began = time.thread_time()
            with suppress(McError):  # A lasting failure is reported when the command ends.
                self._beat()
            pause = max(SHORTEST_PAUSE, (time.thread_time() - began) * _REST)

    def _beat(self) -> None:
        """A file's own times tell when it changed. A deletion leaves no time, so it is noted here."""
        alive = time.time_ns()
        prefix = f"{self._journal.root}/"
        gone = tuple(path for path in self._snapshot.entries if not os.path.lexists(prefix + path))
        self._watch = self._watch._replace(alive=alive, gone=gone)
        with self._journal.transaction():
            self._journal.save_watch(self._watch)


_LONGEST_REQUEST = 200


class UndoRecorder:
    """The journal opens at the first change, so a turn that only reads leaves no trace in it.

    Helpers share their turn's recorder. Commands that overlap have one watch, from the first start to the last end.
    """

    def __init__(
        self,
        tree: WorkingTree,
        request: str,
        conversation: str = "",
        warn: Callable[[str], object] = lambda message: None,
    ) -> None:
        self.change_count = 0  # It grows with every change to a file.
        self._tree = tree
        self._request = request[:_LONGEST_REQUEST]
        self._conversation = conversation
        self._warn = warn
        self._journal: Journal | None = None
        self._turn = 0
        self._snapshot = Snapshot({})  # The latest.
        self._watch: Watch | None = None  # Still open, because a job runs on or its end could not be stored.
        self._between_calls = Watch(0, 0, NO_HEAD)  # From the end of the last command.
        self._commands: set[object] = set()  # Those that run now.
        self._heartbeat: Heartbeat | None = None
        self._lock = threading.Lock()  # Snapshots are taken in threads.

    @contextmanager
    def recording_write(self, path: str, old: bytes | None, new: bytes, mode: int) -> Iterator[None]:
        """Record a write before it happens: undoing one that a crash prevented does nothing."""
        with self._lock:
            journal = self._open()
        mode |= stat.S_IFREG
        head = git.read_head(journal.root)
        with journal.transaction():
            states = {name: (ABSENT, FOLDER) for name in parents(path) if not (journal.root / name).exists()}
            before = ABSENT if old is None else State(mode, journal.store(old))
            states[path] = (before, State(mode, journal.store(new)))
            changes = [Change(name, *states[name], Origin.PLANNED, head, turn=self._turn) for name in states]
            planned = journal.add_changes(map(_made_now, changes))
            journal.set_writing(self._turn, True)
            journal.note_activity(self._turn)
        failure = None
        has_run = False
        try:
            with journal.transaction():
                try:
                    yield
                except Exception as error:
                    failure = error
                has_run = True
                journal.remove_changes(planned)
                journal.set_writing(self._turn, False)
                if not failure:
                    journal.add_changes(_made_now(change._replace(origin=Origin.EDIT)) for change in changes)
        except McError:
            if not has_run:  # Otherwise the plan stands as the record.
                raise
        if failure:
            raise failure
        self.change_count += 1

    @asynccontextmanager
    async def recording_command(self) -> AsyncIterator[None]:
        """Record whatever changes in the tree while the block runs."""
        cancelled = threading.Event()  # The first snapshot of a large tree without git takes long.
        command = object()
        try:
            warning = await run_to_completion(partial(self._begin_command, command, cancelled), cancelled.set)
            if warning:
                self._warn(warning)
            yield
        finally:
            await run_to_completion(partial(self._end_command, command))

    def keep_watching(self) -> None:
        """Call this after a command whose job runs on. What changes until the next one is in doubt."""
        with self._lock:
            if self._commands:
                return
            journal = self._open()
            self._watch = self._between_calls
            with journal.transaction():
                journal.save_watch(self._watch)

    def close(self) -> list[str]:
        """End the record, and return the files that the turn changed."""
        if self._journal is None:
            return []
        with closing(self._journal) as journal:
            with suppress(McError):  # The watch is in the journal, and ends when that is next opened.
                self._end_watch(on_time=False)
            self._journal = None
            with journal.transaction():
                chains = by_path(journal.changes(self._turn))
        return [path for path, chain in chains.items() if any(change.is_of_a_file for change in chain)]

    def _open(self) -> Journal:
        if self._journal is None:
            journal = Journal(self._tree.root)
            try:
                with journal.transaction():
                    if journal.is_alone:
                        recover(journal)
                        journal.expire()
                    self._turn = journal.begin_turn(self._request, self._conversation)
            except BaseException:
                journal.close()
                raise
            journal.share()
            self._journal = journal
        return self._journal

    def _begin_command(self, command: object, cancelled: threading.Event) -> str | None:
        with self._lock:
            warning = None if self._commands else self._begin_watch(cancelled)
            self._commands.add(command)
        return warning

    def _begin_watch(self, cancelled: threading.Event) -> str | None:
        """Returns a warning if there are new files that undo cannot bring back."""
        journal = self._open()
        self._end_watch(on_time=False)
        with journal.transaction():
            previous = self._snapshot if self._snapshot.entries else journal.latest_snapshot()
            snapshot = take_snapshot(journal, self._tree, previous, cancelled)
            if snapshot != self._snapshot or not snapshot.entries:
                journal.save_snapshot(self._turn, snapshot)
            watch = begin_watch(journal.root, self._turn)
            journal.save_watch(watch)
            journal.note_activity(self._turn)
        self._snapshot = snapshot
        self._watch = watch
        self._heartbeat = Heartbeat(journal, watch, snapshot)
        return _warning_of_uncopied(previous, snapshot)

    def _end_command(self, command: object) -> None:
        with self._lock:
            self._commands.discard(command)
            if self._heartbeat and not self._commands:
                self._watch = self._heartbeat.stop()
                self._heartbeat = None
                self._end_watch(on_time=True)

    def _end_watch(self, on_time: bool) -> None:
        if self._journal is None or self._watch is None:
            return
        with self._journal.transaction():
            ending = end_watch(self._journal, self._tree, self._watch, self._snapshot, on_time)
            self._journal.note_activity(self._turn)
            if ending.snapshot != self._snapshot:
                self._journal.save_snapshot(self._turn, ending.snapshot)
        self._between_calls = ending.next_watch
        self._snapshot = ending.snapshot
        self._watch = None
        self.change_count += len([change for change in ending.changes if change.is_of_a_file])


def _made_now(change: Change) -> Change:
    now = time.time_ns()
    return change._replace(began=now, ended=now)


def _warning_of_uncopied(previous: Snapshot, snapshot: Snapshot) -> str | None:
    known, uncopied = (
        {path: entry.size for path, entry in one.entries.items() if entry.digest.startswith(NOT_COPIED)}
        for one in (previous, snapshot)
    )
    if uncopied.keys() <= known.keys():
        return None
    largest = max(uncopied, key=uncopied.__getitem__)
    size = f"{sum(uncopied.values()) / 1e6:,.0f} MB"
    return f"Undo keeps no copy of {pluralize(len(uncopied), 'large file')} ({size}), such as {largest}."

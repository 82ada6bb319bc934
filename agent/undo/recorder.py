"""Record what one turn changes. Only changes made during a tool call count as the agent's."""

import os
import stat
import threading
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from agent.tasks import run_to_completion
from agent.undo import git
from agent.undo.attribution import begin_interval, end_interval, recover_interrupted_turns
from agent.undo.changes import (
    ABSENT,
    FOLDER,
    NO_HEAD,
    NOT_COPIED,
    ChangeOrigin,
    FileState,
    PathChange,
    find_renames,
    squash_by_path,
)
from agent.undo.journal import Journal
from agent.undo.records import CommandInterval, SnapshotEntry, TreeSnapshot
from agent.undo.snapshots import snapshot_before_command
from indexer.common.errors import McError
from indexer.common.paths import MAX_FILE_BYTES, parents
from indexer.common.text import pluralize
from indexer.files.folder_kinds import DEPENDENCY_OR_BUILD_NAME
from indexer.files.tree import WorkingTree

MIN_HEARTBEAT_SECONDS = 0.2
_PAUSE_TO_WORK_RATIO = 20  # In a large tree, wait this many times as long as the last heartbeat took.
_MAX_REQUEST_LENGTH = 200
_MAX_CHECKED_FILES = 200  # Of those that one command edits.
_MAX_PROTECTED_FILES = 200  # In one folder. Each costs the sandbox a mount.


class UndoRecorder:
    """Records one turn, and its subagents. The journal is opened at the first change.

    Commands that overlap share one interval, from the first start to the last end.
    """

    def __init__(
        self,
        tree: WorkingTree,
        request: str,
        conversation: str = "",
        warn: Callable[[str], object] = lambda message: None,
    ) -> None:
        self.change_count = 0  # Changes to files so far.
        self._tree = tree
        self._request = request[:_MAX_REQUEST_LENGTH]
        self._conversation = conversation
        self._warn = warn
        self._journal: Journal | None = None
        self._turn = 0
        self._snapshot = TreeSnapshot({})  # The latest.
        # Stays open after a command if its job keeps running, or if its end could not be stored.
        self._interval: CommandInterval | None = None
        self._next_interval = CommandInterval(0, 0, NO_HEAD)  # Starts at the end of the last command.
        self._running_commands: set[object] = set()
        self._commands = ""  # The text of those in the open interval.
        self._heartbeat: _Heartbeat | None = None
        self._lock = threading.Lock()  # Snapshots are taken in threads.

    @contextmanager
    def recording_write(self, path: str, old: bytes | None, new: bytes, mode: int) -> Iterator[None]:
        """Record the write that the block makes. It is logged in advance, so that a crash cannot hide it."""
        with self._lock:
            journal = self._open_journal()
        mode |= stat.S_IFREG
        head = git.read_head(journal.root)
        with journal.transaction():
            before = ABSENT if old is None else FileState(mode, journal.store_content(old))
            after = FileState(mode, journal.store_content(new))
            edit = PathChange(path, before, after, ChangeOrigin.PLANNED, head, turn=self._turn)
            new_folders = [name for name in parents(path) if not (journal.root / name).exists()]
            changes = [*(edit._replace(path=name, before=ABSENT, after=FOLDER) for name in new_folders), edit]
            planned_rows = journal.add_changes(map(_timestamped, changes))
            journal.set_writing(self._turn, True)
            journal.mark_turn_active(self._turn)
        failure = None
        has_run = False
        try:
            with journal.transaction():
                try:
                    yield
                except Exception as error:
                    failure = error
                has_run = True
                journal.remove_changes(planned_rows)
                journal.set_writing(self._turn, False)
                if not failure:
                    edits = (change._replace(origin=ChangeOrigin.EDIT) for change in changes)
                    journal.add_changes(map(_timestamped, edits))
        except McError:
            if not has_run:  # If only the commit failed, the planned changes record the write.
                raise
        if failure:
            raise failure
        self.change_count += 1

    @asynccontextmanager
    async def recording_command(self, command: str = "") -> AsyncIterator[dict[str, bytes | None]]:
        """Record whatever changes in the tree while the block runs.

        Afterwards, the dict has the old content of each source file that it edited, or None for a new one.
        """
        old_contents: dict[str, bytes | None] = {}
        cancelled = threading.Event()  # The first snapshot of a large tree without git is slow.
        token = object()
        try:
            begin = partial(self._begin_command, token, command, cancelled)
            if warning := await run_to_completion(begin, cancelled.set):
                self._warn(warning)
            yield old_contents
        finally:
            old_contents |= await run_to_completion(partial(self._end_command, token))

    def irreplaceable_paths(self) -> set[Path]:
        """Return what the running command could destroy for good: it has no copy, and no command made it."""
        uncopied = {
            path: entry.state
            for path, entry in _uncopied(self._snapshot).items()
            if entry.is_unlisted or entry.size > MAX_FILE_BYTES
        }
        if not uncopied:
            return set()
        with self._lock, (journal := self._open_journal()).transaction():
            generated = _generated_states(journal.changes_since(0))
        paths = [path for path, state in uncopied.items() if state not in generated]
        counts = Counter(parent for path in paths for parent in parents(path) if parent)
        crowded = {folder for folder, count in counts.items() if count > _MAX_PROTECTED_FILES}
        return {journal.root / next(filter(crowded.__contains__, parents(path)), path) for path in paths}

    def keep_interval_open(self) -> None:
        """Keep recording after a command whose job runs on. Changes until the next command get an unknown origin."""
        with self._lock:
            if self._running_commands:
                return
            journal = self._open_journal()
            self._interval = self._next_interval
            with journal.transaction():
                journal.save_interval(self._interval)

    def close(self) -> list[str]:
        """Finish the record, and return the files that the turn changed."""
        if self._journal is None:
            return []
        with closing(self._journal) as journal:
            with suppress(McError):  # The interval is in the journal, so the next recovery will end it.
                self._end_interval()
            self._journal = None
            with journal.transaction():
                by_path = squash_by_path(journal.changes(self._turn))
        return [path for path, changes in by_path.items() if any(change.is_source_file for change in changes)]

    def _open_journal(self) -> Journal:
        if self._journal is None:
            journal = Journal(self._tree.root)
            try:
                with journal.transaction():
                    if journal.is_exclusive:
                        recover_interrupted_turns(journal)
                        journal.expire_old_turns()
                    self._turn = journal.begin_turn(self._request, self._conversation)
            except BaseException:
                journal.close()
                raise
            journal.downgrade_to_shared_lock()
            self._journal = journal
        return self._journal

    def _begin_command(self, token: object, command: str, cancelled: threading.Event) -> str | None:
        with self._lock:
            warning = None if self._running_commands else self._begin_interval(cancelled)
            self._commands = f"{self._commands} {command}" if self._running_commands else command
            self._running_commands.add(token)
        return warning

    def _begin_interval(self, cancelled: threading.Event) -> str | None:
        """Take a snapshot and start the heartbeat. Return a warning if new files were too large to copy."""
        journal = self._open_journal()
        self._end_interval()
        with journal.transaction():
            is_same_turn = bool(self._snapshot.entries)
            previous = self._snapshot if is_same_turn else journal.latest_snapshot()
            snapshot = snapshot_before_command(journal, self._tree, previous, is_same_turn, cancelled)
            if snapshot != self._snapshot or not snapshot.entries:
                journal.save_snapshot(self._turn, snapshot)
            interval = begin_interval(journal.root, self._turn)
            journal.save_interval(interval)
            journal.mark_turn_active(self._turn)
        self._snapshot = snapshot
        self._interval = interval
        self._heartbeat = _Heartbeat(journal, interval, snapshot)
        return _uncopied_files_warning(previous, snapshot)

    def _end_command(self, token: object) -> dict[str, bytes | None]:
        with self._lock:
            self._running_commands.discard(token)
            if self._heartbeat and not self._running_commands:
                self._interval = self._heartbeat.stop()
                self._heartbeat = None
                return self._old_contents(self._end_interval(self._commands))
        return {}

    def _old_contents(self, changes: list[PathChange]) -> dict[str, bytes | None]:
        edits = [change for change in changes if change.is_source_file and not change.lacks_copy]
        edits = [change for change in edits if not _is_build_output(change)]
        with (journal := self._open_journal()).transaction():
            return {change.path: journal.load_content(change.before) for change in edits[:_MAX_CHECKED_FILES]}

    def _end_interval(self, commands: str | None = None) -> list[PathChange]:
        if self._journal is None or self._interval is None:
            return []
        with self._journal.transaction():
            result = end_interval(self._journal, self._tree, self._interval, self._snapshot, commands)
            self._journal.mark_turn_active(self._turn)
            if result.snapshot != self._snapshot:
                self._journal.save_snapshot(self._turn, result.snapshot)
        self._next_interval = result.next_interval
        self._snapshot = result.snapshot
        self._interval = None
        self.change_count += sum(change.is_source_file for change in result.changes)
        return result.changes


def _is_build_output(change: PathChange) -> bool:
    """Return whether a file is new in a folder such as `target`, which a young project may not ignore yet."""
    folders = change.path.split("/")[:-1]
    return change.before == ABSENT and any(map(DEPENDENCY_OR_BUILD_NAME.fullmatch, folders))


class _Heartbeat:
    """A thread that records that a command is still running. After a crash, later changes are not attributed to it."""

    def __init__(self, journal: Journal, interval: CommandInterval, snapshot: TreeSnapshot) -> None:
        self._interval = interval
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(journal, snapshot), daemon=True)
        self._thread.start()

    def stop(self) -> CommandInterval:
        """Stop, and return the interval as of now, for use in case the command's end cannot be stored."""
        self._stopped.set()
        self._thread.join()
        return self._interval._replace(last_heartbeat=time.time_ns())

    def _run(self, journal: Journal, snapshot: TreeSnapshot) -> None:
        prefix = f"{journal.root}/"
        pause = MIN_HEARTBEAT_SECONDS
        while not self._stopped.wait(pause):
            began = time.thread_time()
            now = time.time_ns()
            # A deletion leaves no timestamp of its own.
            deleted = tuple(path for path in snapshot.entries if not os.path.lexists(prefix + path))
            self._interval = self._interval._replace(last_heartbeat=now, deleted=deleted)
            with suppress(McError), journal.transaction():  # The command's end reports a lasting failure.
                journal.save_interval(self._interval)
            pause = max(MIN_HEARTBEAT_SECONDS, (time.thread_time() - began) * _PAUSE_TO_WORK_RATIO)


def _timestamped(change: PathChange) -> PathChange:
    now = time.time_ns()
    return change._replace(began=now, ended=now)


def _generated_states(changes: list[PathChange]) -> set[FileState]:
    """Return the states of the files that commands created, and that only commands have changed since."""
    moved = {rename.target for rename in find_renames(changes)}
    generated = {ABSENT}
    for change in changes:
        if change.origin is ChangeOrigin.COMMAND and change.before in generated and change not in moved:
            generated.add(change.after)
    return generated


def _uncopied_files_warning(previous: TreeSnapshot, snapshot: TreeSnapshot) -> str | None:
    uncopied = _uncopied(snapshot)
    if uncopied.keys() <= _uncopied(previous).keys():
        return None
    largest = max(uncopied, key=lambda path: uncopied[path].size)
    if stat.S_ISDIR(uncopied[largest].mode):
        return f"Undo keeps no copy of {largest}, which has too many files."
    total = f"{sum(entry.size for entry in uncopied.values()) / 1e6:,.0f} MB"
    return f"Undo keeps no copy of {pluralize(len(uncopied), 'large file')} ({total}), such as {largest}."


def _uncopied(snapshot: TreeSnapshot) -> dict[str, SnapshotEntry]:
    return {path: entry for path, entry in snapshot.entries.items() if entry.digest.startswith(NOT_COPIED)}

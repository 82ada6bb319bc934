"""Runs the `IndexUpdater` in one thread, in short steps, and runs tasks on snapshots between the steps."""

import json
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from indexer.common.build import BUILD_FINGERPRINT
from indexer.common.errors import CorruptStoreError, McError, TransientError, raise_if_transient
from indexer.common.filesystem import raise_if_disk_full, sizes_and_ctimes
from indexer.embeddings.vector_index import VectorIndex
from indexer.files.tree import WorkingTree
from indexer.files.watcher import LARGE_TREE, Watcher
from indexer.protocol import BuildProgress
from indexer.storage.catalog import CATALOG_FILE
from indexer.storage.keywords import KEYWORDS_FOLDER
from indexer.storage.snapshot import IndexSnapshot, RequestCancelled
from indexer.storage.updater import IndexUpdater
from indexer.storage.worker_pools import WorkerPools
from indexer.storage.worktrees import copy_from_main_worktree

Result = TypeVar("Result")
FileSelector = Callable[[IndexUpdater], list[str]]  # Selects the pending files that a request needs most.

SAVED_TREE = "tree.pickle"
_SHUTDOWN_MARKER = "clean-shutdown.json"
_STORE_FILES = (CATALOG_FILE, f"{CATALOG_FILE}-wal", f"{KEYWORDS_FOLDER}/*/*", SAVED_TREE)
_STORE_ERRORS = (CorruptStoreError, sqlite3.DatabaseError, OSError)

_LONG_BUILD_SECONDS = 10  # With more time left, a first build may answer from the likely files.
_FLUSH_DELAY_SECONDS = 0.5  # With no request.
_MIN_BUILD_FILES = 100  # A smaller update does not count as a build.
_MAX_BYTES_ALWAYS_VERIFIED = 50_000_000  # A larger catalog is verified only after an unclean shutdown.
_MAX_AWAITED_VECTORS = 50_000  # A search does not wait for a larger store to load.
_MAX_RUNS = 3  # Of a task whose files keep changing while it runs.


@dataclass
class Task(Generic[Result]):
    """A function to run on a snapshot that has every save from before `requested_at`."""

    function: Callable[[IndexSnapshot], Result]
    select_files: FileSelector | None = None  # If given, a long first build runs it once those are indexed.
    cancelled: threading.Event = field(default_factory=threading.Event)
    requested_at: float = field(default_factory=time.monotonic)
    stale_paths: Collection[str] = ()  # To be indexed again, although their stamps are unchanged.


class IndexWriter:
    def __init__(
        self,
        root: Path,
        folder: Path,
        max_size: int,
        vectors: VectorIndex,
        notify: Callable[[str], None],
        on_change: Callable[[], None],
    ) -> None:
        self.counts = (0, 0)  # Of files with chunks, and of chunks.
        self._folder = folder
        self._max_size = max_size
        self._vectors = vectors
        self._notify = notify
        self._was_shut_down_cleanly = consume_shutdown_marker(folder)
        self._tree = WorkingTree(root, notify)
        self.watcher = Watcher(self._tree, folder, on_change, notify)
        self._workers = WorkerPools()
        self._subscribers: list[SimpleQueue[str]] = []
        self._repair_lock = threading.Lock()
        self._erase_count = 0
        self._thread = ThreadPoolExecutor(1)
        # Only that thread changes the rest.
        self._updater: IndexUpdater | None = None
        self._erase_before_opening = False
        self._last_sweep_started_at = 0.0
        self._last_batch_ended_at = 0.0
        self._open_snapshots = 0
        self._is_tree_saved = False
        self._is_flush_scheduled = False

    @property
    def is_open(self) -> bool:
        return self._updater is not None

    def is_building(self) -> bool:
        return self.progress().total > _MIN_BUILD_FILES

    def progress(self) -> BuildProgress:
        updater = self._updater
        return updater.pending.progress() if updater else BuildProgress("files", 0, 0)

    def run(self, task: Task[Result]) -> Result:
        """Run a task. If a store fails, reopen the stores and retry, then erase them and retry."""
        erase_count = self._erase_count
        failures = 0
        while True:
            try:
                return self._run_until_current(task)
            except _STORE_ERRORS as error:
                failures += 1
                # A rebuild would not help if the cause is outside the index.
                raise_if_disk_full(self._folder, error)
                raise_if_transient(error, "the index")
                if failures > 2 or isinstance(error, PermissionError):
                    raise McError(f"The index in {self._folder} cannot be written: {error}.") from None
                with self._repair_lock:
                    if self._erase_count == erase_count:  # Otherwise another request has repaired it.
                        self._repair(error, erase=failures == 2)

    @contextmanager
    def subscribe(self) -> Iterator[SimpleQueue[str]]:
        """Yield a queue that receives the path of each file whose content changes in the index."""
        queue: SimpleQueue[str] = SimpleQueue()
        self._subscribers.append(queue)
        try:
            yield queue
        finally:
            self._subscribers.remove(queue)

    def reopen(self, erase: bool = False) -> None:
        """Have the next step reopen the stores, which verifies them. With `erase`, they start empty."""
        if erase:
            self._erase_count += 1
        self._thread.submit(self._close_stores, erase)

    def close(self, owns_folder: bool) -> None:
        if owns_folder and (self.is_open or self._was_shut_down_cleanly):
            with suppress(OSError):
                write_shutdown_marker(self._folder)
        self._workers.close()

    def _run_until_current(self, task: Task[Result]) -> Result:
        """Run a task, and again if its result quotes a file that has changed."""
        for _ in range(_MAX_RUNS):
            updater, snapshot = self._wait_for_snapshot(task)
            try:
                result = task.function(snapshot)
                task.stale_paths = snapshot.changed_on_disk(_paths_with_text(result))
            finally:
                self._thread.submit(self._release, updater, snapshot)
            if not task.stale_paths:
                break
            task.requested_at = time.monotonic()
        return result

    def _wait_for_snapshot(self, task: Task[Any]) -> tuple[IndexUpdater, IndexSnapshot]:
        selected: list[str] | None = None
        while True:
            updater, snapshot = self._thread.submit(self._step, task, time.monotonic(), selected).result()
            if snapshot:
                return updater, snapshot
            if task.cancelled.is_set():
                raise RequestCancelled
            if task.select_files and selected is None and _is_long_first_build(updater):
                selected = task.select_files(updater)

    def _repair(self, error: Exception, erase: bool) -> None:
        if erase:
            reason = error if isinstance(error, CorruptStoreError) else f"its catalog failed ({error})"
            self._notify(f"Rebuilding the index: {reason}.")
        self.reopen(erase)

    # The methods below run in the writer's thread.

    def _step(
        self, task: Task[Any], queued_at: float, selected: list[str] | None
    ) -> tuple[IndexUpdater, IndexSnapshot | None]:
        """Look for changes and index one batch of files. Take a snapshot if the request needs no more."""
        with self._closing_on_error():
            updater = self._updater or self._open_stores()
            updater.mark_stale(task.stale_paths)
            task.stale_paths = ()
            if self._last_sweep_started_at <= task.requested_at:  # Simultaneous requests share a sweep.
                started_at = time.monotonic()
                self._notify_subscribers(updater.sweep(self.watcher.take_changes()))
                self._last_sweep_started_at = started_at
            needed = None if selected is None else [*updater.stale_paths(), *selected]
            # Requests that queued together also share a batch. Otherwise a request that could be answered
            # early would wait for one batch for each of them.
            shares_last_batch = updater.pending and needed is None and queued_at < self._last_batch_ended_at
            if not (shares_last_batch or _can_answer_early(updater, needed)):
                self._notify_subscribers(updater.index_batch(needed or ()))
                self._last_batch_ended_at = time.monotonic()
            self.counts = updater.keywords.counts()
            if updater.pending:
                self.watcher.wake()  # It continues the build even if this request is cancelled.
                if not _can_answer_early(updater, needed):
                    return updater, None
            snapshot = updater.snapshot()
            self._open_snapshots += 1
            snapshot.cancelled = task.cancelled
            snapshot.wait_for_vectors = not updater.pending and self._vectors_load_quickly()
            return updater, snapshot

    def _release(self, updater: IndexUpdater, snapshot: IndexSnapshot) -> None:
        self._open_snapshots -= 1
        if updater is self._updater:
            updater.release_snapshot(snapshot)
        else:
            snapshot.catalog.close()
        if not self._is_flush_scheduled:
            self._schedule_flush()
        self._do_deferred_work()

    def _schedule_flush(self) -> None:
        flush = partial(self._flush_if_idle, since=self._last_sweep_started_at)
        threading.Timer(_FLUSH_DELAY_SECONDS, self._thread.submit, [flush]).start()
        self._is_flush_scheduled = True

    def _flush_if_idle(self, since: float) -> None:
        self._is_flush_scheduled = False
        if self._last_sweep_started_at != since:
            self._schedule_flush()
        elif self._updater and not self._updater.pending:
            with self._closing_on_error():
                self._updater.flush()
                self._updater.catalog.checkpoint()

    def _do_deferred_work(self) -> None:
        """Do the work that can wait until a request has its answer."""
        if not (updater := self._updater):
            return
        self.watcher.update_watches()
        if updater.pending:
            return
        self._vectors.start()
        if not self._open_snapshots:
            self._workers.shrink()
            with suppress(TransientError):
                self._workers.parsers.warm_up()  # For the next save.
        with self._closing_on_error():
            updater.facts.save()
            updater.facts.prefetch_next_batch(lambda: self._thread.submit(self._do_deferred_work))
        if len(self._tree.files) > LARGE_TREE and self._tree.was_listed and not self._is_tree_saved:
            self._is_tree_saved = True  # Once is enough, because a restored tree detects later changes.
            self._tree.save(self._folder / SAVED_TREE)

    def _open_stores(self) -> IndexUpdater:
        if self._erase_before_opening:
            IndexUpdater.erase(self._folder)
            self._erase_before_opening = False
        elif not (self._folder / CATALOG_FILE).exists():
            copy_from_main_worktree(self._tree.root, self._folder)
        was_clean = self._was_shut_down_cleanly
        self._was_shut_down_cleanly = False
        if was_clean:
            self._tree.restore(self._folder / SAVED_TREE)
        else:
            (self._folder / SAVED_TREE).unlink(missing_ok=True)
            self._is_tree_saved = False
        catalog = self._folder / CATALOG_FILE
        verify = not (was_clean and catalog.exists() and catalog.stat().st_size > _MAX_BYTES_ALWAYS_VERIFIED)
        updater = IndexUpdater(self._tree, self._folder, self._max_size, self._workers, self._vectors, verify)
        self._updater = updater
        self._last_sweep_started_at = 0.0
        self.counts = updater.keywords.counts()
        if updater.is_first_build:
            self._workers.parsers.warm_up(2)  # They start while the files are being listed.
        if any(self.counts) and self._vectors_load_quickly():
            self._vectors.start()  # In other cases it starts later, and leaves the CPU to the first answer.
        return updater

    def _close_stores(self, erase: bool = False) -> None:
        updater = self._updater
        self._updater = None
        self._erase_before_opening |= erase
        self._was_shut_down_cleanly = False
        if updater:
            updater.close()

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self._close_stores()  # Their state in memory is ahead of what they have committed.
            raise

    def _vectors_load_quickly(self) -> bool:
        _, chunks = self.counts
        return chunks <= _MAX_AWAITED_VECTORS and self._vectors.has_saved_vectors

    def _notify_subscribers(self, changed_paths: list[str]) -> None:
        for queue in list(self._subscribers):
            for path in changed_paths:
                queue.put(path)


def _paths_with_text(result: object) -> list[str]:
    """Return the files whose text a result contains."""
    if not isinstance(result, dict):
        return []
    lists = [value for value in result.values() if isinstance(value, list)]
    return [item["path"] for items in lists for item in items if isinstance(item, dict) and "text" in item]


def _is_long_first_build(updater: IndexUpdater) -> bool:
    return updater.is_first_build and (updater.pending.progress().seconds_left or 0) > _LONG_BUILD_SECONDS


def _can_answer_early(updater: IndexUpdater, needed: list[str] | None) -> bool:
    """Return whether a request that needs only these files may run before the other files are indexed."""
    return needed is not None and _is_long_first_build(updater) and not updater.pending.sizes.keys() & needed


def write_shutdown_marker(folder: Path) -> None:
    """Record the state of the stores, so that the next service can skip verifying them if it is unchanged."""
    (folder / _SHUTDOWN_MARKER).write_text(_store_state(folder))


def consume_shutdown_marker(folder: Path) -> bool:
    """Delete the marker, and return whether the stores are as a clean shutdown of this build left them."""
    try:
        recorded = (folder / _SHUTDOWN_MARKER).read_bytes()
    except FileNotFoundError:
        return False
    (folder / _SHUTDOWN_MARKER).unlink()
    return recorded == _store_state(folder).encode()


def _store_state(folder: Path) -> str:
    files = sorted(str(file) for pattern in _STORE_FILES for file in folder.glob(pattern))
    return json.dumps([BUILD_FINGERPRINT, sizes_and_ctimes(folder, files)])

"""Runs one job at a time on an index that it first makes current, and rebuilds the index if it breaks."""

import json
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import TypeVar

from indexer.api import Progress, Summary
from indexer.base.errors import DamagedStore, McError, raise_if_transient
from indexer.base.folders import INDEX_FORMAT, check_disk_space, write_atomically
from indexer.base.roots import embedding_model
from indexer.base.settings import IndexSettings
from indexer.chunking.pool import ParserPool
from indexer.files.tree import Tree
from indexer.index import Index
from indexer.service.operations import paths_in
from indexer.service.watcher import Watcher
from indexer.transport import wire
from indexer.vectors.stage import VectorStage

Result = TypeVar("Result")
_STORE_ERRORS = (DamagedStore, sqlite3.DatabaseError, OSError)
_MOST_RUNS = 3  # Of a job whose files keep changing under it.
_LONG_REFRESH = 100  # Files. A request for the status does not wait behind so many.
_LARGE_CHANGE = 10  # Files. After more, the parsers that were started for them are stopped.


class Engine:
    def __init__(
        self, root: Path, folder: Path, settings: IndexSettings, erase: bool, on_wake: Callable[[], None]
    ) -> None:
        """The engine of one index. `on_wake` runs before each piece of work that no client asked for."""
        self.root = root
        self.folder = folder
        self.notices: deque[str] = deque(maxlen=20)  # Each goes to the next client.
        self.subscribers: list[SimpleQueue[str]] = []
        self.vectors = VectorStage(folder, settings, embedding_model(root), self.notices.append)
        self._settings = settings
        self._erase = erase
        self._on_wake = on_wake
        self._tree = Tree(root, self.notices.append)
        self._pool = ParserPool()
        self._watcher = Watcher(self._tree, folder, self._catch_up, self.notices.append)
        self._thread = ThreadPoolExecutor(1)
        self._index: Index | None = None
        self._files = 0
        self._chunks = 0
        self._saved_summary: Summary | None = None
        self._swept_at = 0.0
        self._needs_rest = True
        self._lock_inode = (folder / wire.LOCK).stat().st_ino
        if erase:
            self.notices.append("Rebuilding the index: its service crashed twice.")
        elif not (folder / wire.SUMMARY).exists() and _has_other_format(folder):
            self.notices.append("Rebuilding the index: it was made in another format.")

    def submit(self, job: Callable[[Index], Result]) -> Future[Result]:
        """The job sees every save that returned before this call."""
        future = self._thread.submit(self._run_and_mend, job, time.monotonic())
        self._thread.submit(self._tidy_up)
        return future

    def erase_before_next_job(self) -> None:
        self._erase = True

    def owns_folder(self) -> bool:
        """False once the folder was deleted, after which another service may have made it anew."""
        lock = self.folder / wire.LOCK
        return lock.exists() and lock.stat().st_ino == self._lock_inode

    def is_indexing(self) -> bool:
        return self._file_progress().total > _LONG_REFRESH

    def is_busy(self) -> bool:
        return self.is_indexing() or (self._index is not None and not self.vectors.settled)

    def knows_pending(self) -> bool:
        """Until an existing store has opened, its vectors look pending."""
        vectors = self.vectors
        return vectors.ready or bool(vectors.problem or vectors.download) or not vectors.existed

    def progress(self) -> Progress:
        vectors = self.vectors
        files = self._file_progress()
        if files.total:
            return files
        if download := vectors.download:
            return Progress("download", download.done, download.total)
        if vectors.ready:
            return Progress("vectors", vectors.total - vectors.pending, vectors.total)
        return Progress("loading", 0, 0)

    def summary(self) -> Summary:
        """The figures of the index. They are also saved, for `mc status` after the service has gone."""
        summary = Summary(
            root=str(self.root),
            files=self._files,
            chunks=self._chunks,
            pending_vectors=self.vectors.pending,
            embedding_model=self.vectors.model,
        )
        with suppress(OSError):
            if summary != self._saved_summary and self._index and self.owns_folder() and self.knows_pending():
                write_atomically(self.folder / wire.SUMMARY, json.dumps(summary).encode())
                self._saved_summary = summary
        return {**summary, "watcher": self._watcher.mode, "vector_problem": self.vectors.problem or None}

    def warning(self, about_vectors: bool) -> str | None:
        """Why an answer may be worse than it could be."""
        vectors = self.vectors
        if not self._files:
            return f"No file in {self.root} is indexed. `mc status FILE` says why a file is left out."
        if about_vectors and vectors.problem:
            return f"Searching by keyword only: {vectors.problem}."
        if about_vectors and (vectors.pending or not vectors.ready):
            state = "the model is downloading" if vectors.download else f"{vectors.percent_done}% done"
            return f"Vectors are filling in ({state}), so ranking rests more on keywords for now."
        return None

    def close(self) -> None:
        self.summary()
        self.vectors.close()
        self._pool.close()

    def _file_progress(self) -> Progress:
        index = self._index
        done, total = index.progress if index else (0, 0)
        return Progress("files", done, total)

    def _run_and_mend(self, job: Callable[[Index], Result], asked_at: float) -> Result:
        """Opening the stores verifies them, so they are erased only if they fail again once reopened."""
        try:
            return self._run(job, asked_at)
        except _STORE_ERRORS as error:
            self._rule_out_system(error)
        try:
            return self._run(job, asked_at)
        except _STORE_ERRORS as error:
            self._rule_out_system(error)
            reason = error if isinstance(error, DamagedStore) else f"its catalog failed ({error})"
            self.notices.append(f"Rebuilding the index: {reason}.")
            self._erase = True
        try:
            return self._run(job, asked_at)
        except _STORE_ERRORS as error:
            self._rule_out_system(error)
            raise McError(f"The index in {self.folder} cannot be written: {error}.") from None

    def _rule_out_system(self, error: Exception) -> None:
        """Close the index after a failure, and end the request if the cause lies outside the index."""
        self._close_index()
        check_disk_space(self.folder, error)
        raise_if_transient(error, "the index")
        if isinstance(error, PermissionError):
            raise McError(f"The index in {self.folder} cannot be written: {error}.") from None

    def _run(self, job: Callable[[Index], Result], asked_at: float) -> Result:
        with self.vectors.paused():
            for _ in range(_MOST_RUNS):
                index = self._open_index()
                if self._swept_at <= asked_at:  # Jobs that queued behind one sweep share the next.
                    self._refresh(index)
                result = job(index)
                if index.matches_disk(paths_in(result)):
                    break
                asked_at = time.monotonic()
            return result

    def _open_index(self) -> Index:
        if self._erase:
            self._close_index()
            Index.erase(self.folder)
            self._erase = False
        if self._index is None:
            max_size = self._settings.max_file_size
            self._index = Index(self._tree, self.folder, max_size, self._pool, self.vectors)
            self._swept_at = 0.0
            self._files, self._chunks = self._index.catalog.counts()
            if self.vectors.existed and self._files:
                self.vectors.start()  # Otherwise it waits, and leaves the cores to the parsers.
        return self._index

    def _refresh(self, index: Index) -> None:
        began = time.monotonic()
        try:
            changed = index.refresh(self._watcher.take_changes())
        except Exception:
            self._close_index()  # What it holds in memory is ahead of what it committed.
            raise
        self._swept_at = began
        if changed:
            self._files, self._chunks = index.catalog.counts()
        if len(changed) > _LARGE_CHANGE:
            self._needs_rest = True
        for queue in list(self.subscribers):
            for path in changed:
                queue.put(path)
        self.vectors.start()

    def _tidy_up(self) -> None:
        """What can wait until the answer has gone out."""
        if self._index is None:
            return
        self._watcher.follow_tree()
        self._index.facts.work_off_backlog(lambda: self._thread.submit(self._tidy_up))
        if self._needs_rest:
            self._needs_rest = False
            self._pool.rest(self._index.job)
            self.summary()

    def _catch_up(self) -> None:
        try:
            self._on_wake()
            self.submit(lambda _: None).result()
        except Exception as error:
            with suppress(OSError):  # The next request meets the error too, and reports it.
                print(f"Indexing in the background failed: {error}")

    def _close_index(self) -> None:
        index = self._index
        self._index = None
        if index:
            index.close()


def _has_other_format(folder: Path) -> bool:
    formats = {other.name.partition("-")[0] for other in folder.parent.glob("v*")}
    return bool(formats - {f"v{INDEX_FORMAT}"})

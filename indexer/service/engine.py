"""Runs one job at a time on an index that it first makes current, and rebuilds the index if it breaks."""

import json
import os
import signal
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from indexer.api import Progress, Stage, Summary
from indexer.base.errors import DamagedStore, McError
from indexer.base.folders import check_disk_space
from indexer.base.roots import embedding_model
from indexer.base.settings import Settings
from indexer.chunking.pool import ParserPool
from indexer.files.tree import Tree
from indexer.index import Index
from indexer.service.operations import paths_in
from indexer.service.watcher import Watcher
from indexer.transport import wire
from indexer.vectors.stage import VectorStage


class Engine:
    def __init__(self, root: Path, folder: Path, settings: Settings, erase: bool) -> None:
        self.root, self.folder = root, folder
        self.notices: deque[str] = deque(maxlen=20)  # Each goes to the next client.
        self.subscribers: list[SimpleQueue[str]] = []
        self.vectors = VectorStage(folder, settings, embedding_model(root), self.notices.append)
        self._settings, self._erase = settings, erase
        self._tree, self._pool = Tree(root), ParserPool()
        self._watcher = Watcher(self._tree, folder, self._catch_up, self.notices.append)
        self._thread = ThreadPoolExecutor(1)
        self._index: Index | None = None
        self._counts = (0, 0)
        self._swept_at = 0.0
        self._needs_rest = True
        self._lock_inode = (folder / wire.LOCK).stat().st_ino
        if erase:
            self.notices.append("Rebuilding the index: its service crashed twice.")
        elif not (folder / wire.SUMMARY).exists() and len(list(folder.parent.glob("v*"))) > 1:
            self.notices.append("Rebuilding the index: it was made in another format.")

    def submit(self, job: Callable[[Index], object]) -> Future[object]:
        """The job sees every save that returned before this call."""
        future = self._thread.submit(self._run, job, time.monotonic())
        self._thread.submit(self._tidy_up)
        return future

    def erase_before_next_job(self) -> None:
        self._erase = True

    def owns_folder(self) -> bool:
        """False once the folder was deleted, after which another service may have made it anew."""
        lock = self.folder / wire.LOCK
        return lock.exists() and lock.stat().st_ino == self._lock_inode

    def is_indexing(self) -> bool:
        return bool(self._index and self._index.progress[1] > 100)

    def is_busy(self) -> bool:
        return self.is_indexing() or (self._index is not None and not self.vectors.settled)

    def knows_pending(self) -> bool:
        """Until an existing store has opened, its vectors look pending."""
        vectors = self.vectors
        return vectors.ready or bool(vectors.problem or vectors.download) or not vectors.existed

    def progress(self) -> Progress:
        stage: Stage
        files = self._index.progress if self._index else (0, 0)
        if files[1]:
            stage, (done, total) = "files", files
        elif download := self.vectors.download:
            stage, (done, total) = "download", download
        elif self.vectors.ready:
            stage, done, total = "vectors", self.vectors.total - self.vectors.pending, self.vectors.total
        else:
            stage, done, total = "loading", 0, 0
        return Progress(stage, done, total)

    def summary(self) -> Summary:
        summary: Summary = {
            "root": str(self.root),
            "files": self._counts[0],
            "chunks": self._counts[1],
            "pending_vectors": self.vectors.pending,
            "embedding_model": self.vectors.model,
        }
        with suppress(OSError):  # For `mc status` after the service has gone.
            if self._index and self.owns_folder() and self.knows_pending():
                (self.folder / wire.SUMMARY).write_text(json.dumps(summary))
        return {**summary, "watcher": self._watcher.mode, "vector_problem": self.vectors.problem or None}

    def warnings(self, about_vectors: bool) -> list[str]:
        vectors = self.vectors
        if not self._counts[0]:
            return [f"No file in {self.root} is indexed. `mc status FILE` says why a file is left out."]
        if about_vectors and vectors.problem:
            return [f"Searching by keyword only: {vectors.problem}."]
        if about_vectors and (vectors.pending or not vectors.ready):
            share = 100 * (vectors.total - vectors.pending) // max(vectors.total, 1) if vectors.ready else 0
            state = "the model is downloading" if vectors.download else f"{share}% done"
            return [f"Vectors are filling in ({state}), so ranking rests more on keywords for now."]
        return []

    def close(self) -> None:
        self.summary()
        self.vectors.close()
        self._pool.close()

    def _run(self, job: Callable[[Index], object], asked_at: float) -> object:
        for last_try in (False, True):
            try:
                with self.vectors.paused():
                    for _ in range(3):
                        index = self._current_index(asked_at)
                        result = job(index)
                        if index.matches_disk(paths_in(result)):
                            break
                        asked_at = time.monotonic()
                    return result
            except (DamagedStore, sqlite3.DatabaseError, OSError) as error:
                self._close_index()
                check_disk_space(self.folder, error)
                if last_try:
                    raise McError(f"The index in {self.folder} cannot be written: {error}.") from None
                reason = error if isinstance(error, DamagedStore) else f"its catalog failed ({error})"
                self.notices.append(f"Rebuilding the index: {reason}.")
                self._erase = True
        raise AssertionError("unreachable")

    def _current_index(self, asked_at: float) -> Index:
        if self._erase:
            self._close_index()
            Index.erase(self.folder)
            self._erase = False
        if self._index is None:
            self._index = Index(
                self._tree, self.folder, self._settings.max_file_size, self._pool, self.vectors
            )
            self._swept_at, self._counts = 0.0, self._index.catalog.counts()
            if self.vectors.existed and self._counts[0]:
                self.vectors.start()  # Otherwise it waits, and leaves the cores to the parsers.
        if self._swept_at <= asked_at:  # Jobs that queued behind one sweep share the next.
            began = time.monotonic()
            changed = self._index.refresh(self._watcher.take_changes())
            self._swept_at = began
            if changed:
                self._counts = self._index.catalog.counts()
                self._needs_rest |= len(changed) > 10
            for queue in list(self.subscribers):
                for path in changed:
                    queue.put(path)
            self.vectors.start()
        return self._index

    def _tidy_up(self) -> None:
        """What can wait until the answer has gone out."""
        if self._index is None:
            return
        self._watcher.follow_tree()
        if self._needs_rest:
            self._needs_rest = False
            self._pool.rest(self._index.job)
            self.summary()

    def _catch_up(self) -> None:
        if not self.owns_folder() or not self.root.is_dir():
            os.kill(os.getpid(), signal.SIGTERM)
        elif error := self.submit(lambda _: None).exception():
            print(f"Indexing in the background failed: {error}")  # The next request meets it and reports it.

    def _close_index(self) -> None:
        index, self._index = self._index, None
        if index:
            index.close()

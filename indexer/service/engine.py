"""Runs jobs side by side, each on a current snapshot of the index, and rebuilds the index if it breaks."""

import json
import sqlite3
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from indexer.api import Progress, Summary
from indexer.common.errors import CorruptStoreError, McError, raise_if_transient
from indexer.common.filesystem import check_disk_space, write_atomically
from indexer.common.folders import INDEX_FORMAT
from indexer.common.roots import embedding_model
from indexer.common.settings import IndexSettings
from indexer.common.text import format_time_left
from indexer.index import Index
from indexer.service.operations import paths_in
from indexer.service.turns import Turns
from indexer.service.writer import Shortlist, Writer
from indexer.transport import wire
from indexer.vectors.stage import VectorStage

Result = TypeVar("Result")
_STORE_ERRORS = (CorruptStoreError, sqlite3.DatabaseError, OSError)
_MOST_RUNS = 3  # Of a job whose files keep changing under it.
_MOST_JOBS = 64  # At a time.


class Engine:
    def __init__(
        self, root: Path, folder: Path, settings: IndexSettings, erase: bool, on_wake: Callable[[], None]
    ) -> None:
        """The engine of one index. `on_wake` runs before each piece of work that no client asked for."""
        self.root = root
        self.folder = folder
        self.notices: deque[str] = deque(maxlen=20)  # Each goes to the next client.
        self.vectors = VectorStage(folder, settings, embedding_model(root), self.notices.append)
        self.writer = Writer(
            root, folder, settings.max_file_size, self.vectors, self.notices.append, self._catch_up
        )
        self._on_wake = on_wake
        self._threads = ThreadPoolExecutor(_MOST_JOBS)
        self._turns = Turns()
        self._mending = threading.Lock()
        self._saved_summary: Summary | None = None
        self._lock_inode = (folder / wire.LOCK).stat().st_ino
        if erase:
            self.writer.reopen(erase=True)
            self.notices.append("Rebuilding the index: its service crashed twice.")
        elif not (folder / wire.SUMMARY).exists() and _has_other_format(folder):
            self.notices.append("Rebuilding the index: it was made in another format.")

    def submit(
        self, job: Callable[[Index], Result], shortlist: Shortlist | None, abandoned: threading.Event
    ) -> Future[Result]:
        """The job sees every save that returned before this call."""
        return self._threads.submit(self._mended, partial(self._run, job, shortlist, abandoned))

    def owns_folder(self) -> bool:
        """False once the folder was deleted, after which another service may have made it anew."""
        lock = self.folder / wire.LOCK
        return lock.exists() and lock.stat().st_ino == self._lock_inode

    def is_busy(self) -> bool:
        return self.writer.is_indexing() or (self.writer.live is not None and not self.vectors.settled)

    def knows_pending(self) -> bool:
        """Until an existing store has opened, its vectors look pending."""
        vectors = self.vectors
        is_known = vectors.is_counted and (vectors.ready or bool(vectors.download) or not vectors.existed)
        return is_known or bool(vectors.problem) or self.writer.is_indexing()

    def progress(self) -> Progress:
        vectors = self.vectors
        files = self.writer.progress()
        if files.total:
            return files
        if download := vectors.download:
            return Progress("download", download.done, download.total)
        if vectors.ready and vectors.is_counted:
            return Progress("vectors", vectors.total - vectors.pending, vectors.total, vectors.seconds_left)
        return Progress("loading", 0, 0)

    def summary(self) -> Summary:
        """The figures of the index. They are also saved, for `mc status` after the service has gone."""
        files, chunks = self.writer.counts
        summary = Summary(
            root=str(self.root),
            files=files,
            chunks=chunks,
            pending_vectors=self.vectors.pending if self.vectors.is_counted else chunks,
            embedding_model=self.vectors.model,
        )
        is_known = self.knows_pending() or not self.vectors.existed
        with suppress(OSError):
            if summary != self._saved_summary and self.writer.live and self.owns_folder() and is_known:
                write_atomically(self.folder / wire.SUMMARY, json.dumps(summary).encode())
                self._saved_summary = summary
        return {
            **summary,
            "watcher": self.writer.watcher.mode,
            "vector_problem": self.vectors.problem or None,
        }

    def warning(self, about_vectors: bool) -> str | None:
        """Why an answer may be worse than it could be."""
        vectors = self.vectors
        files, _ = self.writer.counts
        if not files:
            return f"No file in {self.root} is indexed. `mc status FILE` says why a file is left out."
        if about_vectors and vectors.problem:
            return f"Searching by keyword only: {vectors.problem}."
        if about_vectors and not (vectors.is_nearly_done or self.writer.is_indexing()):
            state = "the model is downloading" if vectors.download else f"{vectors.percent_done}% done"
            if vectors.ready and (seconds := vectors.seconds_left):
                state += f", {format_time_left(seconds)}"
            return f"Vectors are filling in ({state}), so ranking rests more on keywords for now."
        return None

    def close(self) -> None:
        self.summary()
        self.vectors.close()
        self.writer.close(may_seal=self.owns_folder())

    def _mended(self, run: Callable[[], Result]) -> Result:
        """Opening the stores verifies them, so they are erased only if they fail again once reopened."""
        erasures = self.writer.erasures
        for erase in (False, True):
            try:
                return run()
            except _STORE_ERRORS as error:
                self._rule_out_system(error)
                with self._mending:
                    if self.writer.erasures == erasures:  # Or another job has met the same damage.
                        self._reopen(error, erase)
        try:
            return run()
        except _STORE_ERRORS as error:
            self._rule_out_system(error)
            raise McError(f"The index in {self.folder} cannot be written: {error}.") from None

    def _reopen(self, error: Exception, erase: bool) -> None:
        if erase:
            reason = error if isinstance(error, CorruptStoreError) else f"its catalog failed ({error})"
            self.notices.append(f"Rebuilding the index: {reason}.")
        self.writer.reopen(erase)

    def _rule_out_system(self, error: Exception) -> None:
        """End the request if the cause of a failure lies outside the index."""
        check_disk_space(self.folder, error)
        raise_if_transient(error, "the index")
        if isinstance(error, PermissionError):
            raise McError(f"The index in {self.folder} cannot be written: {error}.") from None

    def _run(
        self, job: Callable[[Index], Result], shortlist: Shortlist | None, abandoned: threading.Event
    ) -> Result:
        differing: list[str] = []
        with self.vectors.paused():
            for _ in range(_MOST_RUNS):
                with self.writer.snapshot(differing, shortlist, abandoned) as index, self._turns.take():
                    result = job(index)
                    differing = index.differing(paths_in(result))
                if not differing:
                    break
        if not self._saved_summary:
            self.summary()
        return result

    def _catch_up(self) -> None:
        try:
            self._on_wake()
            self._mended(partial(self._run, lambda _: None, None, threading.Event()))
        except Exception as error:
            with suppress(OSError):  # The next request meets the error too, and reports it.
                print(f"Indexing in the background failed: {error}")


def _has_other_format(folder: Path) -> bool:
    formats = {other.name.partition("-")[0] for other in folder.parent.glob("v*")}
    return bool(formats - {f"v{INDEX_FORMAT}"})

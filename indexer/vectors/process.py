"""The process that holds the model and the vector store: starting it, and mending it when it breaks."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from indexer.common.errors import CorruptStoreError, McError, TransientError, raise_if_transient
from indexer.common.filesystem import check_disk_space
from indexer.common.settings import IndexSettings
from indexer.common.shared_worker import SharedWorker
from indexer.common.worker import Progress, WorkerDied

CALL_LIMIT = 300
_RETRY_SECONDS = 60
MOST_FAILURES = 3  # In a row. The first reopens the store, and the others rebuild it.


class VectorProcess:
    def __init__(
        self, folder: Path, settings: IndexSettings, model: str, notify: Callable[[str], None]
    ) -> None:
        self.model = model
        self.problem = ""  # Why there are no vectors.
        self.download: Progress | None = None
        self.ready = False
        self._folder = folder
        self._settings = settings
        self._notify = notify
        self._worker: SharedWorker | None = None
        self._state = threading.Condition()  # Guards the flags, and a stage's backlog.
        self._worker_lock = threading.RLock()  # For every call but a search.
        self._failures = 0
        self._retry_at = 0.0
        self._erase = False
        self._closed = False

    @property
    def existed(self) -> bool:
        """Whether an earlier service left vectors in the store."""
        return (self._folder / ("chroma.shared" if self._settings.chroma_url else "chroma.json")).exists()

    def restart(self, model: str, erase: bool = False) -> None:
        """Load the model anew, which also retries after a problem."""
        with self._worker_lock, self._state:
            self.model = model
            self.problem = ""
            self.ready = False
            self._failures = 0
            self._erase |= erase
            self._state.notify_all()

    def verify(self) -> None:
        """Notice a store that has lost vectors since it was opened."""
        with self._worker_lock, self._mending():
            if self.ready:
                self._call("verify")
                self._failures = 0

    def close(self) -> None:
        with self._state:
            self._closed = True
            self._state.notify_all()
        between_calls = self._worker_lock.acquire(timeout=2)
        self._stop_worker()
        if between_calls:
            self._worker_lock.release()

    def _start_worker(self, model: str, wanted: list[str]) -> set[str]:
        """Load the model and open the store. Returns the cards that have a vector in it."""
        self._stop_worker()
        self._worker = SharedWorker(
            "indexer.vectors.vectoriser:Vectoriser", self._downloading, credentials=True
        )
        try:
            self._worker.call("load", model, self._settings)
        finally:
            self.download = None
        erase = self._erase
        self._erase = False
        try:
            stored: set[str] = self._call("open", self._folder, self._settings, erase, wanted)
        except TransientError:
            self._erase |= erase
            raise
        return stored

    @contextmanager
    def _mending(self) -> Iterator[None]:
        """Recover from a failure of the worker, or record it as the problem."""
        try:
            try:
                yield
            except (WorkerDied, CorruptStoreError, TransientError, RuntimeError) as error:
                if not self._closed:
                    self._recover(error)
        except (McError, OSError) as error:
            self._give_up(error)

    def _recover(self, error: Exception) -> None:
        """Opening the store verifies it, so a worker that died once is no reason to erase it."""
        check_disk_space(self._folder, error)
        raise_if_transient(error, "the vectors")
        self._failures += 1
        if self._failures > MOST_FAILURES:
            raise McError(f"the vector store keeps failing ({error}). Run `mc doctor`") from None
        if self._failures == 1 and not isinstance(error, CorruptStoreError):
            with self._state:
                self.ready = False
                self._state.notify_all()
            return
        reason = error if isinstance(error, CorruptStoreError) else f"their process failed ({error})"
        self._notify(f"Rebuilding the vectors: {reason}.")  # The cache makes that cheap.
        with self._state:
            self.ready = False
            self._erase = True
            self._state.notify_all()

    def _give_up(self, error: Exception) -> None:
        """Searches go on by keyword. The first one after `_retry_at` tries the vectors again."""
        self._stop_worker()
        with self._state:
            self.ready = False
            self.problem = str(error).rstrip(".")
            if isinstance(error, TransientError):
                self._retry_at = 0.0
            elif self._failures > MOST_FAILURES:
                self._retry_at = math.inf
            else:
                self._retry_at = time.monotonic() + _RETRY_SECONDS
            self._state.notify_all()

    def _call(self, name: str, *arguments: object) -> Any:
        assert self._worker
        return self._worker.call(name, *arguments, timeout=CALL_LIMIT)

    def _stop_worker(self) -> None:
        if self._worker:
            self._worker.stop()

    def _downloading(self, progress: Progress) -> None:
        with self._state:
            self.download = progress
            self._state.notify_all()

"""Keeps the vector store equal to the catalog's cards, in the background, and mends it when it breaks."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from indexer.base.errors import DamagedStore, McError, TransientError, raise_if_transient
from indexer.base.folders import check_disk_space
from indexer.base.roots import ENDPOINT_PREFIX
from indexer.base.settings import IndexSettings
from indexer.base.worker import Progress, Worker, WorkerDied
from indexer.vectors.backlog import Backlog, BatchSize, Cards

# A search waits behind the running batch, but cores idle between batches. So they are short in use.
_BATCH_SECONDS = 0.1
_UNUSED_BATCH_SECONDS = 0.4
_UNUSED_AFTER = 30
_SMALLEST_BATCH = 8
_SMALLEST_REQUEST = 64  # To an embedding server, where each request has a fixed cost.
_FRESH = 64  # So few pending vectors come from a save, and a search finishes them first.
_LOAD_WAIT = 30
_CALL_LIMIT = 300
_RETRY_SECONDS = 60
_MOST_FAILURES = 3  # In a row. The first reopens the store, and the others rebuild it.


class VectorStage:
    def __init__(
        self, folder: Path, settings: IndexSettings, model: str, notify: Callable[[str], None]
    ) -> None:
        self.model = model
        self.problem = ""  # Why there are no vectors.
        self.download: Progress | None = None
        self.computed = 0
        self.ready = False
        self._folder = folder
        self._settings = settings
        self._notify = notify
        self._worker = Worker("indexer.vectors.vectoriser:Vectoriser", self._downloading, credentials=True)
        self._backlog = Backlog()
        self._state = threading.Condition()  # Guards the backlog and the flags.
        self._worker_lock = threading.RLock()
        self._no_search = threading.Event()
        self._no_search.set()
        self._batch = BatchSize()
        self._failures = 0
        self._retry_at = 0.0
        self._in_use_until = 0.0
        self._erase = False
        self._closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)

    @property
    def pending(self) -> int:
        return len(self._backlog.missing)

    @property
    def total(self) -> int:
        return len(self._backlog.wanted)

    @property
    def percent_done(self) -> int:
        return 100 * (self.total - self.pending) // max(self.total, 1) if self.ready else 0

    @property
    def settled(self) -> bool:
        """Nothing more will happen unasked."""
        return bool(self.problem) or (self.ready and self._backlog.is_empty())

    @property
    def existed(self) -> bool:
        """Whether an earlier service left vectors in the store."""
        return (self._folder / ("chroma.shared" if self._settings.chroma_url else "chroma.json")).exists()

    def start(self) -> None:
        with self._state:
            if self._thread.ident is None:
                self._thread.start()

    def reset(self, cards: Cards) -> None:
        with self._state:
            self._backlog.set_wanted(cards)
            self._state.notify_all()

    def update(self, added: Cards, removed: set[str]) -> None:
        with self._state:
            self._backlog.update(added, removed)
            self._state.notify_all()

    def restart(self, model: str, erase: bool = False) -> None:
        """Load the model anew, which also retries after a problem."""
        with self._worker_lock, self._state:
            self.model = model
            self.problem = ""
            self.ready = False
            self._failures = 0
            self._erase |= erase
            self._state.notify_all()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Give the processor to a search or a save."""
        self._no_search.clear()
        try:
            yield
        finally:
            self._no_search.set()

    def search(
        self, text: str, limit: int, among: list[str] | None, also: list[str], wait: bool
    ) -> dict[str, float]:
        """Similarities by card id; none while the model is absent. `wait` allows for loading it."""
        self._in_use_until = time.monotonic() + _UNUSED_AFTER
        if self.problem and time.monotonic() >= self._retry_at:
            self.restart(self.model)
            wait = wait and not self._retry_at  # A lasting problem would hold up a search each minute.
        patience = _LOAD_WAIT if wait else 0
        for _ in range(_MOST_FAILURES):
            with self._state:
                self._state.wait_for(lambda: self.ready or self.problem or self.download, patience)
            if not self.ready:
                break
            with self._worker_lock, self._mending():
                while self.ready and not self.settled and self.pending <= _FRESH:
                    self._step()
                if self.ready:
                    found: dict[str, float] = self._call("search", text, limit, among, also)
                    self._failures = 0
                    return found
        return {}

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
        self._worker.stop()
        if between_calls:
            self._worker_lock.release()

    def _run(self) -> None:
        while True:
            with self._state:
                self._state.wait_for(lambda: self._closed or not self.settled)
            if self._closed:
                return
            if not self.ready:
                with self._mending():
                    self._open()
                continue
            self._no_search.wait(0.5)  # Bounded, so that a stream of searches cannot starve it.
            with self._worker_lock, self._mending():
                if self.ready and not self._closed:
                    self._step()

    def _open(self) -> None:
        model = self.model
        self._worker.stop()
        try:
            self._worker.call("load", model, self._settings)
        finally:
            self.download = None
        erase = self._erase
        self._erase = False
        with self._state:
            wanted = list(self._backlog.wanted)
        try:
            stored = self._call("open", self._folder, self._settings, erase, wanted)
        except TransientError:
            self._erase |= erase
            raise
        with self._state:
            self._backlog.set_stored(stored)
            self.ready = model == self.model and not self._erase  # Or `restart` came meanwhile.
            self._state.notify_all()

    def _step(self) -> None:
        """Remove the surplus vectors, and add one batch of those that are missing."""
        with self._state:
            surplus = set(self._backlog.surplus)
            cards = self._backlog.newest_missing(self._batch.cards)
            is_last = len(cards) == self.pending
        rebuild_is_due = bool(surplus) and self._call("remove", surplus)
        if cards and not rebuild_is_due:
            self._add(cards, is_last)
        with self._state:
            self._backlog.record(cards, surplus)
            if rebuild_is_due:
                self.ready = False
                self._erase = True
            self._state.notify_all()

    def _add(self, cards: Cards, is_last: bool) -> None:
        began = time.monotonic()
        computed = self._call("add", cards, is_last)
        self.computed += computed
        if not computed:
            self._batch.after_cached()
        elif len(cards) == self._batch.cards:
            wished = _BATCH_SECONDS if began < self._in_use_until else _UNUSED_BATCH_SECONDS
            least = _SMALLEST_REQUEST if self.model.startswith(ENDPOINT_PREFIX) else _SMALLEST_BATCH
            self._batch.after_computed(time.monotonic() - began, wished, least)

    @contextmanager
    def _mending(self) -> Iterator[None]:
        """Recover from a failure of the worker, or record it as the problem."""
        try:
            try:
                yield
            except (WorkerDied, DamagedStore, TransientError, RuntimeError) as error:
                if not self._closed:
                    self._recover(error)
        except (McError, OSError) as error:
            self._give_up(error)

    def _recover(self, error: Exception) -> None:
        """Opening the store verifies it, so a worker that died once is no reason to erase it."""
        check_disk_space(self._folder, error)
        raise_if_transient(error, "the vectors")
        self._failures += 1
        if self._failures > _MOST_FAILURES:
            raise McError(f"the vector store keeps failing ({error}). Run `mc doctor`") from None
        if self._failures == 1 and not isinstance(error, DamagedStore):
            with self._state:
                self.ready = False
                self._state.notify_all()
            return
        reason = error if isinstance(error, DamagedStore) else f"their process failed ({error})"
        self._notify(f"Rebuilding the vectors: {reason}.")  # The cache makes that cheap.
        with self._state:
            self.ready = False
            self._erase = True
            self._backlog.set_stored(set())
            self._state.notify_all()

    def _give_up(self, error: Exception) -> None:
        """Searches go on by keyword. The first one after `_retry_at` tries the vectors again."""
        self._worker.stop()
        with self._state:
            self.ready = False
            self.problem = str(error).rstrip(".")
            if isinstance(error, TransientError):
                self._retry_at = 0.0
            elif self._failures > _MOST_FAILURES:
                self._retry_at = math.inf
            else:
                self._retry_at = time.monotonic() + _RETRY_SECONDS
            self._state.notify_all()

    def _call(self, name: str, *arguments: object) -> Any:
        return self._worker.call(name, *arguments, timeout=_CALL_LIMIT)

    def _downloading(self, progress: Progress) -> None:
        with self._state:
            self.download = progress
            self._state.notify_all()

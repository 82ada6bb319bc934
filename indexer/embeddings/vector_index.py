"""The service's side of vector search: it embeds the backlog in the background, and answers queries.

The index is in one of four states, and only `_set_state` changes it:

    LOADING  -> READY    The worker has loaded the model and opened the store.
    READY    -> LOADING  The worker crashed, the store must be reopened or rebuilt, or the model was changed.
    any      -> FAILED   Retrying at once would not help. Searches use keywords only.
    FAILED   -> LOADING  `mc index`, or a search after the retry time, tries again.
    any      -> CLOSED   The service is exiting.
"""

import math
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path
from typing import Any

from indexer.common.batching import RateEstimator
from indexer.common.errors import CorruptStoreError, McError, TransientError, raise_if_transient
from indexer.common.filesystem import raise_if_disk_full
from indexer.common.settings import IndexSettings
from indexer.common.workers import ConcurrentWorker, DownloadProgress, WorkerDied
from indexer.embeddings.backlog import Backlog, CardSource

_CALL_TIMEOUT = 300
_WAIT_TIMEOUT = 30  # Of a search, for the model to load or the backlog to finish.
_RETRY_SECONDS = 60
_MAX_CRASHES = 3  # In a row. The store is reopened after the first, and rebuilt after the others.
_SMALL_BACKLOG = 64  # Cards, as after a save.
_LARGE_BACKLOG = 2000  # Cards. A search would wait for Chroma's long writes, so it uses keywords only.
_MIN_CAPACITY = 20_000  # The store is tuned for a number of vectors when it is opened.
_MAX_GROWTH = 4  # It is reopened once the catalog has this many times more.


class _State(Enum):
    LOADING = auto()
    READY = auto()
    FAILED = auto()
    CLOSED = auto()


class VectorIndex:
    def __init__(
        self, folder: Path, settings: IndexSettings, model: str, notify: Callable[[str], None]
    ) -> None:
        self.model = model
        self.problem = ""  # Why the state is FAILED.
        self.download: DownloadProgress | None = None
        self.embedded = 0  # How many vectors were computed, not counting those from a cache.
        self._settings = settings
        self._notify = notify
        # The worker creates this file once the store holds vectors. A local store without it is discarded.
        self._state_file = folder / ("chroma.shared" if settings.chroma_url else "chroma.json")
        self._state = _State.LOADING
        self._worker: ConcurrentWorker | None = None
        self._crashes = 0
        self._retry_at = 0.0
        self._cards: CardSource | None = None
        self._backlog = Backlog()
        self._batch_size = 0
        self._rate = RateEstimator()
        self._capacity = _MIN_CAPACITY
        self._write_lock = threading.Lock()  # Held while the worker writes to the store.
        self._changed = threading.Condition()  # Guards the state, the worker and the backlog.
        self._thread = threading.Thread(target=self._run, daemon=True)

    @property
    def is_ready(self) -> bool:
        return self._state is _State.READY

    @property
    def has_saved_vectors(self) -> bool:
        return self._state_file.exists()

    @property
    def is_backlog_loaded(self) -> bool:
        return self._backlog.is_loaded

    @property
    def pending(self) -> int:
        return len(self._backlog.missing)

    @property
    def total(self) -> int:
        return self._backlog.total

    @property
    def seconds_left(self) -> int | None:
        return self._rate.seconds_for(self.pending)

    @property
    def is_idle(self) -> bool:
        """Whether embedding has finished or failed."""
        return self._state is _State.FAILED or (self.is_ready and self._backlog.is_done)

    @property
    def is_nearly_done(self) -> bool:
        is_counted = self.is_ready and self.is_backlog_loaded
        return is_counted and self.pending <= min(_SMALL_BACKLOG, self.total // 2)

    def start(self) -> None:
        """Start the background thread, unless it is running."""
        with self._changed:
            if self._thread.ident is None:
                self._thread.start()

    def restart(self, model: str, erase: bool = False) -> None:
        """Load a model in a new worker. This also retries after a failure."""
        with self._changed:
            self.model = model
            self._crashes = 0
            self._reload(erase)

    def close(self) -> None:
        is_locked = self._write_lock.acquire(timeout=2)  # Let a write finish, but do not wait long.
        self._set_state(_State.CLOSED)
        if is_locked:
            self._write_lock.release()

    def set_cards(self, cards: CardSource) -> None:
        """Switch to a newly opened catalog. Its card ids are loaded in the background."""
        with self._changed:
            self._cards = cards
            self._backlog.invalidate()
            self._changed.notify_all()

    def update(self, added: Sequence[str], removed: set[str]) -> None:
        """Apply a change that the catalog has committed. The last added card is embedded first."""
        with self._changed:
            if self._backlog.is_done:
                self._rate = RateEstimator()
            self._backlog.update(added, removed)
            self._changed.notify_all()

    def verify(self) -> None:
        """Rebuild the store if it has lost vectors since it was opened."""
        self._call("verify")

    # Searching

    def search(
        self, text: str, limit: int, among: list[str] | None, also: list[str], wait: bool, exact: bool
    ) -> dict[str, float]:
        """Return the similarity of the nearest cards by id, or nothing while vectors are unavailable.

        `among` restricts the search to some cards, and the cards in `also` are always scored.
        `wait` waits for the model and the store to load. `exact` also waits for the backlog.
        """
        if wait:
            self.start()
        has_retried = self._retry_if_due()
        if has_retried and self._retry_at:  # It is 0 after a transient failure.
            wait = False  # Otherwise a lasting failure would delay one search every minute.

        def can_answer() -> bool:
            return bool(self.download) or (self.is_idle if exact else self._state is not _State.LOADING)

        for _ in range(_MAX_CRASHES):
            with self._changed:
                self._changed.wait_for(can_answer, _WAIT_TIMEOUT if wait else 0)
            if wait and not has_retried and self._retry_if_due():
                # The load that failed began before this search, and its cause may be gone.
                has_retried = True
                continue
            if not self.is_ready or (self.pending > _LARGE_BACKLOG and not exact):
                break
            similarities: dict[str, float] | None = self._call("search", text, limit, among, also)
            if similarities is not None:
                return similarities
        return {}

    def similar_words(self, words: list[str]) -> dict[str, dict[str, float]]:
        """Return the words nearest to each word with their similarity, best first, if the model is ready."""
        return (self.pending <= _LARGE_BACKLOG and self._call("similar_words", words)) or {}

    def _call(self, name: str, *arguments: object) -> Any:
        """Call the worker if it is ready. Return None if it is not, or if it fails."""
        with self._changed:
            worker = self._worker if self.is_ready else None
        if worker:
            with self._recovering(worker):
                result = worker.call(name, *arguments, timeout=_CALL_TIMEOUT)
                self._crashes = 0
                return result
        return None

    # The background thread

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: not (self.is_idle and self.is_backlog_loaded))
            if self._state is _State.CLOSED:
                return
            if not self.is_backlog_loaded:
                self._load_backlog()
            elif self._state is _State.LOADING:
                self._load_worker()
            elif self.total > _MAX_GROWTH * self._capacity:
                self._reload(erase=False)
            else:
                self._process_batch()

    def _load_backlog(self) -> None:
        """Read the catalog's card ids. That can take seconds, so saves are not blocked meanwhile."""
        with self._changed:
            cards = self._cards
            self._backlog.begin_load()
        try:
            card_ids = cards.ids() if cards else []
        except sqlite3.Error as error:
            with self._changed:
                self._fail(TransientError(f"the catalog could not be read ({error}). Run `mc index`"))
                self._changed.wait_for(lambda: cards is not self._cards or self._state is not _State.FAILED)
            return
        with self._changed:
            if cards is self._cards:
                self._backlog.finish_load(card_ids)
                self._changed.notify_all()

    def _load_worker(self) -> None:
        """Start a worker, load the model and open the store. A download is slow, so no lock is held for it."""
        with self._changed:
            if self._state is not _State.LOADING:
                return
            with self._recovering(worker=None):
                self._worker = ConcurrentWorker(
                    "indexer.embeddings.worker:EmbeddingWorker", self._set_download, credentials=True
                )
            worker = self._worker
            model = self.model
            wanted = self._backlog.card_ids() if self._settings.chroma_url else []
        if not worker:
            return
        with self._recovering(worker):
            try:
                self._batch_size = worker.call("load", model, self._settings)
            finally:
                self._set_download(None)
            self._capacity = max(self.total, _MIN_CAPACITY)
            arguments = (self._state_file, self._settings, wanted, self._capacity)
            stored = worker.call("open", *arguments, timeout=_CALL_TIMEOUT)
            with self._changed:
                if worker is self._worker:  # Otherwise `restart` has replaced it meanwhile.
                    self._backlog.set_stored(stored)
                    self._rate = RateEstimator()
                    self._set_state(_State.READY)

    def _set_download(self, progress: DownloadProgress | None) -> None:
        with self._changed:
            self.download = progress
            self._changed.notify_all()

    def _process_batch(self) -> None:
        """Remove the obsolete vectors, and add one batch of the missing ones."""
        with self._changed:
            worker = self._worker
            obsolete = set(self._backlog.obsolete)
            card_ids = self._backlog.newest_missing(self._batch_size)
        if not worker:
            return
        with self._recovering(worker):
            cards = self._read_cards(card_ids)
            with self._write_lock:
                needs_rebuild = obsolete and worker.call("remove", obsolete, timeout=_CALL_TIMEOUT)
                if not needs_rebuild:
                    self.embedded += worker.call("add", cards, timeout=_CALL_TIMEOUT)
            with self._changed:
                if needs_rebuild:
                    self._reload(erase=True)
                elif worker is self._worker:
                    self._backlog.record_batch(cards, obsolete)
                    self._rate.advance(len(cards))
                    self._changed.notify_all()
                if card_ids and not cards:  # A save has deleted these cards, and is about to call `update`.
                    self._changed.wait(0.1)

    def _read_cards(self, card_ids: list[str]) -> dict[str, str]:
        try:
            return self._cards.texts(card_ids) if self._cards else {}
        except sqlite3.Error as error:
            raise TransientError(f"the catalog could not be read ({error})") from None

    # State changes and recovery

    def _set_state(self, state: _State, problem: str = "") -> None:
        """Change the state. Every state but READY stops the current worker."""
        with self._changed:
            if self._state is not _State.CLOSED:
                self._state = state
                self.problem = problem
            if self._worker and not self.is_ready:
                self._worker.stop()
                self._worker = None
            self._changed.notify_all()

    def _reload(self, erase: bool) -> None:
        """Have the background thread start a new worker. An erased store is refilled from the vector cache."""
        with self._changed:
            self._set_state(_State.LOADING)
            if erase and not self._settings.chroma_url:
                self._state_file.unlink(missing_ok=True)
                self._backlog.set_stored(set())

    def _fail(self, error: Exception) -> None:
        if isinstance(error, TransientError):
            self._retry_at = 0.0
        elif self._crashes > _MAX_CRASHES:
            self._retry_at = math.inf
        else:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
        self._set_state(_State.FAILED, str(error).rstrip("."))

    def _retry_if_due(self) -> bool:
        with self._changed:
            if is_due := self._state is _State.FAILED and time.monotonic() >= self._retry_at:
                self.restart(self.model)
            return is_due

    @contextmanager
    def _recovering(self, worker: ConcurrentWorker | None) -> Iterator[None]:
        """Turn a failure of `worker` into a change of state, unless it has already been replaced."""
        try:
            yield
        except (WorkerDied, CorruptStoreError, TransientError, RuntimeError) as error:
            with self._changed:
                if worker is self._worker:
                    self._recover_from_crash(error)
        except (McError, OSError) as error:
            with self._changed:
                if worker is self._worker:
                    self._fail(error)

    def _recover_from_crash(self, error: Exception) -> None:
        try:
            raise_if_disk_full(self._state_file.parent, error)
            raise_if_transient(error, "the vectors")
            self._crashes += 1
            if self._crashes > _MAX_CRASHES:
                raise McError(f"the vector store keeps failing ({error}). Run `mc doctor`")
            # Opening the store verifies it, so a single crash is no reason to erase it.
            erase = self._crashes > 1 or isinstance(error, CorruptStoreError)
            if erase:
                reason = error if isinstance(error, CorruptStoreError) else f"their process failed ({error})"
                self._notify(f"Rebuilding the vectors: {reason}.")
            self._reload(erase)
        except (McError, OSError) as cause:
            self._fail(cause)

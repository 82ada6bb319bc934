"""The service's side of vector search: it embeds the backlog in the background, and answers queries.

The index is in one of four states, and only `_set_state` changes it:

    LOADING  -> READY    The worker has loaded the model and opened the store.
    READY    -> LOADING  The worker crashed, the store must be rebuilt, or the model was changed.
    any      -> FAILED   Retrying at once would not help. Searches use keywords only.
    FAILED   -> LOADING  `mc index`, or a search after the retry time, tries again.
    any      -> CLOSED   The service is exiting.
"""

import math
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path

from indexer.common.batching import RateEstimator
from indexer.common.errors import CorruptStoreError, McError, TransientError, raise_if_transient
from indexer.common.filesystem import raise_if_disk_full
from indexer.common.roots import ENDPOINT_PREFIX
from indexer.common.settings import IndexSettings
from indexer.common.workers import ConcurrentWorker, DownloadProgress, WorkerDied
from indexer.embeddings.backlog import Backlog, CardSource

_CALL_TIMEOUT = 300
_LOAD_TIMEOUT = 30
_BUSY_SEARCH_TIMEOUT = 0.5  # While a large backlog is being written.
_RETRY_SECONDS = 60
_MAX_CRASHES = 3  # In a row. The store is reopened after the first, and rebuilt after the others.
_SMALL_BACKLOG = 64  # Cards, as after a save.
_LARGE_BACKLOG = 2000  # Cards. Embedding this many yields the CPU to other programs.
_YIELD_FACTOR = 5  # The pause after a batch, as a multiple of its duration, if other programs use every core.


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
        self._batch_size = _BatchSize()
        self._rate = RateEstimator()
        self._running_requests = 0
        self._write_lock = threading.RLock()  # Held to write to the store or to replace the worker.
        self._changed = threading.Condition()  # Guards the state and backlog. Acquire `_write_lock` first.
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
        return len(self._backlog.wanted)

    @property
    def seconds_left(self) -> int | None:
        return self._rate.seconds_for(self.pending)

    @property
    def is_idle(self) -> bool:
        """Whether embedding has finished or failed."""
        return self._state is _State.FAILED or (self.is_ready and self._backlog.is_done)

    @property
    def is_nearly_done(self) -> bool:
        return self._can_embed and self.pending <= min(_SMALL_BACKLOG, self.total // 2)

    @property
    def _can_embed(self) -> bool:
        return self.is_ready and self.is_backlog_loaded

    def start(self) -> None:
        """Start the background thread, unless it is running."""
        with self._changed:
            if self._thread.ident is None:
                self._thread.start()

    def restart(self, model: str, erase: bool = False) -> None:
        """Load a model in a new worker. This also retries after a failure."""
        with self._write_lock:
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

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Delay background embedding, to leave the CPU to a request."""
        with self._changed:
            self._running_requests += 1
        try:
            yield
        finally:
            with self._changed:
                self._running_requests -= 1
                self._changed.notify_all()

    def verify(self) -> None:
        """Rebuild the store if it has lost vectors since it was opened."""
        with self._write_lock:
            if worker := self._ready_worker():
                with self._recovering(worker):
                    worker.call("verify", timeout=_CALL_TIMEOUT)
                    self._crashes = 0

    # Searching

    def search(
        self, text: str, limit: int, among: list[str] | None, also: list[str], wait: bool, exact: bool
    ) -> dict[str, float]:
        """Return the similarity of the nearest cards by id, or nothing while vectors are unavailable.

        `among` restricts the search to some cards, and the cards in `also` are always scored.
        `wait` waits for the model and the store to load. `exact` also waits for the last save's vectors.
        """
        self._batch_size.note_search()
        if wait:
            self.start()
        if self._retry_if_due() and self._retry_at:  # It is 0 after a transient failure.
            wait = False  # Otherwise a lasting failure would delay one search every minute.
        for _ in range(_MAX_CRASHES):
            with self._changed:
                self._changed.wait_for(
                    lambda: self._state is not _State.LOADING or self.download, _LOAD_TIMEOUT if wait else 0
                )
            if exact:
                self._embed_small_backlog()
            if worker := self._ready_worker():
                with self._recovering(worker):
                    return self._await_search(worker.submit("search", text, limit, among, also), exact)
            elif not exact or self.problem or self.download:
                break
        return {}

    def _await_search(self, call: futures.Future[dict[str, float]], exact: bool) -> dict[str, float]:
        may_skip = self.pending > _LARGE_BACKLOG and not exact
        if not futures.wait([call], _BUSY_SEARCH_TIMEOUT if may_skip else _CALL_TIMEOUT).done:
            if may_skip:
                return {}
            raise WorkerDied(f"no answer in {_CALL_TIMEOUT} s")
        similarities = call.result()
        self._crashes = 0
        return similarities

    def _embed_small_backlog(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.is_backlog_loaded or self.problem, _LOAD_TIMEOUT)
        while self._can_embed and not self.is_idle and self.pending <= _SMALL_BACKLOG:
            self._process_batch()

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
            else:
                self._process_batch_at_low_priority()

    def _load_backlog(self) -> None:
        """Read the catalog's card ids. That can take seconds, so saves are not blocked meanwhile."""
        with self._changed:
            cards = self._cards
            self._backlog.begin_load()
        try:
            card_ids = cards.ids() if cards else []
        except sqlite3.Error as error:
            with self._write_lock:
                self._fail(TransientError(f"the catalog could not be read ({error}). Run `mc index`"))
            with self._changed:
                self._changed.wait_for(lambda: cards is not self._cards or self._state is not _State.FAILED)
            return
        with self._changed:
            if cards is self._cards:
                self._backlog.finish_load(card_ids)
                self._changed.notify_all()

    def _load_worker(self) -> None:
        """Start a worker, load the model and open the store. A download is slow, so no lock is held for it."""
        with self._write_lock:
            with self._recovering(worker=None):
                self._worker = ConcurrentWorker(
                    "indexer.embeddings.worker:EmbeddingWorker", self._set_download, credentials=True
                )
            worker = self._worker
            model = self.model
        if not worker:
            return
        with self._changed:
            wanted = list(self._backlog.wanted) if self._settings.chroma_url else []
        with self._recovering(worker):
            try:
                worker.call("load", model, self._settings)
            finally:
                self._set_download(None)
            stored = worker.call("open", self._state_file, self._settings, wanted, timeout=_CALL_TIMEOUT)
            with self._write_lock, self._changed:
                if worker is self._worker:  # Otherwise `restart` has replaced it meanwhile.
                    self._backlog.set_stored(stored)
                    self._rate = RateEstimator()
                    self._set_state(_State.READY)

    def _set_download(self, progress: DownloadProgress | None) -> None:
        with self._changed:
            self.download = progress
            self._changed.notify_all()

    def _process_batch_at_low_priority(self) -> None:
        """Wait for running requests before a batch, and yield to other programs after it."""
        with self._changed:  # The timeout keeps a stream of requests from starving the backlog.
            self._changed.wait_for(lambda: not self._running_requests, 0.5)
        started_at = time.monotonic()
        self._process_batch()
        if self.pending > _LARGE_BACKLOG and (worker := self._ready_worker()):
            with self._recovering(worker):
                cpu_share = worker.call("cpu_share_of_others", timeout=_CALL_TIMEOUT)
                time.sleep(cpu_share * _YIELD_FACTOR * min(time.monotonic() - started_at, 1))

    def _process_batch(self) -> None:
        with self._write_lock:
            if (worker := self._ready_worker()) and self.is_backlog_loaded:
                with self._recovering(worker):
                    self._update_store(worker)

    def _update_store(self, worker: ConcurrentWorker) -> None:
        """Remove the obsolete vectors, and add one batch of the missing ones."""
        with self._changed:
            obsolete = set(self._backlog.obsolete)
            card_ids = self._backlog.newest_missing(self._batch_size.cards)
            pending = self.pending
        cards = self._read_cards(card_ids)
        needs_rebuild = obsolete and worker.call("remove", obsolete, timeout=_CALL_TIMEOUT)
        if needs_rebuild:
            self._reload(erase=True)
            return
        is_last = len(cards) == pending
        if cards or self._backlog.needs_flush:
            started_at = time.monotonic()
            embedded = worker.call("add", cards, is_last, timeout=_CALL_TIMEOUT)
            self.embedded += embedded
            self._batch_size.adjust(len(cards), embedded, time.monotonic() - started_at, self.model)
        with self._changed:
            self._backlog.record_batch(cards, obsolete)
            self._backlog.needs_flush = not is_last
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

    def _ready_worker(self) -> ConcurrentWorker | None:
        with self._changed:
            return self._worker if self.is_ready else None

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
        if self._state is not _State.FAILED or time.monotonic() < self._retry_at:
            return False
        with self._write_lock:
            if self._state is _State.FAILED:  # Another search may have been first.
                self.restart(self.model)
        return True

    @contextmanager
    def _recovering(self, worker: ConcurrentWorker | None) -> Iterator[None]:
        """Turn a failure of `worker` into a change of state, unless it has already been replaced."""
        try:
            yield
        except (WorkerDied, CorruptStoreError, TransientError, RuntimeError) as error:
            with self._write_lock:
                if worker is self._worker:
                    self._recover_from_crash(error)
        except (McError, OSError) as error:
            with self._write_lock:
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


class _BatchSize:
    """Chooses how many cards to embed at a time, so that a batch takes about the target duration.

    A running batch competes with searches for the CPU, while cores idle between batches. So batches are
    short only while the user is searching.
    """

    _TARGET_SECONDS_ACTIVE = 0.1
    _TARGET_SECONDS_IDLE = 0.4
    _ACTIVE_SECONDS_AFTER_SEARCH = 30
    _MIN_CARDS = 8
    _MIN_CARDS_IF_CACHED = 32
    _MIN_CARDS_FOR_ENDPOINT = 64  # Each request to an embedding server has a fixed cost.
    _MAX_CARDS = 1024

    def __init__(self) -> None:
        self.cards = 16
        self._active_until = 0.0

    def note_search(self) -> None:
        self._active_until = time.monotonic() + self._ACTIVE_SECONDS_AFTER_SEARCH

    def adjust(self, cards: int, embedded: int, seconds: float, model: str) -> None:
        """Adapt to a batch of `cards` cards, of which `embedded` were not in the cache."""
        if not embedded:  # A cached batch is quick, which says nothing about the next one.
            self.cards = max(self.cards, self._MIN_CARDS_IF_CACHED)
        elif cards == self.cards:
            is_active = time.monotonic() < self._active_until
            target = self._TARGET_SECONDS_ACTIVE if is_active else self._TARGET_SECONDS_IDLE
            minimum = self._MIN_CARDS_FOR_ENDPOINT if model.startswith(ENDPOINT_PREFIX) else self._MIN_CARDS
            self.cards = max(minimum, min(int(cards * target / seconds), 2 * cards, self._MAX_CARDS))

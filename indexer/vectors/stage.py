"""Keeps the vector store equal to the catalog's cards, in the background, and mends it when it breaks."""

import math
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait as wait_for
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from indexer.base.errors import DamagedStore, McError, TransientError, raise_if_transient
from indexer.base.folders import check_disk_space
from indexer.base.pace import Pace
from indexer.base.roots import ENDPOINT_PREFIX
from indexer.base.settings import IndexSettings
from indexer.base.shared_worker import SharedWorker
from indexer.base.worker import Progress, WorkerDied
from indexer.store.cards import Cards
from indexer.vectors.backlog import Backlog, BatchSize

# A running batch shares the cores with a search, but cores idle between batches. So they are short in use.
_BATCH_SECONDS = 0.1
_UNUSED_BATCH_SECONDS = 0.4
_UNUSED_AFTER = 30
_SMALLEST_BATCH = 8
_SMALLEST_REQUEST = 64  # To an embedding server, where each request has a fixed cost.
_FRESH = 64  # So few pending vectors come from a save.
_LONG_BACKLOG = 2000  # Cards. So many give way to other programs.
_GIVING_WAY = 5  # The rest after a batch, as a multiple of its time, if others use every core.
_BUSY_WAIT = 0.5  # For the nearest vectors, while a long backlog is being written to the store.
_VECTORISER = "indexer.vectors.vectoriser:Vectoriser"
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
        self._worker: SharedWorker | None = None
        self._cards: Cards | None = None
        self._backlog = Backlog()
        self.is_counted = False  # Whether the backlog has read the catalog's cards.
        self._updates: list[tuple[Sequence[str], set[str]]] | None = None  # Those made while it reads them.
        self._is_written = True  # The worker holds no vector back from the store.
        self._state = threading.Condition()  # Guards the backlog and the flags.
        self._worker_lock = threading.RLock()  # For every call but a search.
        self._searches = 0
        self._pace = Pace()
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
        is_done = self.ready and self._backlog.is_empty() and self._is_written
        return self.is_counted and (is_done or bool(self.problem))

    @property
    def is_nearly_done(self) -> bool:
        return self.ready and self.is_counted and self.pending <= min(_FRESH, self.total // 2)

    @property
    def seconds_left(self) -> int | None:
        return self._pace.seconds_for(self.pending)

    @property
    def existed(self) -> bool:
        """Whether an earlier service left vectors in the store."""
        return (self._folder / ("chroma.shared" if self._settings.chroma_url else "chroma.json")).exists()

    def start(self) -> None:
        with self._state:
            if self._thread.ident is None:
                self._thread.start()

    def follow(self, cards: Cards) -> None:
        """Take a newly opened catalog's cards. They are read in the background."""
        with self._state:
            self._cards = cards
            self.is_counted = False
            self._updates = None
            self._state.notify_all()

    def update(self, added: Sequence[str], removed: set[str]) -> None:
        """Follow a change that the catalog has committed. The last card is the most urgent."""
        with self._state:
            if self.is_counted:
                if self._backlog.is_empty():
                    self._pace = Pace()
                self._backlog.update(added, removed)
                self._state.notify_all()
            elif self._updates is not None:
                self._updates.append((added, removed))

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
        with self._state:
            self._searches += 1
        try:
            yield
        finally:
            with self._state:
                self._searches -= 1
                self._state.notify_all()

    def search(
        self, text: str, limit: int, among: list[str] | None, also: list[str], wait: bool, exact: bool
    ) -> dict[str, float]:
        """Similarities by card id; none while the model is absent.

        `wait` allows for loading the model and the store, and `exact` for embedding the last save.
        """
        self._in_use_until = time.monotonic() + _UNUSED_AFTER
        if wait:
            self.start()
        if self.problem and time.monotonic() >= self._retry_at:
            self.restart(self.model)
            wait = wait and not self._retry_at  # A lasting problem would hold up a search each minute.
        patience = _LOAD_WAIT if wait else 0
        for _ in range(_MOST_FAILURES):
            with self._state:
                self._state.wait_for(lambda: self.ready or self.problem or self.download, patience)
            if exact:
                self._finish_fresh()
            worker = self._worker
            if not (self.ready and worker):
                if exact and not (self.problem or self.download):
                    continue
                break
            try:
                return self._nearest(worker, exact, text, limit, among, also)
            except (WorkerDied, DamagedStore, McError):
                with self._worker_lock, self._mending():
                    if self.ready and worker is self._worker:  # Or another thread has met the same failure.
                        raise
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
        self._stop_worker()
        if between_calls:
            self._worker_lock.release()

    def _nearest(self, worker: SharedWorker, exact: bool, *arguments: object) -> dict[str, float]:
        call = worker.begin("search", *arguments)
        is_busy = self.pending > _LONG_BACKLOG and not exact
        if not wait_for([call], _BUSY_WAIT if is_busy else _CALL_LIMIT).done:
            if is_busy:
                return {}
            raise WorkerDied(f"no answer in {_CALL_LIMIT} s")
        found: dict[str, float] = call.result()
        self._failures = 0
        return found

    def _finish_fresh(self) -> None:
        with self._state:
            self._state.wait_for(lambda: self.is_counted, _LOAD_WAIT)
        while self.ready and self.is_counted and not self.settled and self.pending <= _FRESH:
            with self._worker_lock, self._mending():
                if self.ready:
                    self._step()

    def _run(self) -> None:
        while True:
            with self._state:
                self._state.wait_for(lambda: self._closed or not self.settled)
            if self._closed:
                return
            if not self.is_counted:
                self._count()
            elif not self.ready:
                with self._mending():
                    self._open()
            else:
                self._step_politely()

    def _step_politely(self) -> None:
        """Give way to searches before a batch, and to other programs after it."""
        with self._state:  # Bounded, so that a stream of searches cannot starve it.
            self._state.wait_for(lambda: not self._searches, 0.5)
        crowding = 0.0
        began = time.monotonic()
        with self._worker_lock, self._mending():
            if self.ready and self.is_counted and not self._closed:
                self._step()
                if self.pending > _LONG_BACKLOG:
                    crowding = self._call("crowding")
        time.sleep(crowding * _GIVING_WAY * min(time.monotonic() - began, 1))

    def _count(self) -> None:
        """Read which cards are wanted. Saves go on meanwhile, and are applied afterwards."""
        with self._state:
            cards = self._cards
            updates = self._updates = []
        try:
            wanted = cards.ids() if cards else {}
        except sqlite3.Error as error:
            print(f"The catalog's cards could not be read: {error}")
            time.sleep(1)  # A request will meet the failure too, and open the catalog anew.
            return
        with self._state:
            if cards is self._cards:
                self._backlog.set_wanted(wanted)
                for added, removed in updates:
                    self._backlog.update(added, removed)
                self._updates = None
                self.is_counted = True
                self._state.notify_all()

    def _open(self) -> None:
        model = self.model
        self._stop_worker()
        self._worker = SharedWorker(_VECTORISER, self._downloading, credentials=True)
        try:
            self._worker.call("load", model, self._settings)
        finally:
            self.download = None
        erase = self._erase
        self._erase = False
        with self._state:
            wanted = list(self._backlog.wanted) if self._settings.chroma_url else []
        try:
            stored = self._call("open", self._folder, self._settings, erase, wanted)
        except TransientError:
            self._erase |= erase
            raise
        with self._state:
            self._backlog.set_stored(stored)
            self._is_written = True
            self._pace = Pace()
            self.ready = model == self.model and not self._erase  # Or `restart` came meanwhile.
            self._state.notify_all()

    def _step(self) -> None:
        """Remove the surplus vectors, and add one batch of those that are missing."""
        with self._state:
            surplus = set(self._backlog.surplus)
            card_ids = self._backlog.newest_missing(self._batch.cards)
            pending = self.pending
        cards = self._texts(card_ids)
        rebuild_is_due = bool(surplus) and self._call("remove", surplus)
        is_last = len(cards) == pending
        if not rebuild_is_due and (cards or not self._is_written):
            self._add(cards, is_last)
        with self._state:
            self._backlog.record(cards, surplus)
            self._is_written = is_last
            self._pace.advance(len(cards))
            if rebuild_is_due:
                self.ready = False
                self._erase = True
            self._state.notify_all()
            if card_ids and not cards:  # A save has dropped them, and is about to say so.
                self._state.wait(_BATCH_SECONDS)

    def _texts(self, card_ids: list[str]) -> dict[str, str]:
        try:
            return self._cards.texts(card_ids) if self._cards else {}
        except sqlite3.Error as error:
            raise TransientError(f"the catalog could not be read ({error})") from None

    def _add(self, cards: dict[str, str], is_last: bool) -> None:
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
        self._stop_worker()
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
        assert self._worker
        return self._worker.call(name, *arguments, timeout=_CALL_LIMIT)

    def _stop_worker(self) -> None:
        if self._worker:
            self._worker.stop()

    def _downloading(self, progress: Progress) -> None:
        with self._state:
            self.download = progress
            self._state.notify_all()

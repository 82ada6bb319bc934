"""Keeps the vector store equal to the catalog's cards, in the background, and searches it."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait as wait_for
from contextlib import contextmanager
from pathlib import Path

from indexer.common.batching import RateEstimator
from indexer.common.errors import CorruptStoreError, McError, TransientError
from indexer.common.roots import ENDPOINT_PREFIX
from indexer.common.settings import IndexSettings
from indexer.common.shared_worker import SharedWorker
from indexer.common.worker import WorkerDied
from indexer.store.cards import Cards
from indexer.vectors.backlog import Backlog, BatchSize
from indexer.vectors.process import CALL_LIMIT, MOST_FAILURES, VectorProcess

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
_LOAD_WAIT = 30


class VectorStage(VectorProcess):
    def __init__(
        self, folder: Path, settings: IndexSettings, model: str, notify: Callable[[str], None]
    ) -> None:
        super().__init__(folder, settings, model, notify)
        self.computed = 0
        self.is_counted = False  # Whether the backlog has read the catalog's cards.
        self._cards: Cards | None = None
        self._backlog = Backlog()
        self._updates: list[tuple[Sequence[str], set[str]]] | None = None  # Those made while it reads them.
        self._is_written = True  # The worker holds no vector back from the store.
        self._searches = 0
        self._pace = RateEstimator()
        self._batch = BatchSize()
        self._in_use_until = 0.0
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
        is_done = self.ready and self.is_counted and self._backlog.is_empty() and self._is_written
        return is_done or bool(self.problem)

    @property
    def is_nearly_done(self) -> bool:
        return self.ready and self.is_counted and self.pending <= min(_FRESH, self.total // 2)

    @property
    def seconds_left(self) -> int | None:
        return self._pace.seconds_for(self.pending)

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
                    self._pace = RateEstimator()
                self._backlog.update(added, removed)
                self._state.notify_all()
            elif self._updates is not None:
                self._updates.append((added, removed))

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
        for _ in range(MOST_FAILURES):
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
            except (WorkerDied, CorruptStoreError, McError):
                with self._worker_lock, self._mending():
                    if self.ready and worker is self._worker:  # Or another thread has met the same failure.
                        raise
        return {}

    def _nearest(self, worker: SharedWorker, exact: bool, *arguments: object) -> dict[str, float]:
        call = worker.begin("search", *arguments)
        is_busy = self.pending > _LONG_BACKLOG and not exact
        if not wait_for([call], _BUSY_WAIT if is_busy else CALL_LIMIT).done:
            if is_busy:
                return {}
            raise WorkerDied(f"no answer in {CALL_LIMIT} s")
        found: dict[str, float] = call.result()
        self._failures = 0
        return found

    def _finish_fresh(self) -> None:
        with self._state:
            self._state.wait_for(lambda: self.is_counted or self.problem, _LOAD_WAIT)
        while self.ready and self.is_counted and not self.settled and self.pending <= _FRESH:
            with self._worker_lock, self._mending():
                if self.ready:
                    self._step()

    def _run(self) -> None:
        while True:
            with self._state:
                self._state.wait_for(lambda: self._closed or not (self.settled and self.is_counted))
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
            self._give_up(TransientError(f"the catalog could not be read ({error}). Run `mc index`"))
            with self._state:
                self._state.wait_for(lambda: self._closed or cards is not self._cards or not self.problem)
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
        with self._state:
            wanted = list(self._backlog.wanted) if self._settings.chroma_url else []
        stored = self._start_worker(model, wanted)
        with self._state:
            self._backlog.set_stored(stored)
            self._is_written = True
            self._pace = RateEstimator()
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

"""Keeps the vector store equal to the catalog's cards, in the background, and mends it when it breaks."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from indexer.base.errors import DamagedStore, McError, TransientError, raise_if_transient
from indexer.base.folders import check_disk_space
from indexer.base.roots import ENDPOINT_PREFIX
from indexer.base.settings import IndexSettings
from indexer.base.worker import Progress, Worker, WorkerDied

# A search waits behind the running batch, but cores idle between batches. So they are short in use.
_BATCH_SECONDS, _UNUSED_BATCH_SECONDS, _UNUSED_AFTER = 0.1, 0.4, 30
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
        self._folder, self._settings, self._notify = folder, settings, notify
        self._worker = Worker("indexer.vectors.vectoriser:Vectoriser", self._downloading, credentials=True)
        self._wanted: dict[str, str] = {}
        self._stored: set[str] = set()
        self._missing: dict[str, None] = {}  # In order of arrival. The newest is embedded first.
        self._surplus: set[str] = set()
        self._state = threading.Condition()
        self._turn = threading.RLock()  # To call the worker.
        self._no_search = threading.Event()
        self._no_search.set()
        self._batch = 16
        self._failures = 0
        self._retry_at = 0.0
        self._in_use_until = 0.0
        self._erase = self._closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)

    @property
    def pending(self) -> int:
        return len(self._missing)

    @property
    def total(self) -> int:
        return len(self._wanted)

    @property
    def percent_done(self) -> int:
        return 100 * (self.total - self.pending) // max(self.total, 1) if self.ready else 0

    @property
    def settled(self) -> bool:
        """Nothing more will happen unasked."""
        return bool(self.problem) or (self.ready and not self._missing and not self._surplus)

    @property
    def existed(self) -> bool:
        return (self._folder / ("chroma.shared" if self._settings.chroma_url else "chroma.json")).exists()

    def start(self) -> None:
        with self._state:
            if self._thread.ident is None:
                self._thread.start()

    def reset(self, cards: dict[str, str]) -> None:
        with self._state:
            self._wanted = cards
            self._compare()

    def update(self, added: dict[str, str], removed: set[str]) -> None:
        with self._state:
            for card_id in removed:
                self._wanted.pop(card_id, None)
                self._missing.pop(card_id, None)
            self._wanted |= added
            self._missing |= {card_id: None for card_id in added if card_id not in self._stored}
            self._surplus = (self._surplus | (removed & self._stored)) - added.keys()
            self._state.notify_all()

    def restart(self, model: str, erase: bool = False) -> None:
        """Load the model anew, which also retries after a problem."""
        with self._turn, self._state:
            self.model, self.problem, self.ready, self._failures = model, "", False, 0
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
        for _ in range(_MOST_FAILURES):
            with self._state:
                self._state.wait_for(lambda: self.ready or self.problem or self.download, _LOAD_WAIT * wait)
            if not self.ready:
                break
            with self._turn, self._mending():
                while self.ready and not self.settled and self.pending <= _FRESH:
                    self._step()
                if self.ready:
                    found: dict[str, float] = self._call("search", text, limit, among, also)
                    self._failures = 0
                    return found
        return {}

    def verify(self) -> None:
        """Notice a store that has lost vectors since it was opened."""
        with self._turn, self._mending():
            if self.ready:
                self._call("verify")
                self._failures = 0

    def close(self) -> None:
        with self._state:
            self._closed = True
            self._state.notify_all()
        between_calls = self._turn.acquire(timeout=2)
        self._worker.stop()
        if between_calls:
            self._turn.release()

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
            with self._turn, self._mending():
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
            wanted = list(self._wanted)
        try:
            stored = self._call("open", self._folder, self._settings, erase, wanted)
        except TransientError:
            self._erase |= erase
            raise
        with self._state:
            self._stored, self.ready = stored, model == self.model and not self._erase
            self._compare()

    def _step(self) -> None:
        with self._state:
            surplus = set(self._surplus)
            cards = {
                card_id: self._wanted[card_id] for card_id in islice(reversed(self._missing), self._batch)
            }
            last = len(cards) == len(self._missing)
        rebuild = bool(surplus) and self._call("remove", surplus)
        if cards and not rebuild:
            began = time.monotonic()
            computed = self._call("add", cards, last)
            self.computed += computed
            if not computed:  # From the cache, which is quick; the next batch may not be.
                self._batch = max(self._batch, 32)
            elif len(cards) == self._batch:
                seconds = _BATCH_SECONDS if began < self._in_use_until else _UNUSED_BATCH_SECONDS
                fitting = int(len(cards) * seconds / (time.monotonic() - began))
                least = 64 if self.model.startswith(ENDPOINT_PREFIX) else 8  # A request has a fixed cost.
                self._batch = max(least, min(fitting, 2 * self._batch, 1024))
        with self._state:
            self._stored -= surplus
            self._stored.update(cards)
            self._surplus -= surplus
            # A save may have wanted or dropped any of these during the calls.
            self._surplus.update(card_id for card_id in cards if card_id not in self._wanted)
            self._missing |= {card_id: None for card_id in surplus if card_id in self._wanted}
            for card_id in cards:
                self._missing.pop(card_id, None)
            if rebuild:
                self.ready, self._erase = False, True
            self._state.notify_all()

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
            self._stored = set()
            self._compare()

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

    def _compare(self) -> None:
        self._missing = {card_id: None for card_id in self._wanted if card_id not in self._stored}
        self._surplus = self._stored - self._wanted.keys()
        self._state.notify_all()

    def _call(self, name: str, *arguments: object) -> Any:
        return self._worker.call(name, *arguments, timeout=_CALL_LIMIT)

    def _downloading(self, progress: Progress) -> None:
        with self._state:
            self.download = progress
            self._state.notify_all()

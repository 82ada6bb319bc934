"""The one thread that changes the index. It works in short steps, and hands out snapshots between them."""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from queue import SimpleQueue

from indexer.api import Progress
from indexer.building.live import LiveIndex
from indexer.common.errors import TransientError
from indexer.files.tree import WorkingTree
from indexer.index import Index, raise_if_abandoned
from indexer.parsing.workers import Workers
from indexer.service.watcher import LARGE_TREE, Watcher
from indexer.store.seal import SAVED_TREE, break_seal, seal
from indexer.vectors.stage import VectorStage

LONG_WAIT = 10  # Seconds. With more to go, a first build may answer from the likely files.
_QUICKLY_VERIFIED = 50_000_000  # Bytes of catalog. A seal cannot tell of damage done while a service ran.
_LONG_REFRESH = 100  # Files.
_TURN_SECONDS = 0.2
_LARGE_STORE = 50_000  # Chunks. No search waits for the vectors of more to load.

Shortlist = Callable[[LiveIndex], list[str]]  # The unread files that a request needs most.


class Writer:
    def __init__(
        self,
        root: Path,
        folder: Path,
        max_size: int,
        vectors: VectorStage,
        notify: Callable[[str], None],
        catch_up: Callable[[], None],
    ) -> None:
        self.workers = Workers()
        self.subscribers: list[SimpleQueue[str]] = []
        self.live: LiveIndex | None = None
        self.counts = (0, 0)  # Of files with chunks, and of chunks.
        self.erasures = 0
        self._folder = folder
        self._max_size = max_size
        self._vectors = vectors
        self._is_sealed = break_seal(folder)
        self._tree = WorkingTree(root, notify)
        self.watcher = Watcher(self._tree, folder, catch_up, notify)
        self._thread = ThreadPoolExecutor(1)
        self._stepping = threading.Lock()
        self._swept_at = 0.0
        self._erase = False
        self._readers = 0
        self._is_tree_saved = False

    @contextmanager
    def snapshot(
        self, suspects: Collection[str], shortlist: Shortlist | None, abandoned: threading.Event
    ) -> Iterator[Index]:
        """An index that has every save which returned before this call. `suspects` are read again.

        With a `shortlist`, a long first build gives one as soon as those files are read.
        """
        asked_at = time.monotonic()
        first: list[str] | None = None
        while True:
            with self._turn(abandoned) if self.is_indexing() and not shortlist else nullcontext():
                taken = self._thread.submit(self._step, asked_at, suspects, first).result()
            if taken:
                break
            raise_if_abandoned(abandoned)
            suspects = ()
            if shortlist and first is None and (live := self.live) and _is_far_from_built(live):
                first = shortlist(live)
        live, index = taken
        index.abandoned = abandoned
        try:
            yield index
        finally:
            self._thread.submit(self._take_back, live, index)

    def is_indexing(self) -> bool:
        return self.progress().total > _LONG_REFRESH

    def progress(self) -> Progress:
        live = self.live
        return live.unread.progress() if live else Progress("files", 0, 0)

    def reopen(self, erase: bool = False) -> None:
        """Have the next step open the stores anew, which verifies them, or begin from nothing."""
        if erase:
            self.erasures += 1
        self._thread.submit(self._close_stores, erase)

    def close(self, may_seal: bool) -> None:
        if may_seal and (self.live or self._is_sealed):
            with suppress(OSError):
                seal(self._folder)
        self.workers.close()

    @contextmanager
    def _turn(self, abandoned: threading.Event) -> Iterator[None]:
        """Those who wait for every file queue one step between them, or an early answer would wait for each."""
        while not self._stepping.acquire(timeout=_TURN_SECONDS):
            raise_if_abandoned(abandoned)
        try:
            yield
        finally:
            self._stepping.release()

    def _step(
        self, asked_at: float, suspects: Collection[str], first: list[str] | None
    ) -> tuple[LiveIndex, Index] | None:
        """Read one batch of files. Returns a snapshot if that leaves nothing to wait for."""
        with self._writing():
            live = self.live or self._open_stores()
            live.distrust(suspects)
            if self._swept_at <= asked_at:  # Requests that queued behind one sweep share the next.
                began = time.monotonic()
                self._announce(live.sweep(self.watcher.take_changes()))
                self._swept_at = began
            needed = None if first is None else [*live.outdated(), *first]
            if not _suffices(live, needed):
                self._announce(live.read_batch(needed or ()))
            self.counts = live.counts()
            if live.unread:
                self.watcher.wake()  # It goes on with the build, whatever becomes of this request.
                if not _suffices(live, needed):
                    return None
            index = live.snapshot()
            self._readers += 1
            is_small = not live.unread and self.counts[1] <= _LARGE_STORE
            index.waits_for_vectors = is_small and self._vectors.existed
            return live, index

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self._close_stores()  # What they hold in memory is ahead of what they committed.
            raise

    def _open_stores(self) -> LiveIndex:
        if self._erase:
            LiveIndex.erase(self._folder)
            self._erase = False
        is_sealed = self._is_sealed
        self._is_sealed = False
        if is_sealed:
            self._tree.restore(self._folder / SAVED_TREE)
        else:
            (self._folder / SAVED_TREE).unlink(missing_ok=True)
            self._is_tree_saved = False
        catalog = self._folder / "catalog.sqlite"
        verify = not (is_sealed and catalog.exists() and catalog.stat().st_size > _QUICKLY_VERIFIED)
        self.live = LiveIndex(self._tree, self._folder, self._max_size, self.workers, self._vectors, verify)
        self._swept_at = 0.0
        self.counts = self.live.counts()
        if self.live.is_first_build:
            self.workers.parsers.start()  # It loads its code while the tree is being listed.
        if self._vectors.existed and 0 < self.counts[1] <= _LARGE_STORE:
            self._vectors.start()  # Otherwise it waits, and leaves the cores to the first answer.
        return self.live

    def _close_stores(self, erase: bool = False) -> None:
        live = self.live
        self.live = None
        self._erase |= erase
        self._is_sealed = False
        if live:
            live.close()

    def _announce(self, changed: list[str]) -> None:
        for queue in list(self.subscribers):
            for path in changed:
                queue.put(path)

    def _take_back(self, live: LiveIndex, index: Index) -> None:
        self._readers -= 1
        if live is self.live:
            live.take_back(index)
        else:
            index.catalog.close()
        self._tidy_up()

    def _tidy_up(self) -> None:
        """What can wait until an answer has gone out."""
        if not (live := self.live):
            return
        self.watcher.follow_tree()
        if live.unread:
            return
        self._vectors.start()
        if not self._readers:
            self.workers.rest()
            with suppress(TransientError):
                self.workers.parsers.start()  # For the next save.
        with self._writing():
            live.facts.save()
            live.facts.prefetch_next_batch(lambda: self._thread.submit(self._tidy_up))
        self._save_tree()

    def _save_tree(self) -> None:
        """Once is enough, since a saved tree can tell what has changed since."""
        if len(self._tree.files) > LARGE_TREE and self._tree.was_listed and not self._is_tree_saved:
            self._is_tree_saved = True
            self._tree.save(self._folder / SAVED_TREE)


def _is_far_from_built(live: LiveIndex) -> bool:
    return live.is_first_build and (live.unread.progress().seconds_left or 0) > LONG_WAIT


def _suffices(live: LiveIndex, needed: list[str] | None) -> bool:
    """Whether a request that needs only these files may have its answer before the others are read."""
    return (
        needed is not None
        and _is_far_from_built(live)
        and not any(path in live.unread.costs for path in needed)
    )

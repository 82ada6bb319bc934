"""Wakes the engine when files change, and spares a large tree the sweep where events can be trusted."""

import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Protocol

from indexer.files.tree import WorkingTree

_DEBOUNCE = 0.03
_LONGEST_REST = 1
_POLL_SECONDS = 2
_POLL_SHARE = 0.05  # Of the engine's time.
LARGE_TREE = 1000  # Below so many files a sweep costs under 10 ms, and needs no trust.
_AUDIT_SECONDS = 60


class EventSource(Protocol):
    def follow_tree(self) -> None: ...

    def take_changes(self, wait: bool) -> set[str] | None: ...

    def close(self) -> None: ...


class Watcher:
    def __init__(
        self, tree: WorkingTree, folder: Path, catch_up: Callable[[], None], notify: Callable[[str], None]
    ) -> None:
        self.mode: Literal["events", "polling"] = "events"
        self._tree = tree
        self._folder = folder
        self._catch_up = catch_up
        self._notify = notify
        self._source: EventSource | None = None
        self._is_local = False
        self._swept_at = 0.0
        self._audit_due = False
        self._wake = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def wake(self) -> None:
        self._wake.set()

    def follow_tree(self) -> None:
        """Watch the tree's folders as they are now. Call it between sweeps."""
        if self.mode == "polling":
            return
        try:
            self._source = self._source or self._open()
            self._source.follow_tree()
        except OSError as error:
            self.mode = "polling"
            self._notify(f"Files cannot be watched ({error.strerror or error}), so they are polled instead.")
            if self._source:
                self._source.close()
            self._source = None
            self._wake.set()

    def take_changes(self) -> set[str] | None:
        """Every path that has changed since the last call, or None to have the whole tree swept."""
        trusted = self._is_local and len(self._tree.files) > LARGE_TREE and not self._audit_due
        changes = self._source.take_changes(wait=trusted) if self._source else None
        if changes is None:
            self._swept_at = time.monotonic()
            self._audit_due = False
        elif time.monotonic() - self._swept_at > _AUDIT_SECONDS:
            self._audit_due = True  # A write through a hard link or a memory map sends no event here.
            self._wake.set()
        return changes

    def _open(self) -> EventSource:
        """The platform's source of events. It is imported late, since the first answer does not need it."""
        if sys.platform == "linux":
            from indexer.common.filesystem import is_on_local_disk
            from indexer.service.inotify import Inotify

            # Network and shared folders send no events for changes that another machine makes.
            self._is_local = is_on_local_disk(self._tree.root)
            return Inotify(self._tree, self._folder, self._wake.set)
        return WholeTreeObserver(self._tree.root, self._wake.set)

    def _run(self) -> None:
        took = 0.0
        while True:
            poll_after = max(_POLL_SECONDS, took / _POLL_SHARE)
            self._wake.wait(poll_after if self.mode == "polling" else None)
            time.sleep(_DEBOUNCE + took)  # A storm of events gets half of the engine's time at most.
            self._wake.clear()
            began = time.monotonic()
            self._catch_up()
            took = min(time.monotonic() - began, _LONGEST_REST)


class WholeTreeObserver:
    """One recursive watch, which on macOS costs the same for any tree. It only wakes the engine."""

    def __init__(self, root: Path, wake: Callable[[], None]) -> None:
        from watchdog import events, observers

        kinds = [
            events.FileModifiedEvent,
            events.FileCreatedEvent,
            events.FileDeletedEvent,
            events.FileMovedEvent,
            events.DirDeletedEvent,
            events.DirMovedEvent,
            events.EventsLostEvent,
        ]
        handler = events.FileSystemEventHandler()
        handler.on_any_event = lambda event: wake()  # type: ignore[method-assign]
        self._observer = observers.Observer()
        self._observer.schedule(handler, str(root), recursive=True, event_filter=kinds)
        self._observer.start()

    def follow_tree(self) -> None:
        if not self._observer.is_alive():
            raise OSError("the observer ended")

    def take_changes(self, wait: bool) -> None:
        """The observer's events come late, so they vouch for nothing."""

    def close(self) -> None:
        self._observer.stop()

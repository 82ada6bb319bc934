"""Watches a tree for changes, and reports which paths changed where file events are reliable."""

import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from indexer.common.filesystem import is_on_local_disk
from indexer.files.tree import WorkingTree

if TYPE_CHECKING:
    from indexer.files.inotify import InotifySource

LARGE_TREE = 1000  # Files. Checking all of a smaller tree takes under 10 ms, so events are not trusted.
_DEBOUNCE_SECONDS = 0.03
_MAX_BACKOFF_SECONDS = 1
_POLL_SECONDS = 2
_POLL_TIME_SHARE = 0.05
_FULL_SWEEP_SECONDS = 60


class Watcher:
    """Calls `on_change` in a background thread after files change. It polls if events are unavailable."""

    def __init__(
        self,
        tree: WorkingTree,
        marker_folder: Path,
        on_change: Callable[[], None],
        notify: Callable[[str], None],
    ) -> None:
        self.mode: Literal["events", "polling"] = "events"
        self._tree = tree
        self._marker_folder = marker_folder
        self._on_change = on_change
        self._notify = notify
        self._source: InotifySource | ObserverSource | None = None
        self._is_on_local_disk = False
        self._last_full_sweep = 0.0
        self._full_sweep_due = False
        self._wake = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def wake(self) -> None:
        """Have `on_change` called soon."""
        self._wake.set()

    def update_watches(self) -> None:
        """Watch the tree's current folders. Call this between sweeps."""
        if self.mode == "polling":
            return
        try:
            self._source = self._source or self._open_source()
            self._source.update_watches()
        except OSError as error:
            self.mode = "polling"
            self._notify(f"Files cannot be watched ({error.strerror or error}), so they are polled instead.")
            if self._source:
                self._source.close()
            self._source = None
            self.wake()

    def take_changes(self) -> set[str] | None:
        """Return every path that has changed since the last call, or None if all files must be checked."""
        is_large = len(self._tree.files) > LARGE_TREE
        trust_events = self._is_on_local_disk and is_large and not self._full_sweep_due
        changes = self._source.take_changes(wait=trust_events) if self._source else None
        if changes is None:
            self._last_full_sweep = time.monotonic()
            self._full_sweep_due = False
        elif time.monotonic() - self._last_full_sweep > _FULL_SWEEP_SECONDS:
            self._full_sweep_due = True  # Writes through a hard link or a memory map send no event.
            self.wake()
        return changes

    def _open_source(self) -> "InotifySource | ObserverSource":
        """Open the platform's event source. It is imported here, because the first answer does not need it."""
        if sys.platform == "linux":
            from indexer.files.inotify import InotifySource

            # Network and shared folders send no events for changes that another machine makes.
            self._is_on_local_disk = is_on_local_disk(self._tree.root)
            return InotifySource(self._tree, self._marker_folder, self.wake)
        return ObserverSource(self._tree.root, self.wake)

    def _run(self) -> None:
        last_duration = 0.0
        while True:
            poll_interval = max(_POLL_SECONDS, last_duration / _POLL_TIME_SHARE)
            self._wake.wait(poll_interval if self.mode == "polling" else None)
            time.sleep(_DEBOUNCE_SECONDS + last_duration)  # A flood of events gets at most half of the time.
            self._wake.clear()
            started_at = time.monotonic()
            self._on_change()
            last_duration = min(time.monotonic() - started_at, _MAX_BACKOFF_SECONDS)


class ObserverSource:
    """One recursive watchdog observer, which on macOS costs the same for a tree of any size."""

    def __init__(self, root: Path, wake: Callable[[], None]) -> None:
        from watchdog import events, observers

        event_types = [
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
        self._observer.schedule(handler, str(root), recursive=True, event_filter=event_types)
        self._observer.start()

    def update_watches(self) -> None:
        if not self._observer.is_alive():
            raise OSError("the observer ended")

    def take_changes(self, wait: bool) -> None:
        """Return None. The observer's events can arrive late, so they never give a complete list."""

    def close(self) -> None:
        self._observer.stop()

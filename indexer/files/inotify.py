"""Linux file events from watchdog's inotify layer, with one watch for each listed folder.

watchdog's observers also watch ignored folders, and reorder events across their threads. This layer keeps
the order, so the event of a marker file proves that all earlier events have arrived.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from watchdog.observers.inotify_c import CallbackId, InotifyEvent, InotifyFD, Mask, WatchDescriptor
from watchdog.observers.inotify_c import InotifyConstants as Flags

from indexer.files.tree import WorkingTree

_ENTRY_EVENTS = Flags.IN_CREATE | Flags.IN_DELETE | Flags.IN_MOVE
_ALL_EVENTS = Mask(
    _ENTRY_EVENTS | Flags.IN_MODIFY | Flags.IN_ATTRIB | Flags.IN_DELETE_SELF | Flags.IN_MOVE_SELF
)
_MARKER_TIMEOUT = 1


class InotifySource:
    def __init__(self, tree: WorkingTree, marker_folder: Path, wake: Callable[[], None]) -> None:
        self._tree = tree
        self._marker_folder = marker_folder
        self._wake = wake
        self._watches: dict[str, tuple[WatchDescriptor, CallbackId] | None] = {}
        self._watches_are_stale = False
        self._changed: set[str] | None = None  # None if an event may have been missed.
        self._changed_lock = threading.Lock()
        self._marker = ""
        self._marker_seen = threading.Event()
        self._inotify = InotifyFD()
        self._inotify.start()
        on_marker = _WatchCallback(self._on_marker, self._invalidate_watches)
        self._inotify.add_callback(
            os.fsencode(marker_folder), Mask(Flags.IN_CREATE), on_marker, CallbackId(0)
        )

    def update_watches(self) -> None:
        if not self._inotify.is_alive():
            raise OSError("the reader of events ended")
        if self._watches_are_current():
            return
        # A watch follows its folder to a new name, so all of them are recreated.
        self._watches_are_stale = False
        self._inotify.remove_callbacks([watch for watch in self._watches.values() if watch])
        self._watches = dict.fromkeys(self._tree.folders)
        for number, folder in enumerate(self._watches, 1):
            callback = _WatchCallback(partial(self._on_event, folder), self._invalidate_watches)
            with suppress(FileNotFoundError, NotADirectoryError):
                watch = self._inotify.add_callback(
                    os.fsencode(self._tree.root / folder), _ALL_EVENTS, callback, CallbackId(number)
                )
                self._watches[folder] = (watch, CallbackId(number))
        with self._changed_lock:
            self._changed = None
        self._wake()  # Files may have changed before the watches existed.

    def take_changes(self, wait: bool) -> set[str] | None:
        """Return the paths changed since the last call, or None if that list may be incomplete.

        It can be complete only with `wait`, which waits for the events that are still on their way.
        """
        has_all_events = wait and self._wait_for_earlier_events()
        with self._changed_lock:
            changed = self._changed
            self._changed = set()
        return changed if has_all_events and self._watches_are_current() else None

    def close(self) -> None:
        self._inotify.stop()

    def _watches_are_current(self) -> bool:
        return not self._watches_are_stale and self._watches.keys() == self._tree.folders.keys()

    def _wait_for_earlier_events(self) -> bool:
        self._marker = f"marker-{os.urandom(4).hex()}"
        self._marker_seen.clear()
        try:
            (self._marker_folder / self._marker).touch(exist_ok=False)
            (self._marker_folder / self._marker).unlink()
        except OSError:
            return False
        return self._marker_seen.wait(_MARKER_TIMEOUT)

    def _on_marker(self, event: InotifyEvent) -> None:
        if os.fsdecode(event.name) == self._marker:
            self._marker_seen.set()

    def _on_event(self, folder: str, event: InotifyEvent) -> None:
        if event.is_directory or not event.name:
            if not event.is_attrib:
                self._invalidate_watches()
            return
        path = os.path.join(folder, os.fsdecode(event.name))
        with self._changed_lock:
            if self._changed is not None:
                self._changed.add(path)
        # Writes to an ignored file, such as a log, are frequent and cannot affect the index.
        tree = self._tree
        is_relevant = path in tree.files or path in tree.credential_files
        if is_relevant or f"{tree.root}/{path}" in tree.rule_files or event.mask & _ENTRY_EVENTS:
            self._wake()

    def _invalidate_watches(self) -> None:
        self._watches_are_stale = True
        self._wake()


class _WatchCallback(NamedTuple):
    """Watchdog's callback interface. The events that it ignores are also reported through the other two."""

    on_event: Callable[[InotifyEvent], None]
    on_events_lost: Callable[[], None]
    on_watch_deleted: Callable[[WatchDescriptor], None] = lambda wd: None
    on_queue_overflow: Callable[[], None] = lambda: None

"""Linux file events through watchdog's inotify layer: one watch for each listed folder, and a barrier.

Its observers cannot leave an ignored tree unwatched, and lose the order of events among their threads.
This layer delivers every event in order, so a marker file shows when all earlier ones have arrived.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from watchdog.observers.inotify_c import CallbackId, InotifyEvent, InotifyFD, Mask, WatchDescriptor
from watchdog.observers.inotify_c import InotifyConstants as Flags

from indexer.files.tree import WorkingTree

_ENTRIES = Flags.IN_CREATE | Flags.IN_DELETE | Flags.IN_MOVE
_CHANGES = Mask(_ENTRIES | Flags.IN_MODIFY | Flags.IN_ATTRIB | Flags.IN_DELETE_SELF | Flags.IN_MOVE_SELF)
_BARRIER_SECONDS = 1


class _Callback:
    def __init__(self, on_event: Callable[[InotifyEvent], None], on_events_lost: Callable[[], None]) -> None:
        self._on_event = on_event
        self._on_events_lost = on_events_lost

    def on_event(self, event: InotifyEvent) -> None:
        self._on_event(event)

    def on_events_lost(self) -> None:
        self._on_events_lost()

    def on_watch_deleted(self, wd: WatchDescriptor) -> None:
        """The folder's own event has said so already."""

    def on_queue_overflow(self) -> None:
        """Leave an overflow to `on_events_lost`, which follows."""


class Inotify:
    def __init__(self, tree: WorkingTree, marker_folder: Path, wake: Callable[[], None]) -> None:
        self._tree = tree
        self._marker_folder = marker_folder
        self._wake = wake
        self._watches: dict[str, tuple[WatchDescriptor, CallbackId] | None] = {}
        self._changed: set[str] | None = None  # None: something may have been missed.
        self._folders_moved = False
        self._marker = ""
        self._marker_seen = threading.Event()
        self._lock = threading.Lock()
        self._events = InotifyFD()
        self._events.start()
        on_marker = _Callback(self._on_marker, self._lose_track)
        self._events.add_callback(os.fsencode(marker_folder), Mask(Flags.IN_CREATE), on_marker, CallbackId(0))

    def follow_tree(self) -> None:
        if not self._events.is_alive():
            raise OSError("the reader of events ended")
        if not self._folders_moved and self._watches.keys() == self._tree.folders.keys():
            return
        self._folders_moved = False  # A watch follows its folder to a new name, so all are made anew.
        self._events.remove_callbacks([watch for watch in self._watches.values() if watch])
        self._watches = dict.fromkeys(self._tree.folders)
        for number, name in enumerate(self._watches, 1):
            callback = _Callback(partial(self._on_event, name), self._lose_track)
            with suppress(FileNotFoundError, NotADirectoryError):
                watch = self._events.add_callback(
                    os.fsencode(self._tree.root / name), _CHANGES, callback, CallbackId(number)
                )
                self._watches[name] = (watch, CallbackId(number))
        with self._lock:
            self._changed = None
        self._wake()  # For what changed before the watches began.

    def take_changes(self, wait: bool) -> set[str] | None:
        """The paths changed since the last call; with `wait`, all up to this moment. None if unknown."""
        complete = wait and self._pass_barrier() and self._watches.keys() == self._tree.folders.keys()
        with self._lock:
            changed = self._changed
            self._changed = set()
        return changed if complete and not self._folders_moved else None

    def close(self) -> None:
        self._events.stop()

    def _pass_barrier(self) -> bool:
        self._marker = f"marker-{os.urandom(4).hex()}"
        self._marker_seen.clear()
        try:
            (self._marker_folder / self._marker).touch(exist_ok=False)
            (self._marker_folder / self._marker).unlink()
        except OSError:
            return False
        return self._marker_seen.wait(_BARRIER_SECONDS)

    def _on_marker(self, event: InotifyEvent) -> None:
        if os.fsdecode(event.name) == self._marker:
            self._marker_seen.set()

    def _on_event(self, folder: str, event: InotifyEvent) -> None:
        path = os.path.join(folder, os.fsdecode(event.name))
        tree = self._tree
        if event.is_directory or not event.name:
            if not event.is_attrib:
                self._lose_track()
            return
        with self._lock:
            if self._changed is not None:
                self._changed.add(path)
        # Output piling up in an ignored file is the one common event that can change nothing.
        known = (
            path in tree.files or path in tree.credential_files or f"{tree.root}/{path}" in tree.rule_files
        )
        if known or event.mask & _ENTRIES:
            self._wake()

    def _lose_track(self) -> None:
        self._folders_moved = True
        self._wake()

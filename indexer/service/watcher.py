"""Wakes the engine when files change, so that the work is done before anyone searches."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from indexer.files.listing import parents
from indexer.files.tree import Tree

if TYPE_CHECKING:
    from watchdog.events import FileSystemEvent

_DEBOUNCE = 0.03
_POLL_SECONDS = 2
_MOST_WATCHES = 500  # Each costs a thread.


class Watcher:
    def __init__(self, tree: Tree, catch_up: Callable[[], None], notify: Callable[[str], None]) -> None:
        self.mode = "events"
        self._tree, self._catch_up, self._notify = tree, catch_up, notify
        self._observer: Any = None
        self._watches: dict[tuple[str, bool, int], Any] = {}
        self._followed = 0
        self._wake = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def follow_tree(self) -> None:
        """Watch the tree's folders as they are now. Call it between sweeps."""
        if self.mode == "polling":
            return
        try:
            if self._observer and not self._observer.is_alive():
                raise OSError("the observer ended")
            if self._followed != self._tree.listings:
                self._followed = self._tree.listings
                self._schedule(plan_watches(self._tree))
        except OSError as error:
            self.mode = "polling"
            self._notify(f"Files cannot be watched ({error.strerror or error}), so they are polled instead.")
            if self._observer:
                self._observer.stop()
            self._wake.set()

    def dispatch(self, event: "FileSystemEvent") -> None:
        # Output piling up in an ignored file is the one common event that can change nothing.
        path = os.fsdecode(event.src_path)
        relative = path[len(str(self._tree.root).rstrip("/")) + 1 :]
        known = (
            relative in self._tree.files or relative in self._tree.env_files or path in self._tree.rule_files
        )
        if known or event.event_type != "modified":
            self._wake.set()

    def _schedule(self, plan: dict[str, bool]) -> None:
        from watchdog import events, observers  # Not needed for the first answer.

        if len(plan) > _MOST_WATCHES:
            raise OSError(f"over {_MOST_WATCHES} watches would be needed")
        if self._observer is None:
            self._observer = observers.Observer()
            self._observer.start()
        # Without a filter, every read is an event.
        kinds = [events.FileModifiedEvent, events.FileCreatedEvent, events.FileDeletedEvent]
        kinds += [events.FileMovedEvent, events.DirCreatedEvent, events.DirDeletedEvent]
        kinds += [events.DirMovedEvent, events.EventsLostEvent]
        wanted = set()
        for path, recursive in plan.items():
            with suppress(FileNotFoundError):  # The inode tells a folder from one made in its place.
                wanted.add((path, recursive, os.stat(path).st_ino))
        dead = {emitter.watch for emitter in self._observer.emitters if not emitter.is_alive()}
        for key in [key for key, watch in self._watches.items() if key not in wanted or watch in dead]:
            self._observer.unschedule(self._watches.pop(key))
        for key in wanted - self._watches.keys():
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                self._watches[key] = self._observer.schedule(
                    self, key[0], recursive=key[1], event_filter=kinds
                )
                self._wake.set()  # For what changed before the watch began.

    def _run(self) -> None:
        took = 0.0
        while True:
            self._wake.wait(max(_POLL_SECONDS, 20 * min(took, 1)) if self.mode == "polling" else None)
            time.sleep(_DEBOUNCE + min(took, 1))  # A storm of events gets half of the engine's time at most.
            self._wake.clear()
            began = time.monotonic()
            self._catch_up()
            took = time.monotonic() - began


def plan_watches(tree: Tree) -> dict[str, bool]:
    """Which folders to watch, and whether recursively.

    A recursive watch cannot leave out an ignored tree, so the folders above one are watched singly.
    An ignored folder with no subfolders, such as `__pycache__`, is not worth that.
    """
    single: set[str] = set()
    for name, folder in tree.folders.items():
        below = (os.path.join(name, entry[:-1]) for entry in folder.entries if entry.endswith("/"))
        if any(path not in tree.folders and _has_subfolders(tree.root / path) for path in below):
            single.update([name, *parents(name)])
    return {
        str(tree.root / name): name not in single
        for name in tree.folders
        if name in single or not name or next(parents(name)) in single
    }


def _has_subfolders(path: os.PathLike[str]) -> bool:
    with suppress(OSError), os.scandir(path) as entries:
        return any(entry.is_dir(follow_symlinks=False) for entry in entries)
    return False

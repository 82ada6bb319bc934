"""Snapshots of the working tree, and the changes that a command made between two of them."""

import os
import stat
import threading
import time
from collections.abc import Collection
from concurrent.futures import CancelledError
from pathlib import Path

from agent.workspace.undo.journal import ABSENT, FOLDER, NOT_COPIED, Change, Entry, Journal, Snapshot, State
from indexer.api import WorkingTree
from indexer.base.closed import is_closed
from indexer.base.paths import LARGEST_FILE, is_within, parents
from indexer.base.stamps import TICK, UNSETTLED, stamp
from indexer.base.text import digest


def read_state(root: Path, path: str) -> tuple[State, bytes | None]:
    """A path's state now, and its content if that may be copied."""
    file = root / path
    try:
        status = file.lstat()
        if stat.S_ISDIR(status.st_mode):
            return FOLDER, None
        if stat.S_ISLNK(status.st_mode):
            data = os.fsencode(os.readlink(file))
        elif stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_FILE and not is_closed(path):
            data = file.read_bytes()
        else:
            return State(status.st_mode, f"{NOT_COPIED}{status.st_size} {status.st_mtime_ns}"), None
    except PermissionError:
        return State(stat.S_IFREG, NOT_COPIED), None
    except OSError:
        return ABSENT, None
    return State(status.st_mode, digest(data)), data


def take_snapshot(
    journal: Journal,
    tree: WorkingTree,
    previous: Snapshot,
    extra_paths: Collection[str] = (),
    cancelled: threading.Event | None = None,
) -> Snapshot:
    """The tree as it is now, which becomes the baseline. Only files whose stamp has changed are copied."""
    tree.follow_folders()
    now = time.time_ns()
    snapshot: Snapshot = {}
    links: set[str] = set()
    for path in sorted({*tree.files, *tree.folders, *tree.env_files, *extra_paths} - {""}):
        if cancelled and cancelled.is_set():
            raise CancelledError
        current = stamp(f"{journal.root}/{path}", now, follow_links=False)
        if current is None or (links and links.intersection(parents(path))):  # A folder became a link.
            continue
        entry = previous.get(path)
        if entry is None or current == UNSETTLED or entry.stamp != str(current):
            entry = _copy(journal, path, str(current))
        snapshot[path] = entry
        if stat.S_ISLNK(entry.state.mode):
            links.add(path)
    journal.remove_from_baseline(previous.keys() - snapshot.keys())
    return snapshot


def changes_by_command(
    journal: Journal, tree: WorkingTree, before: Snapshot, began: int, ignored: Collection[str] = ()
) -> list[Change]:
    """What has changed since `before`, less the paths that were `ignored` when the command began."""
    after = take_snapshot(
        journal, tree, before, extra_paths=before
    )  # A file that is now ignored is not gone.
    vanished = {entry.state for path, entry in before.items() if path not in after}
    changes = []
    for path in sorted(before.keys() | after.keys()):
        change = Change(path, _state_in(before, path), _state_in(after, path))
        if change.before == change.after or is_within(path, ignored):
            continue
        # A new path with an old time is a file that used to be ignored, unless its folder was moved.
        is_old = change.before == ABSENT and changed_at(journal.root / path) < began - TICK
        if not is_old or change.after in vanished:
            changes.append(change)
    return changes


def changed_at(file: Path) -> int:
    """When a path last changed, in nanoseconds. 0 if it is gone."""
    try:
        return file.lstat().st_ctime_ns
    except OSError:
        return 0


def _copy(journal: Journal, path: str, current_stamp: str) -> Entry:
    state, data = read_state(journal.root, path)
    if data is not None:
        journal.store(data)
    entry = Entry(current_stamp, state)
    journal.put_in_baseline(path, entry)
    return entry


def _state_in(snapshot: Snapshot, path: str) -> State:
    return snapshot[path].state if path in snapshot else ABSENT

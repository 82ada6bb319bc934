"""Snapshots of the working tree. Each file is copied, borrowed from git or, failing both, outlined."""

import os
import stat
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from operator import attrgetter
from typing import NamedTuple

from agent.undo import git, git_blobs
from agent.undo.changes import ABSENT, FOLDER, IGNORED, NOT_COPIED
from agent.undo.disk import TEMPORARY, outline, read_version, status_of
from agent.undo.journal import Journal
from agent.undo.records import UNSETTLED, Entry, Snapshot
from indexer.common import filesystem
from indexer.common.paths import MAX_FILE_BYTES, is_within
from indexer.common.secrets.credential_files import is_credential_file
from indexer.files.tree import WorkingTree

MOST_COPIED = 100_000_000  # Bytes in one snapshot. The smallest files come first.
LEAST_BORROWED = 2_000_000  # Fewer bytes are copied sooner than git is asked, and then outlive `.git`.

_UNWATCHED = {".git", ".hg", ".svn", ".jj", "__pycache__", ".DS_Store"}
_CACHE_TAG = "CACHEDIR.TAG"  # The standard mark of a folder that can be made again.
_LONGEST_TICK = 5_000_000_000  # Nanoseconds. No clock is so coarse that an older file is unsettled.

_status = attrgetter("size", "modified", "changed", "inode", "mode")


class _Paths(NamedTuple):
    listed: set[str]
    ignored: set[str]


def take_snapshot(
    journal: Journal, tree: WorkingTree, previous: Snapshot, cancelled: threading.Event | None = None
) -> Snapshot:
    """The tree as it is now. Only the files that have changed since `previous` are read."""
    return _snapshot(journal, _paths(tree), previous, cancelled)


def retake_snapshot(journal: Journal, tree: WorkingTree, before: Snapshot) -> Snapshot:
    """A snapshot to compare with `before`. A new ignore rule makes no path of that one come or go."""
    listed, ignored = _paths(tree)
    were_ignored = {path for path, entry in before.entries.items() if entry.digest.startswith(IGNORED)}
    if now_listed := were_ignored & listed:
        listed = {path for path in listed if not is_within(path, now_listed)}
        ignored = {path for path in ignored if not is_within(path, now_listed)} | now_listed
    for path in before.entries.keys() - listed:
        if is_within(path, ignored):
            (ignored if path in were_ignored else listed).add(path)
    return _snapshot(journal, _Paths(listed, ignored - listed), before)


def is_unchanged(old: Entry, new: Entry) -> bool:
    """Whether two entries have the same times, size, inode and mode."""
    return _status(old) == _status(new) and new.changed != UNSETTLED


def _paths(tree: WorkingTree) -> _Paths:
    tree.refresh()
    entries = tree.entries()  # Unlike git's list, these are spelled as on the disk.
    listed = entries & {*tree.files, *tree.folders}
    unlisted = entries - listed
    caches = {os.path.dirname(path) for path in unlisted if os.path.basename(path) == _CACHE_TAG} - {""}
    listed -= caches
    ignored = set()
    for path in unlisted:
        if os.path.basename(path) in _UNWATCHED or is_within(path, caches):
            continue
        if is_credential_file(path) and not os.path.isdir(f"{tree.root}/{path}"):
            listed.add(path)  # It is ignored because it is secret, and cannot be made again.
        elif not os.path.exists(f"{tree.root}/{path}/{_CACHE_TAG}"):
            ignored.add(path)
    return _Paths(listed, ignored)


def _snapshot(
    journal: Journal, paths: _Paths, previous: Snapshot, cancelled: threading.Event | None = None
) -> Snapshot:
    root = journal.root
    git_index = previous.git_index and _git_index(journal)
    loans_hold = git_index == previous.git_index  # Git keeps every blob that its index names.
    entries = {}
    unread = {}
    for path, entry in _sweep(f"{root}/", paths.listed | paths.ignored):
        old = previous.entries.get(path)
        if path in paths.ignored:
            entry.digest = outline(root / path, IGNORED).digest
        elif stat.S_ISDIR(entry.mode):
            entry = Entry(0, 0, entry.changed, entry.inode, *FOLDER)
        elif (
            old
            and is_unchanged(old, entry)
            and (loans_hold if git_blobs.is_loan(old.digest) else old.state.has_copy)
        ):
            entry = old
        else:
            unread[path] = entry
        entries[path] = entry
    sizes = {path: entry.size for path, entry in unread.items() if entry.size <= MAX_FILE_BYTES}
    if sum(sizes.values()) >= LEAST_BORROWED:
        git_index = git_index or _git_index(journal)
        for path, loan in git_blobs.borrow(root, sizes).items():
            unread.pop(path).digest = loan
    _copy(journal, entries, unread, cancelled)
    return Snapshot(entries, git_index)


def _git_index(journal: Journal) -> str:
    index = git.index_file(journal.root)
    return outline(index, NOT_COPIED).digest if index.is_file() else ""


def _sweep(prefix: str, paths: set[str]) -> Iterator[tuple[str, Entry]]:
    """An entry with no digest for each path that exists."""
    now = time.time_ns()
    links: set[str] = set()
    for path in sorted(paths):
        status = status_of(prefix + path)
        if status is None or (links and is_within(path, links)):  # A folder became a link.
            continue
        if path.endswith(".tmp") and TEMPORARY.fullmatch(os.path.basename(path)):
            continue
        if stat.S_ISLNK(status.st_mode):
            links.add(path)
        changed = status.st_ctime_ns
        if (
            changed > now - _LONGEST_TICK
            and filesystem.file_stamp(prefix + path, now, False) == filesystem.RACY_STAMP
        ):
            changed = UNSETTLED
        yield path, Entry(status.st_size, status.st_mtime_ns, changed, status.st_ino, status.st_mode, "")


def _copy(
    journal: Journal, entries: dict[str, Entry], unread: dict[str, Entry], cancelled: threading.Event | None
) -> None:
    """Give each unread entry the digest of a copy or, where there is no room, its outline."""
    if not unread:
        return
    room = MOST_COPIED
    own = [(entry.size, path) for path, entry in entries.items() if path in unread or _is_copied(entry)]
    for size, path in sorted(own):
        room -= size
        if cancelled and cancelled.is_set():
            raise CancelledError
        if path not in unread:
            continue
        file = journal.root / path
        state, data = read_version(file) if room >= 0 else (outline(file, NOT_COPIED), None)
        if data is not None:
            journal.store(data)
        entries[path].mode, entries[path].digest = state
        if state == ABSENT:
            del entries[path]


def _is_copied(entry: Entry) -> bool:
    return not git_blobs.is_loan(entry.digest) and entry.state.has_copy

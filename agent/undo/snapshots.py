"""Take snapshots of the working tree. Each file is copied, referred to a git blob, or only fingerprinted."""

import os
import stat
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from operator import attrgetter
from typing import NamedTuple

from agent.undo import git
from agent.undo.changes import ABSENT, FOLDER, IGNORED, NOT_COPIED
from agent.undo.disk import fingerprint, read_content, try_lstat
from agent.undo.journal import Journal
from agent.undo.records import RACY_CTIME, SnapshotEntry, TreeSnapshot
from indexer.common.filesystem import RACY_STAMP, file_stamp, is_temporary_name
from indexer.common.paths import MAX_FILE_BYTES, is_within
from indexer.common.secrets.credential_files import is_credential_file
from indexer.files.listing import VERSION_CONTROL_FOLDERS
from indexer.files.tree import WorkingTree

MAX_COPIED_BYTES = 100_000_000  # In one snapshot. The smallest files are copied first.
# Below this, copying is faster than asking git, and the copies survive the deletion of `.git`.
MIN_BYTES_FOR_BLOB_REFERENCES = 2_000_000

_NEVER_RECORDED = {*VERSION_CONTROL_FOLDERS, "__pycache__", ".DS_Store"}
_CACHE_TAG = "CACHEDIR.TAG"  # The standard marker of a folder that can be regenerated.
_MAX_CLOCK_TICK_NS = 5_000_000_000  # No file system's clock is so coarse that an older file is racy.

_stat_fields = attrgetter("size", "mtime", "ctime", "inode", "mode")


class _SnapshotPaths(NamedTuple):
    listed: set[str]  # Their content is kept.
    ignored: set[str]  # They are only fingerprinted.


def take_snapshot(
    journal: Journal, tree: WorkingTree, previous: TreeSnapshot, cancelled: threading.Event | None = None
) -> TreeSnapshot:
    """Snapshot the tree, reading only the files that have changed since `previous`."""
    return _snapshot(journal, _list_paths(tree), previous, cancelled)


def take_comparable_snapshot(journal: Journal, tree: WorkingTree, before: TreeSnapshot) -> TreeSnapshot:
    """Snapshot the tree so that a changed ignore rule does not look like files being created or deleted."""
    listed, ignored = _list_paths(tree)
    were_ignored = {path for path, entry in before.entries.items() if entry.digest.startswith(IGNORED)}
    if now_listed := were_ignored & listed:
        listed = {path for path in listed if not is_within(path, now_listed)}
        ignored = {path for path in ignored if not is_within(path, now_listed)} | now_listed
    for path in before.entries.keys() - listed:
        if is_within(path, ignored):
            (ignored if path in were_ignored else listed).add(path)
    return _snapshot(journal, _SnapshotPaths(listed, ignored - listed), before)


def is_unchanged(old: SnapshotEntry, new: SnapshotEntry) -> bool:
    """Return whether two entries have the same size, times, inode and mode."""
    return _stat_fields(old) == _stat_fields(new) and new.ctime != RACY_CTIME


def _list_paths(tree: WorkingTree) -> _SnapshotPaths:
    tree.refresh()
    entries = tree.entries()  # Unlike git's list, these are spelled as on the disk.
    listed = entries & {*tree.files, *tree.folders}
    unlisted = entries - listed
    caches = {os.path.dirname(path) for path in unlisted if os.path.basename(path) == _CACHE_TAG} - {""}
    listed -= caches
    ignored = set()
    for path in unlisted:
        if os.path.basename(path) in _NEVER_RECORDED or is_within(path, caches):
            continue
        if is_credential_file(path) and not os.path.isdir(f"{tree.root}/{path}"):
            listed.add(path)  # It is ignored because it is secret, not because it can be regenerated.
        elif not os.path.exists(f"{tree.root}/{path}/{_CACHE_TAG}"):
            ignored.add(path)
    return _SnapshotPaths(listed, ignored)


def _snapshot(
    journal: Journal, paths: _SnapshotPaths, previous: TreeSnapshot, cancelled: threading.Event | None = None
) -> TreeSnapshot:
    root = journal.root
    git_index = previous.git_index and _git_index_fingerprint(journal)
    references_valid = git_index == previous.git_index  # git keeps every blob that its index lists.
    entries = {}
    unread = {}
    for path, entry in _stat_paths(f"{root}/", paths.listed | paths.ignored):
        old = previous.entries.get(path)
        if path in paths.ignored:
            entry.digest = fingerprint(root / path, IGNORED).digest
        elif stat.S_ISDIR(entry.mode):
            entry = SnapshotEntry(0, 0, entry.ctime, entry.inode, *FOLDER)
        elif (
            old
            and is_unchanged(old, entry)
            and (references_valid if git.is_blob_reference(old.digest) else old.state.has_copy)
        ):
            entry = old
        else:
            unread[path] = entry
        entries[path] = entry
    sizes = {path: entry.size for path, entry in unread.items() if entry.size <= MAX_FILE_BYTES}
    if sum(sizes.values()) >= MIN_BYTES_FOR_BLOB_REFERENCES:
        git_index = git_index or _git_index_fingerprint(journal)
        for path, reference in git.find_blob_references(root, sizes).items():
            unread.pop(path).digest = reference
    _copy_files(journal, entries, unread, cancelled)
    return TreeSnapshot(entries, git_index)


def _git_index_fingerprint(journal: Journal) -> str:
    index = git.index_file(journal.root)
    return fingerprint(index, NOT_COPIED).digest if index.is_file() else ""


def _stat_paths(prefix: str, paths: set[str]) -> Iterator[tuple[str, SnapshotEntry]]:
    """Yield an entry with no digest for each path that exists."""
    now = time.time_ns()
    symlinks: set[str] = set()
    for path in sorted(paths):
        status = try_lstat(prefix + path)
        if status is None or (symlinks and is_within(path, symlinks)):  # A folder was replaced by a symlink.
            continue
        if path.endswith(".tmp") and is_temporary_name(os.path.basename(path)):
            continue
        if stat.S_ISLNK(status.st_mode):
            symlinks.add(path)
        ctime = status.st_ctime_ns
        is_recent = ctime > now - _MAX_CLOCK_TICK_NS
        if is_recent and file_stamp(prefix + path, now, follow_links=False) == RACY_STAMP:
            ctime = RACY_CTIME
        entry = SnapshotEntry(status.st_size, status.st_mtime_ns, ctime, status.st_ino, status.st_mode, "")
        yield path, entry


def _copy_files(
    journal: Journal,
    entries: dict[str, SnapshotEntry],
    unread: dict[str, SnapshotEntry],
    cancelled: threading.Event | None,
) -> None:
    """Give each unread entry the digest of a stored copy, or a fingerprint once the size limit is reached."""
    if not unread:
        return
    bytes_left = MAX_COPIED_BYTES
    counted = [(entry.size, path) for path, entry in entries.items() if path in unread or _is_copied(entry)]
    for size, path in sorted(counted):
        bytes_left -= size
        if cancelled and cancelled.is_set():
            raise CancelledError
        if path not in unread:
            continue
        file = journal.root / path
        state, data = read_content(file) if bytes_left >= 0 else (fingerprint(file, NOT_COPIED), None)
        if data is not None:
            journal.store_content(data)
        entries[path].mode, entries[path].digest = state
        if state == ABSENT:
            del entries[path]


def _is_copied(entry: SnapshotEntry) -> bool:
    return not git.is_blob_reference(entry.digest) and entry.state.has_copy

"""Take snapshots of the working tree. Each file is copied, referred to a git blob, or only fingerprinted."""

import os
import stat
import threading
import time
from collections.abc import Collection, Iterator
from concurrent.futures import CancelledError
from operator import attrgetter

from agent.undo import git
from agent.undo.changes import ABSENT, IGNORED, NOT_COPIED
from agent.undo.disk import fingerprint, read_content, try_lstat
from agent.undo.journal import Journal
from agent.undo.records import RACY_CTIME, SnapshotEntry, TreeSnapshot
from agent.undo.scope import COPIED, SnapshotScope
from indexer.common.filesystem import RACY_STAMP, file_stamp, is_temporary_name
from indexer.common.paths import MAX_FILE_BYTES, is_within
from indexer.common.secrets.credential_files import is_credential_file
from indexer.files.tree import WorkingTree

MAX_COPIED_BYTES = 100_000_000  # In one snapshot. Listed files are copied first, and the smallest first.
# Below this, copying is faster than asking git, and the copies survive the deletion of `.git`.
MIN_BYTES_FOR_BLOB_REFERENCES = 2_000_000

_MAX_CLOCK_TICK_NS = 5_000_000_000  # An older file needs no check for a racy timestamp.

_stat_fields = attrgetter("size", "mtime", "ctime", "inode", "mode")


def snapshot_before_command(
    journal: Journal,
    tree: WorkingTree,
    previous: TreeSnapshot,
    is_same_turn: bool,
    cancelled: threading.Event,
) -> TreeSnapshot:
    """Snapshot the tree, reading only the files that have changed since `previous`."""
    # Walking a dependency folder is slow, so within a turn it is done only after each command.
    entries = previous.entries.items() if is_same_turn else ()
    known = {path for path, entry in entries if entry.digest.startswith(IGNORED)}
    return _snapshot(journal, tree, SnapshotScope(tree, {}).paths(), previous, known, cancelled)


def snapshot_after_command(journal: Journal, tree: WorkingTree, before: TreeSnapshot) -> TreeSnapshot:
    return _snapshot(journal, tree, SnapshotScope(tree, before.entries).paths(), before)


def is_unchanged(old: SnapshotEntry, new: SnapshotEntry) -> bool:
    """Return whether two entries have the same size, times, inode and mode."""
    return _stat_fields(old) == _stat_fields(new) and new.ctime != RACY_CTIME


def _snapshot(
    journal: Journal,
    tree: WorkingTree,
    paths: dict[str, str],
    previous: TreeSnapshot,
    known_fingerprints: Collection[str] = (),
    cancelled: threading.Event | None = None,
) -> TreeSnapshot:
    root = journal.root
    git_index = _git_index_fingerprint(journal) if previous.git_index else ""
    references_valid = git_index == previous.git_index  # git keeps every blob that its index lists.
    entries = {}
    unread = {}
    for path, entry in _stat_paths(f"{root}/", paths):
        entries[path] = entry
        entry.is_unlisted = path not in tree.files and path not in tree.folders
        old = previous.entries.get(path)
        old_digest = old.digest if old and is_unchanged(old, entry) else ""
        if paths[path] != COPIED:
            is_known = old_digest and path in known_fingerprints
            entry.digest = old_digest if is_known else fingerprint(root / path, paths[path]).digest
        elif stat.S_ISDIR(entry.mode):
            entry.size = entry.mtime = 0
        elif not (stat.S_ISREG(entry.mode) or stat.S_ISLNK(entry.mode)):
            entry.digest = fingerprint(root / path, IGNORED).digest
        elif references_valid if git.is_blob_reference(old_digest) else _is_copy(old_digest):
            entry.digest = old_digest
        else:
            unread[path] = entry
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


def _stat_paths(prefix: str, paths: Collection[str]) -> Iterator[tuple[str, SnapshotEntry]]:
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
        fields = (status.st_size, status.st_mtime_ns, ctime, status.st_ino, status.st_mode)
        yield path, SnapshotEntry(*fields, "", status.st_uid, status.st_gid)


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
    counted = [
        (entry.is_unlisted and not is_credential_file(path), entry.size, path)
        for path, entry in entries.items()
        if (path in unread or _is_copy(entry.digest))
    ]
    for _, size, path in sorted(counted):
        bytes_left -= size if size <= MAX_FILE_BYTES else 0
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


def _is_copy(digest: str) -> bool:
    return bool(digest) and not (git.is_blob_reference(digest) or digest.startswith((NOT_COPIED, IGNORED)))

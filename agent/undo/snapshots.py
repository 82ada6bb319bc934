"""Take snapshots of the working tree. Each file is copied, referred to a git blob, or only fingerprinted."""

import os
import stat
import threading
import time
from collections.abc import Collection, Iterator
from concurrent.futures import CancelledError
from operator import attrgetter

from agent.undo import git
from agent.undo.changes import ABSENT, FOLDER, IGNORED, NOT_COPIED
from agent.undo.disk import MAX_FILES_IN_FOLDER, fingerprint, has_state, read_content, scan_folder, try_lstat
from agent.undo.journal import Journal
from agent.undo.records import RACY_CTIME, SnapshotEntry, TreeSnapshot
from indexer.common.filesystem import RACY_STAMP, file_stamp, is_temporary_name
from indexer.common.folders import app_folder
from indexer.common.git.process import split_nul, try_git
from indexer.common.paths import MAX_FILE_BYTES, is_within, parents
from indexer.common.secrets.credential_files import is_credential_file
from indexer.files.folder_kinds import CACHE_NAME, CACHE_TAG, GENERATED_FOLDER_MARKERS, is_dependency_or_build
from indexer.files.listing import VERSION_CONTROL_FOLDERS
from indexer.files.tree import WorkingTree

MAX_COPIED_BYTES = 100_000_000  # In one snapshot. Listed files are copied first, and the smallest first.
# Below this, copying is faster than asking git, and the copies survive the deletion of `.git`.
MIN_BYTES_FOR_BLOB_REFERENCES = 2_000_000

_MAX_CLOCK_TICK_NS = 5_000_000_000  # An older file needs no check for a racy timestamp.
_COPIED = ""  # In place of a fingerprint's prefix.
# Undo leaves `.git` to git, but must list a turn that changed only these, or it would revert the one before.
_GIT_SETTINGS = dict.fromkeys((".git/hooks", ".git/config", ".git/info/exclude"), IGNORED)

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
    return _snapshot(journal, tree, _Scope(tree, {}).paths(), previous, known, cancelled)


def snapshot_after_command(journal: Journal, tree: WorkingTree, before: TreeSnapshot) -> TreeSnapshot:
    return _snapshot(journal, tree, _Scope(tree, before.entries).paths(), before)


def is_unchanged(old: SnapshotEntry, new: SnapshotEntry) -> bool:
    """Return whether two entries have the same size, times, inode and mode."""
    return _stat_fields(old) == _stat_fields(new) and new.ctime != RACY_CTIME


class _Scope:
    """Chooses the paths that a snapshot covers: all in the root that cannot be made again, ignored or not.

    A folder that is in `before` is treated as it was then, so that a new ignore rule is not a deletion.
    """

    def __init__(self, tree: WorkingTree, before: dict[str, SnapshotEntry]) -> None:
        tree.refresh()
        self._tree = tree
        self._before = before
        self._fingerprinted = {
            entry.inode: entry.state for entry in before.values() if entry.digest and stat.S_ISDIR(entry.mode)
        }
        has_mcignore = any(file.endswith("/.mcignore") for file in tree.rule_files)
        tracked = split_nul(try_git(tree.root, "ls-files", "-z")) if has_mcignore else []
        folders = {path.rpartition("/")[0] for path in (*tree.files, *tracked)}
        self._source_folders = folders.union(*map(parents, folders))
        own_folders = (app_folder("data"), app_folder("cache"))
        self._skipped = {os.path.relpath(folder.resolve(), tree.root) for folder in own_folders}
        self._skipped |= VERSION_CONTROL_FOLDERS

    def paths(self) -> dict[str, str]:
        """Return each path with `_COPIED`, or with the prefix of the fingerprint that it gets instead."""
        return self._paths_inside("", self._names_in("")) | _GIT_SETTINGS

    def _paths_inside(self, prefix: str, names: Collection[str]) -> dict[str, str]:
        paths = {}
        for name in names:
            path = prefix + name.removesuffix("/")
            if name == ".DS_Store" or path in self._skipped:
                continue
            if name.endswith("/"):
                paths.update(self._folder_paths(path, siblings=names))
            else:
                paths[path] = _COPIED
        return paths

    def _folder_paths(self, folder: str, siblings: Collection[str]) -> dict[str, str]:
        name = os.path.basename(folder)
        if prefix := IGNORED if name in VERSION_CONTROL_FOLDERS else self._earlier_prefix(folder):
            return {folder: prefix}
        names = self._names_in(folder)
        was_copied = folder in self._before and self._before[folder].state == FOLDER
        may_skip = not was_copied and folder not in self._source_folders
        if may_skip and (CACHE_NAME.fullmatch(name) or ("cache" in name.lower() and CACHE_TAG in names)):
            return {}
        is_generated = folder not in self._tree.folders and is_dependency_or_build(name, siblings)
        if may_skip and (is_generated or not GENERATED_FOLDER_MARKERS.isdisjoint(names)):
            return {folder: IGNORED}
        paths = self._paths_inside(f"{folder}/", names)
        if may_skip and len(paths) > MAX_FILES_IN_FOLDER:
            return {folder: NOT_COPIED}
        paths[folder] = _COPIED
        return paths

    def _earlier_prefix(self, folder: str) -> str:
        """Return the prefix of the fingerprint that a folder had before, under this name or another."""
        if old := self._before.get(folder):
            return old.digest[:1] if stat.S_ISDIR(old.mode) else ""
        file = self._tree.root / folder
        status = try_lstat(file) if self._fingerprinted else None
        state = status and self._fingerprinted.get(status.st_ino)
        return state.digest[0] if state and has_state(file, state) else ""

    def _names_in(self, folder: str) -> Collection[str]:
        """Return a folder's entries, with "/" after a subfolder's name."""
        if folder in self._tree.folders:
            return self._tree.folders[folder].entries
        entries = scan_folder(f"{self._tree.root}/{folder}")
        return [entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in entries]


def _snapshot(
    journal: Journal,
    tree: WorkingTree,
    paths: dict[str, str],
    previous: TreeSnapshot,
    known_fingerprints: Collection[str] = (),
    cancelled: threading.Event | None = None,
) -> TreeSnapshot:
    root = journal.root
    git_index = git.index_fingerprint(root) if previous.git_index else ""
    references_valid = git_index == previous.git_index  # git keeps every blob that its index lists.
    entries = {}
    unread = {}
    for path, entry in _stat_paths(f"{root}/", paths):
        entries[path] = entry
        entry.is_unlisted = path not in tree.files and path not in tree.folders
        old = previous.entries.get(path)
        old_digest = old.digest if old and is_unchanged(old, entry) else ""
        if paths[path] != _COPIED:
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
        git_index = git_index or git.index_fingerprint(root)
        for path, reference in git.find_blob_references(root, sizes).items():
            unread.pop(path).digest = reference
    _copy_files(journal, entries, unread, cancelled)
    return TreeSnapshot(entries, git_index)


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

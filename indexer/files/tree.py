"""A cached list of a repository's files, refreshed by `stat` calls on its folders and ignore files."""

import os
import time
from collections.abc import Callable, Collection
from os.path import dirname
from pathlib import Path
from typing import NamedTuple

from indexer.common.errors import raise_if_transient
from indexer.common.filesystem import RACY_STAMP, Stamp, file_stamp, write_atomically
from indexer.common.folders import main_checkouts
from indexer.common.git.process import GitError
from indexer.common.git.status import tracked_files, uses_git
from indexer.common.paths import is_within
from indexer.common.roots import require_root
from indexer.common.secrets.credential_files import has_secret_values
from indexer.files.listing import git_rule_files, list_tree

IGNORE_FILES = {".gitignore", ".mcignore"}
_MAX_STALE_PATHS = 500  # With more, it is faster to list the whole tree again.
_MAX_FULLY_CHECKED_FILES = 1000
_SAVED_ATTRIBUTES = (
    "files",
    "folders",
    "rule_files",
    "credential_files",
    "_stale_paths",
    "_git_rule_files",
    "_tracked",
)


class CachedFolder(NamedTuple):
    stamp: Stamp | None
    entries: frozenset[str]  # Including ignored ones. A subfolder's name ends in "/".


class TreeStamps(NamedTuple):
    stamps: dict[str, Stamp]  # For every listed file that exists. The next call may update it in place.
    maybe_changed: set[str] | None  # The only paths whose stamps can differ from last time. None means any.


class WorkingTree:
    """The listed files and folders of a root, as relative paths. Both are empty until the first `refresh`."""

    def __init__(self, root: Path, notify: Callable[[str], object] = lambda notice: None) -> None:
        self.root = root
        self.files: set[str] = set()
        self.folders: dict[str, CachedFolder] = {}
        self.rule_files: dict[str, Stamp | None] = {}  # Absolute paths of the files that affect the listing.
        self.credential_files: set[str] = set()  # Those with secret values in the listed folders.
        self.was_listed = False  # False while the lists come only from `restore`.
        self._notify = notify
        self._main_checkouts = main_checkouts(root)
        self._stale_paths = {""}  # To be listed again, with everything below them.
        self._stamps: dict[str, Stamp] | None = None
        self._racy_files: set[str] = set()
        self._git_rule_files: list[str] = []
        self._git_problem = ""
        self._tracked: set[str] = set()

    def refresh(self, changed: Collection[str] | None = None) -> None:
        """Update the lists. If `changed` gives all paths that changed since the last call, look only there."""
        require_root(self.root)
        try:
            now = time.time_ns()
            self._find_stale_paths(changed, now)
            if self._stale_paths:
                self._list_stale_paths(now)
        except BaseException:  # A change may have been detected and not yet applied.
            self.folders = {}
            self._stale_paths = {""}
            raise

    def stat_files(self, changed: Collection[str] | None = None) -> TreeStamps:
        """Refresh the lists and return the files' stamps. `changed` is as for `refresh`."""
        now = time.time_ns()
        stamps = self._stamps
        self._stamps = None  # If this call fails, the next one checks every file.
        old_files = self.files
        maybe_changed = None
        if stamps is None or changed is None:
            self.refresh()
            stamps = {}
        else:
            self.refresh(changed)
            added_or_removed = () if old_files is self.files else old_files ^ self.files
            maybe_changed = self._racy_files.union(changed, added_or_removed)
        self._racy_files = set()
        prefix = f"{self.root}/"
        for path in self.files if maybe_changed is None else maybe_changed:
            stamp = file_stamp(prefix + path, now) if path in self.files else None
            if stamp:
                stamps[path] = stamp
            else:
                stamps.pop(path, None)
            if stamp is RACY_STAMP or (not stamp and path in self.files):
                self._racy_files.add(path)
        self._stamps = stamps
        return TreeStamps(stamps, maybe_changed)

    def entries(self) -> set[str]:
        """Return every path directly inside a listed folder, including ignored ones."""
        return {
            f"{name}/{entry}".strip("/") for name, folder in self.folders.items() for entry in folder.entries
        }

    def save(self, file: Path) -> None:
        """Save the lists for the next process, which detects later changes by the saved stamps."""
        import pickle  # Only the service saves a tree, and most commands import this module.

        if not self._git_problem:
            state = {name: getattr(self, name) for name in _SAVED_ATTRIBUTES}
            write_atomically(file, pickle.dumps(state))

    def restore(self, file: Path) -> None:
        """Load the saved lists, if they exist and git still reads its rules from the same files."""
        import pickle

        if file.exists():
            state = pickle.loads(file.read_bytes())
            if state["_git_rule_files"] == self._find_git_rule_files():
                vars(self).update(state)

    def _find_git_rule_files(self) -> list[str]:
        return git_rule_files(self.root) if uses_git(self.root) else []

    def _find_stale_paths(self, changed: Collection[str] | None, now: int) -> None:
        git_index = next(iter(self._git_rule_files), "")
        for path, stamp in self.rule_files.items():
            if may_have_changed(path, stamp, now):
                self._stale_paths |= self._reread_git_index(path, now) if path == git_index else {""}
        folders = self.folders.keys() if changed is None else self.folders.keys() & map(dirname, changed)
        for name in folders:
            if may_have_changed(f"{self.root}/{name}", self.folders[name].stamp, now):
                self._reread_folder(name, now)

    def _reread_git_index(self, git_index: str, now: int) -> set[str]:
        """Return the paths that git's index gained or lost. Often there are none: even `git status` rewrites it."""
        self.rule_files[git_index] = file_stamp(git_index, now)
        before = self._tracked
        self._tracked = self._read_tracked()
        return before ^ self._tracked

    def _reread_folder(self, name: str, now: int) -> None:
        before = self.folders[name].entries
        self.folders[name] = read_folder(f"{self.root}/{name}", now)
        for entry in before ^ self.folders[name].entries:
            changes_rules = entry.rstrip("/") in {*IGNORE_FILES, ".git"}
            self._stale_paths.add("" if changes_rules else os.path.join(name, entry.rstrip("/")))

    def _list_stale_paths(self, now: int) -> None:
        scope = self._stale_paths if len(self._stale_paths) < _MAX_STALE_PATHS else {""}
        listing = list_tree(self.root, scope)
        self._stale_paths = set()
        self.was_listed = True
        if "" in scope:
            self._reset(now)
        elif scope & self.folders.keys():
            self.files = {path for path in self.files if not is_within(path, scope)}
        self.files = (self.files - scope) | listing.files
        self._replace_folders(scope, listing.folders, now)

    def _reset(self, now: int) -> None:
        self._git_rule_files = self._find_git_rule_files()
        self.files = set()
        self.rule_files = {path: file_stamp(path, now) for path in self._git_rule_files}
        self._tracked = self._read_tracked() if self._git_rule_files else set()

    def _read_tracked(self) -> set[str]:
        """Return the tracked files. If git fails, say so once and return none."""
        reported, self._git_problem = self._git_problem, ""
        try:
            return tracked_files(self.root)
        except GitError as error:
            self._git_problem = str(error)
            if self._git_problem != reported:
                self._notify(f"{error} Then run `mc stop`. Until then, `.gitignore` alone chooses the files.")
            return set()

    def _replace_folders(self, scope: set[str], listed: set[str], now: int) -> None:
        for name in self.folders.keys() - listed:
            if is_within(name, scope):
                del self.folders[name]
        self.credential_files = {path for path in self.credential_files if not is_within(path, scope)}
        for name in listed:
            if name not in self.folders:
                self.folders[name] = read_folder(f"{self.root}/{name}", now)
                if file_stamp(f"{self.root}/{name}", now) == RACY_STAMP:  # It may have changed while listing.
                    self._stale_paths.add(name)
            if is_within(name, scope):
                self.rule_files.update({path: file_stamp(path, now) for path in self._rule_files_in(name)})
            paths = (f"{name}/{entry}".lstrip("/") for entry in self.folders[name].entries)
            self.credential_files.update(filter(has_secret_values, paths))

    def _rule_files_in(self, name: str) -> list[str]:
        entries = self.folders[name].entries
        files = [os.path.join(self.root, name, entry) for entry in entries & IGNORE_FILES]
        is_submodule = name and entries & {".git", ".git/"}
        if is_submodule:
            files += git_rule_files(self.root, name)
        # Each file costs a `stat` on every refresh, so a large tree does not wait for one to appear deep down.
        may_appear = "/" not in name or len(self.files) <= _MAX_FULLY_CHECKED_FILES
        inherited = (os.path.join(checkout, name, ".mcignore") for checkout in self._main_checkouts)
        files += (file for file in inherited if may_appear or os.path.exists(file))
        return files


def read_folder(path: str, now: int) -> CachedFolder:
    stamp = file_stamp(path, now)
    try:
        with os.scandir(path) as entries:
            return CachedFolder(stamp, frozenset(map(_entry_name, entries)))
    except OSError as error:
        raise_if_transient(error, path)
        return CachedFolder(stamp, frozenset())


def may_have_changed(path: str, stamp: Stamp | None, now: int) -> bool:
    return stamp == RACY_STAMP or file_stamp(path, now) != stamp


def _entry_name(entry: os.DirEntry[str]) -> str:
    return f"{entry.name}/" if entry.is_dir(follow_symlinks=False) else entry.name

"""A view of the disk that a sweep of `stat` calls brings up to date."""

import os
import pickle
import time
from collections.abc import Callable, Collection, Iterator
from os.path import dirname
from pathlib import Path
from typing import NamedTuple

from indexer.common.errors import raise_if_transient
from indexer.common.filesystem import RACY_STAMP, Stamp, file_stamp, write_atomically
from indexer.common.git.process import diagnose_git
from indexer.common.git.status import tracked_files, uses_git
from indexer.common.paths import is_within
from indexer.common.roots import require_root
from indexer.common.secrets.credential_files import NESTED_CREDENTIAL_FILES, has_secret_values
from indexer.files.listing import git_rule_files, list_tree

RULE_NAMES = {".gitignore", ".mcignore"}
_SAVED_VERSION = 1  # Raise it when the same disk would give other lists.
_MOST_SCOPED = 500  # With more changed paths, listing everything is quicker.


class Folder(NamedTuple):
    stamp: Stamp | None
    entries: frozenset[str]  # Ignored ones too. A subfolder's name ends in "/".


class Swept(NamedTuple):
    stamps: dict[str, Stamp]  # Of every listed file that exists. The next sweep may change this very dict.
    suspects: set[str] | None  # Only their stamps can differ from the last sweep's. None is any.


class WorkingTree:
    def __init__(self, root: Path, notify: Callable[[str], object] = lambda notice: None) -> None:
        self.root = root
        self._notify = notify
        self._git_problem = ""
        self.files: set[str] = set()
        self.folders: dict[str, Folder] = {}
        self.rule_files: dict[str, Stamp | None] = {}
        self.credential_files: set[str] = set()  # And the other credential files with values, ignored or not.
        self._to_list = {""}
        self.was_listed = False  # Whether anything was listed, and not only restored.
        self._stamps: dict[str, Stamp] | None = None
        self._unsettled: set[str] = set()
        self._git_rules: list[str] = []
        self._tracked: set[str] = set()

    def sweep(self, changed: Collection[str] | None = None) -> Swept:
        """Take the files' stamps. Given all paths that changed since the last sweep, it looks only there."""
        now = time.time_ns()
        stamps = self._stamps
        self._stamps = None  # Nothing is trusted after a failure.
        listed = self.files
        suspects = None
        if stamps is None or changed is None:
            self.refresh()
            stamps = {}
        else:
            self.refresh(changed)
            suspects = self._unsettled.union(changed, () if listed is self.files else listed ^ self.files)
        self._unsettled = set()
        prefix = f"{self.root}/"
        for path in self.files if suspects is None else suspects:
            current = file_stamp(prefix + path, now) if path in self.files else None
            if current:
                stamps[path] = current
            else:
                stamps.pop(path, None)
            if current is RACY_STAMP or (not current and path in self.files):
                self._unsettled.add(path)
        self._stamps = stamps
        return Swept(stamps, suspects)

    def save(self, file: Path) -> None:
        """Keep the lists for another process. The stamps of folders and rules will tell it what has changed."""
        if not self._git_problem:
            lists = (
                self.files,
                self.folders,
                self.rule_files,
                self.credential_files,
                self._to_list,
                self._tracked,
            )
            write_atomically(file, pickle.dumps((_SAVED_VERSION, self._git_rules, lists)))

    def restore(self, file: Path) -> None:
        """Begin with saved lists, if there are some, and git still takes its rules from the same files."""
        if not file.exists():
            return
        version, git_rules, lists = pickle.loads(file.read_bytes())
        if version == _SAVED_VERSION and git_rules == self._find_git_rules():
            self.files, self.folders, self.rule_files, self.credential_files, self._to_list, self._tracked = (
                lists
            )
            self._git_rules = git_rules

    @property
    def _git_index(self) -> str:
        return next(iter(self._git_rules), "")

    def _find_git_rules(self) -> list[str]:
        return git_rule_files(self.root) if uses_git(self.root) else []

    def refresh(self, changed: Collection[str] | None = None) -> None:
        """Bring the lists of files and folders up to date."""
        require_root(self.root)
        try:
            self._follow(changed)
        except BaseException:  # A change may have been noted and not yet acted on.
            self.folders = {}
            self._to_list = {""}
            raise

    def _follow(self, changed: Collection[str] | None) -> None:
        now = time.time_ns()
        for path, old in self.rule_files.items():
            if _may_have_changed(path, old, now):
                self._to_list |= self._follow_git_index(now) if path == self._git_index else {""}
        suspects = self.folders.keys() if changed is None else self.folders.keys() & map(dirname, changed)
        for name in suspects:
            if _may_have_changed(f"{self.root}/{name}", self.folders[name].stamp, now):
                self._reread(name, now)
        if self._to_list:
            self._list(now)

    def entries(self) -> set[str]:
        """Every path directly inside a listed folder, ignored ones too."""
        return {
            f"{name}/{entry}".strip("/") for name, folder in self.folders.items() for entry in folder.entries
        }

    def _follow_git_index(self, now: int) -> set[str]:
        """The paths that git's index gained or lost. Even `git status` rewrites it, and changes none."""
        self.rule_files[self._git_index] = file_stamp(self._git_index, now)
        before = self._tracked
        self._tracked = tracked_files(self.root)
        return before ^ self._tracked

    def _reread(self, name: str, now: int) -> None:
        before = self.folders[name].entries
        self.folders[name] = self._read(name, now)
        for entry in before ^ self.folders[name].entries:
            changes_rules = entry.rstrip("/") in {*RULE_NAMES, ".git"}
            self._to_list.add("" if changes_rules else os.path.join(name, entry.rstrip("/")))

    def _list(self, now: int) -> None:
        """Replace what is known of the paths that wait to be listed."""
        scope = self._to_list if len(self._to_list) < _MOST_SCOPED else {""}
        listing = list_tree(self.root, scope)
        self._to_list = set()
        self.was_listed = True
        if "" in scope:
            self._start_over(now)
        elif scope & self.folders.keys():
            self.files = {path for path in self.files if not is_within(path, scope)}
        self.files = (self.files - scope) | listing.files
        self._replace_folders(scope, listing.folders, now)
        self._replace_env_files(scope, listing.folders)

    def _start_over(self, now: int) -> None:
        outside = self._find_git_rules()
        self.files = set()
        self.rule_files = {path: file_stamp(path, now) for path in outside}
        self._git_rules = outside
        self._tracked = tracked_files(self.root) if outside else set()
        if outside and not self._tracked:
            self._report_git_problem()

    def _report_git_problem(self) -> None:
        problem = diagnose_git(self.root)
        if problem and problem != self._git_problem:
            self._notify(f"{problem}, then `mc stop`. Until then, `.gitignore` alone chooses the files.")
        self._git_problem = problem

    def _replace_folders(self, scope: set[str], listed: set[str], now: int) -> None:
        for name in self.folders.keys() - listed:
            if is_within(name, scope):
                del self.folders[name]
        for name in listed:
            if name not in self.folders:
                self.folders[name] = self._read(name, now)
                if (
                    file_stamp(f"{self.root}/{name}", now) == RACY_STAMP
                ):  # It may have changed under the listing.
                    self._to_list.add(name)
            if is_within(name, scope):
                self.rule_files.update({path: file_stamp(path, now) for path in self._rules_in(name)})

    def _replace_env_files(self, scope: set[str], listed: set[str]) -> None:
        self.credential_files = {path for path in self.credential_files if not is_within(path, scope)}
        for name in listed:
            self.credential_files.update(
                os.path.join(name, path) for path in _credential_files(self.folders[name])
            )

    def _rules_in(self, name: str) -> list[str]:
        entries = self.folders[name].entries
        rules = [os.path.join(self.root, name, entry) for entry in entries & RULE_NAMES]
        is_submodule = name and entries & {".git", ".git/"}
        if is_submodule:
            rules += git_rule_files(self.root, name)
        return rules

    def _read(self, name: str, now: int) -> Folder:
        path = f"{self.root}/{name}"
        taken = file_stamp(path, now)
        try:
            with os.scandir(path) as scan:
                return Folder(taken, frozenset(map(_entry_name, scan)))
        except OSError as error:
            raise_if_transient(error, path)
            return Folder(taken, frozenset())


def _may_have_changed(path: str, old: Stamp | None, now: int) -> bool:
    return old == RACY_STAMP or file_stamp(path, now) != old


def _credential_files(folder: Folder) -> Iterator[str]:
    """Those in a folder such as `.aws` need not exist: if it is ignored, their coming would go unseen."""
    for entry in folder.entries:
        if entry.endswith("/"):
            yield from (entry + name for name in NESTED_CREDENTIAL_FILES.get(entry.lower().rstrip("/"), ()))
        elif has_secret_values(entry):
            yield entry


def _entry_name(entry: os.DirEntry[str]) -> str:
    return f"{entry.name}/" if entry.is_dir(follow_symlinks=False) else entry.name

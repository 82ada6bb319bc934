"""A view of the disk that a sweep of `stat` calls brings up to date.

Every answer rests on a sweep, never on file events, which can be late, lost or absent.
"""

import os
import time
from pathlib import Path
from typing import NamedTuple

from indexer.errors import McError
from indexer.files.listing import git_rule_files, is_within, list_tree, uses_git
from indexer.files.rules import is_env_file

RULE_NAMES = {".gitignore", ".mcignore"}

# Size, mtime, ctime and inode. No program can set ctime, so a disguised edit still shows.
Stamp = tuple[int, int, int, int]
UNSETTLED: Stamp = (-1, 0, 0, 0)


def stamp(path: str, now: int, follow_links: bool = True) -> Stamp | None:
    """A stamp that vouches for whatever was read since `now`; None for a missing path.

    UNSETTLED if the path changed since, or so shortly before that another write could get the same times.
    """
    try:
        status = os.stat(path, follow_symlinks=follow_links)
    except OSError:
        return None
    changed = status.st_ctime_ns
    tick = 20_000_000 if changed % 10_000_000 else 2_000_000_000  # Round times mean a coarse clock.
    if now - tick < changed < time.time_ns() + tick:  # A time far ahead is another machine's clock.
        return UNSETTLED
    return (status.st_size, status.st_mtime_ns, changed, status.st_ino)


class Folder(NamedTuple):
    stamp: Stamp | None
    entries: frozenset[str]  # Ignored ones too. A subfolder's name ends in "/".


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: set[str] = set()
        self.folders: dict[str, Folder] = {}
        self.rule_files: dict[str, Stamp | None] = {}
        self.env_files: set[str] = set()
        self.listings = 0  # Grows whenever the set of folders may have changed.
        self._to_list = {""}

    def sweep(self) -> dict[str, Stamp]:
        """The stamp of every listed file that exists now."""
        now, prefix = time.time_ns(), f"{self.root}/"
        self.follow_folders()
        return {path: found for path in self.files if (found := stamp(prefix + path, now))}

    def follow_folders(self) -> None:
        """Bring the lists of files and folders up to date."""
        if not self.root.is_dir():
            raise McError(f"{self.root} no longer exists. `mc clean` deletes its index.")
        now = time.time_ns()
        if any(old == UNSETTLED or stamp(path, now) != old for path, old in self.rule_files.items()):
            self._to_list = {""}
        for name, folder in self.folders.items():
            if folder.stamp == UNSETTLED or stamp(f"{self.root}/{name}", now) != folder.stamp:
                self._reread(name, now)
        if self._to_list:
            self._list(now)

    def _reread(self, name: str, now: int) -> None:
        before = self.folders[name].entries
        self.folders[name] = self._read(name, now)
        for entry in before ^ self.folders[name].entries:
            changes_rules = entry.rstrip("/") in {*RULE_NAMES, ".git"}
            self._to_list.add("" if changes_rules else os.path.join(name, entry.rstrip("/")))

    def _list(self, now: int) -> None:
        scope = self._to_list
        listing = list_tree(self.root, scope)
        self._to_list = set()
        self.listings += 1
        if "" in scope:
            outside = git_rule_files(self.root) if uses_git(self.root) else []
            self.files, self.rule_files = set(), {path: stamp(path, now) for path in outside}
        elif scope & self.folders.keys():
            self.files = {path for path in self.files if not is_within(path, scope)}
        self.files = (self.files - scope) | listing.files
        for name in [name for name in self.folders if is_within(name, scope) and name not in listing.folders]:
            del self.folders[name]
        for name in listing.folders:
            if name not in self.folders:
                self.folders[name] = self._read(name, now)
                if stamp(f"{self.root}/{name}", now) == UNSETTLED:  # It may have changed under the listing.
                    self._to_list.add(name)
            if is_within(name, scope):
                self.rule_files.update({path: stamp(path, now) for path in self._rules_in(name)})
        self.env_files = {path for path in self.env_files if not is_within(path, scope)}
        self.env_files.update(
            os.path.join(name, entry)
            for name in listing.folders & self.folders.keys()
            for entry in self.folders[name].entries
            if is_env_file(entry)
        )

    def _rules_in(self, name: str) -> list[str]:
        entries = self.folders[name].entries
        rules = [os.path.join(self.root, name, entry) for entry in entries & RULE_NAMES]
        is_submodule = name and entries & {".git", ".git/"}
        return rules + (git_rule_files(self.root, name) if is_submodule else [])

    def _read(self, name: str, now: int) -> Folder:
        path = f"{self.root}/{name}"
        taken = stamp(path, now)
        try:
            with os.scandir(path) as scan:
                names = (entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in scan)
                return Folder(taken, frozenset(names))
        except OSError:
            return Folder(taken, frozenset())

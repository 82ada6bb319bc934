"""Finds what a reader must not see: credential files, every `.git`, and what `.mcignore` excludes."""

import os
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from indexer.common.filesystem import RACY_STAMP, Stamp, file_stamp
from indexer.common.paths import find_work_tree
from indexer.common.secrets.credential_files import is_credential_file
from indexer.common.text import decode, split_lines
from indexer.files.listing import VERSION_CONTROL_FOLDERS

Rules = tuple[tuple[str, bytes], ...]  # Each `.mcignore` that applies, with its folder. The nearest is first.


class _Folder(NamedTuple):
    stamp: Stamp | None
    rules: Rules
    excluded: list[str]
    subfolders: list[str]  # The others.


class ExcludedPaths:
    """Works on absolute paths. Unlike the index's listing, it also looks in the folders that git ignores."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._top = find_work_tree(root)
        self._folders: dict[str, _Folder] = {}

    def __contains__(self, path: Path) -> bool:
        return bool(self.among([path]))

    def among(self, paths: Iterable[Path]) -> set[Path]:
        """Return those of the paths that are excluded, or in an excluded folder. They need not exist."""
        folders: dict[Path, Rules | None] = {}
        return {
            path
            for path in paths
            if (rules := self._rules_in(path.parent, folders)) is None
            or (path != self._top and _is_excluded(str(path), os.path.isdir(path), rules))
        }

    def find(self, needed: Collection[Path]) -> Iterator[Path]:
        """Yield the paths to hide from a command that looks only at or below `needed`.

        Any other top-level folder is hidden as a whole, so that it need not be searched.
        """
        top_level = self._read(str(self._root), self._rules_in(self._root.parent, {}) or ())
        yield from map(Path, top_level.excluded)
        for folder in map(Path, top_level.subfolders):
            if self._root in needed or any(path.is_relative_to(folder) for path in needed):
                yield from map(Path, self._walk(str(folder), top_level.rules))
            else:
                yield folder

    def _rules_in(self, folder: Path, known: dict[Path, Rules | None]) -> Rules | None:
        """Return the rules for a folder's entries, or None if the folder is excluded."""
        if folder not in known:
            if not folder.is_relative_to(self._top):
                return ()
            rules = self._rules_in(folder.parent, known)
            if rules is None or (folder != self._top and _is_excluded(str(folder), True, rules)):
                return None
            known[folder] = _add_rules(str(folder), rules)
        return known[folder]

    def _walk(self, path: str, rules: Rules) -> Iterator[str]:
        stack = [(path, rules)]
        while stack:
            folder = self._read(*stack.pop())
            yield from folder.excluded
            stack += [(subfolder, folder.rules) for subfolder in folder.subfolders]

    def _read(self, path: str, inherited: Rules) -> _Folder:
        stamp = file_stamp(path, time.time_ns())
        rules = _add_rules(path, inherited)
        cached = self._folders.get(path)
        if cached and cached.stamp == stamp != RACY_STAMP and cached.rules == rules:
            return cached
        folder = _Folder(stamp, rules, [], [])
        with suppress(PermissionError, FileNotFoundError), os.scandir(path) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                if not entry.is_symlink() and _is_excluded(entry.path, is_folder, rules):
                    folder.excluded.append(entry.path)
                elif is_folder:
                    folder.subfolders.append(entry.path)
        self._folders[path] = folder
        return folder


def _is_excluded(path: str, is_folder: bool, rules: Rules) -> bool:
    if os.path.basename(path) in VERSION_CONTROL_FOLDERS or (not is_folder and is_credential_file(path)):
        return True
    for folder, data in rules:
        is_match = _parse_rules(data).check_file(path[len(folder) + 1 :] + "/" * is_folder).include
        if is_match is not None:
            return is_match
    return False


def _add_rules(folder: str, inherited: Rules) -> Rules:
    file = f"{folder}/.mcignore"
    return ((folder, Path(file).read_bytes()), *inherited) if os.path.isfile(file) else inherited


@lru_cache
def _parse_rules(data: bytes) -> GitIgnoreSpec:
    spec = GitIgnoreSpec([])
    for line in split_lines(decode(data).text):
        with suppress(ValueError):  # git skips an invalid pattern too.
            spec += GitIgnoreSpec.from_lines([line])
    return spec

"""Finds what a reader must not see: credential files, every `.git`, and what `.mcignore` excludes."""

import os
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from indexer.common.filesystem import RACY_STAMP, Stamp, file_stamp
from indexer.common.folders import main_checkouts
from indexer.common.secrets.credential_files import is_credential_file
from indexer.files.listing import VERSION_CONTROL_FOLDERS
from indexer.files.mcignore import MCIGNORE, mcignored

Stamps = tuple[Stamp | None, ...]


class _Folder(NamedTuple):
    stamps: Stamps  # Its own, then those of the `.mcignore` files that apply in it.
    excluded: set[str]
    subfolders: set[str]  # The others.


class ExcludedPaths:
    """Works on absolute paths. Unlike the index's listing, it also looks in the folders that git ignores."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._checkouts = (root, *main_checkouts(root))  # The rules of each apply.
        self._folders: dict[str, _Folder] = {}

    def __contains__(self, path: Path) -> bool:
        return bool(self.among([path]))

    def among(self, paths: Iterable[Path]) -> set[Path]:
        """Return those of the paths that are excluded, or in an excluded folder. They need not exist."""
        names = set(map(str, paths))
        folders = set(filter(os.path.isdir, names))
        in_git = {
            name for name in names if VERSION_CONTROL_FOLDERS.intersection(self._relative(name).split("/"))
        }
        return set(map(Path, in_git | self._excluded(names - folders, folders)))

    def find(self, needed: Collection[Path]) -> Iterator[Path]:
        """Yield the paths to hide from a command that looks only at or below `needed`.

        Any other top-level folder is hidden as a whole, so that it need not be searched.
        """
        above = (folder for checkout in self._checkouts for folder in checkout.parents)
        (top,) = self._read({str(self._root): _rule_stamps(above)})
        tops = {str(folder) for path in needed for folder in (path, *path.parents)}
        searched = top.subfolders if self._root in needed else top.subfolders & tops
        yield from map(Path, top.excluded | top.subfolders - searched)
        level = dict.fromkeys(searched, top.stamps[1:])
        while folders := self._read(level):
            yield from (Path(path) for folder in folders for path in folder.excluded)
            level = {path: folder.stamps[1:] for folder in folders for path in folder.subfolders}

    def _read(self, level: dict[str, Stamps]) -> list[_Folder]:
        """Return folders, given the stamps of the rules above each. Only those that have changed are read."""
        changed: dict[str, _Folder] = {}
        files: list[str] = []
        for path, inherited in level.items():
            counterparts = (f"{checkout}/{self._relative(path)}" for checkout in self._checkouts)
            stamps = (file_stamp(path, time.time_ns()), *inherited, *_rule_stamps(counterparts))
            if path in self._folders and self._folders[path].stamps == stamps and RACY_STAMP not in stamps:
                continue
            folder = changed[path] = _Folder(stamps, set(), set())
            with suppress(PermissionError, FileNotFoundError), os.scandir(path) as entries:
                for entry in (entry for entry in entries if not entry.is_symlink()):
                    if entry.name in VERSION_CONTROL_FOLDERS:
                        folder.excluded.add(entry.path)
                    else:
                        (folder.subfolders.add if entry.is_dir() else files.append)(entry.path)
        subfolders = [path for folder in changed.values() for path in folder.subfolders]
        for path in self._excluded(files, subfolders):
            changed[os.path.dirname(path)].excluded.add(path)
            changed[os.path.dirname(path)].subfolders.discard(path)
        self._folders |= changed
        return [self._folders[path] for path in level]

    def _excluded(self, files: Collection[str], folders: Iterable[str]) -> set[str]:
        ignored = mcignored(self._root, map(self._relative, files))
        ignored |= mcignored(self._root, map(self._relative, folders), is_folder=True)
        credential_files = set(filter(is_credential_file, files))
        return credential_files | {os.path.normpath(self._root / path) for path in ignored}

    def _relative(self, path: str) -> str:
        inner = path.removeprefix(f"{self._root}/")  # Much faster than `relpath`.
        return os.path.relpath(path, self._root) if inner == path else inner


def _rule_stamps(folders: Iterable[Path | str]) -> Stamps:
    return tuple(filter(None, (file_stamp(f"{folder}/{MCIGNORE}", time.time_ns()) for folder in folders)))

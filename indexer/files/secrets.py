"""Learn the secrets of a whole git work tree, whatever the root is and whatever is ignored.

A linked worktree also learns those of its main checkout, since committed files may repeat them.
"""

import os
import time
from collections import deque
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from indexer.common.filesystem import RACY_STAMP, Stamp, file_stamp
from indexer.common.folders import main_checkouts
from indexer.common.paths import find_work_tree
from indexer.common.secrets.credential_files import has_secret_values
from indexer.common.secrets.masking import Secret, read_file_secrets
from indexer.files.folder_kinds import CACHE_NAME, DEPENDENCY_OR_BUILD_NAME, GENERATED_FOLDER_MARKERS
from indexer.files.listing import VERSION_CONTROL_FOLDERS
from indexer.files.tree import WorkingTree, may_have_changed, read_folder

_MAX_ENTRIES = 200_000  # The walk is breadth-first, so this drops the depths of a large data folder.
_CHECKS_PER_READ = 100  # Each `read` checks this many of the shallowest folders, and as many others in turn.


class _Folder(NamedTuple):
    stamp: Stamp | None
    entry_count: int
    subfolders: list[str]  # Those to walk.
    secret_files: list[str]


class WorkTreeSecrets:
    """The tree knows the credential files in its listed folders. This class walks the other folders."""

    def __init__(self, tree: WorkingTree) -> None:
        self.tree = tree
        self._tops = [_project_folder(root) for root in (tree.root, *main_checkouts(tree.root))]
        self._listed: dict[str, frozenset[str]] = {}
        self._folders: dict[str, _Folder] = {}  # By absolute path, shallowest first.
        self._deeper_folders = cycle(list[str]())
        self._unlisted_files: list[str] = []
        self._stamps: dict[str, Stamp | None] = {}
        self._secrets: frozenset[Secret] = frozenset()

    def read(self) -> frozenset[Secret]:
        """Return the secrets. Refresh the tree first. If nothing has changed, this only calls `stat`."""
        now = time.time_ns()
        listed = {name: folder.entries for name, folder in self.tree.folders.items()}
        if self._reread_changed_folders(now) or listed != self._listed:
            self._listed = {}  # If the walk fails, the next call repeats it.
            self._walk(now)
            self._listed = listed
        listed_files = (f"{self.tree.root}/{path}" for path in self.tree.credential_files)
        files = (*listed_files, *self._unlisted_files, *(f"{top}/.git/config" for top in self._tops))
        stamps = {file: file_stamp(file, now) for file in files}
        if stamps != self._stamps or RACY_STAMP in stamps.values():
            self._secrets = frozenset(read_file_secrets(map(Path, files)))
            self._stamps = stamps
        return self._secrets

    def _reread_changed_folders(self, now: int) -> bool:
        """Return whether a checked folder has gained or lost a subfolder or a credential file."""
        needs_walk = False
        shallowest = islice(self._folders, _CHECKS_PER_READ)
        changed = {}
        for path in {*shallowest, *islice(self._deeper_folders, _CHECKS_PER_READ)}:
            old = self._folders[path]
            if may_have_changed(path, old.stamp, now):
                new = changed[path] = _read(path, now)
                needs_walk |= new.subfolders != old.subfolders or new.secret_files != old.secret_files
        self._folders.update(changed)
        return needs_walk

    def _walk(self, now: int) -> None:
        """Find the folders again, reading only the new ones."""
        root = str(self.tree.root)
        unlisted = [
            f"{root}/{path}"
            for name, folder in self.tree.folders.items()
            for entry in folder.entries
            if entry[-1] == "/" and (path := os.path.join(name, entry[:-1])) not in self.tree.folders
        ]
        queue = deque([*map(str, self._tops), *sorted(unlisted, key=len)])
        folders: dict[str, _Folder] = {}
        entry_count = 0
        while queue and entry_count < _MAX_ENTRIES:
            path = queue.popleft()
            if path != root and path not in folders and os.path.basename(path) not in VERSION_CONTROL_FOLDERS:
                folder = folders[path] = self._folders.get(path) or _read(path, now)
                queue += folder.subfolders
                entry_count += folder.entry_count
        self._folders = folders
        self._deeper_folders = cycle(list(folders)[_CHECKS_PER_READ:])
        self._unlisted_files = [file for folder in folders.values() for file in folder.secret_files]


def _project_folder(root: Path) -> Path:
    """Return the top of the work tree, unless that contains the home folder and so is for dotfiles."""
    top = find_work_tree(root)
    return root if Path.home().resolve().is_relative_to(top) else top


def _read(path: str, now: int) -> _Folder:
    """Read a folder. In one such as `node_modules` or `build`, only the files at the top count."""
    stamp, entries = read_folder(path, now)
    paths = sorted(f"{path}/{entry}" for entry in entries)
    name = os.path.basename(path)
    has_generated_name = DEPENDENCY_OR_BUILD_NAME.fullmatch(name) or CACHE_NAME.fullmatch(name)
    is_generated = has_generated_name or entries & GENERATED_FOLDER_MARKERS
    subfolders = [] if is_generated else [inner[:-1] for inner in paths if inner[-1] == "/"]
    return _Folder(stamp, len(entries), subfolders, [inner for inner in paths if has_secret_values(inner)])

"""Choose the paths that a snapshot covers: everything in the root that cannot be made again, ignored or not."""

import os
import stat
from collections.abc import Collection

from agent.undo.changes import FOLDER, IGNORED, NOT_COPIED
from agent.undo.disk import MAX_FILES_IN_FOLDER, has_state, scan_folder, try_lstat
from agent.undo.records import SnapshotEntry
from indexer.common.folders import app_folder
from indexer.common.git.process import split_nul, try_git
from indexer.common.paths import parents
from indexer.files.folder_kinds import CACHE_NAME, CACHE_TAG, GENERATED_FOLDER_MARKERS, is_dependency_or_build
from indexer.files.listing import VERSION_CONTROL_FOLDERS
from indexer.files.tree import WorkingTree

COPIED = ""
# Undo leaves `.git` to git, but must list a turn that changed only these, or it would revert the one before.
_GIT_SETTINGS = dict.fromkeys((".git/hooks", ".git/config", ".git/info/exclude"), IGNORED)


class SnapshotScope:
    """A folder that is in `before` is treated as it was then, so that a new ignore rule is not a deletion."""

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
        """Return each path with `COPIED`, or with the prefix of the fingerprint that it gets instead."""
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
                paths[path] = COPIED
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
        paths[folder] = COPIED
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

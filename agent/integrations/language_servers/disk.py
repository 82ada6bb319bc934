"""What has changed on disk since a server last heard. Most servers do not watch it themselves."""

import glob
import os
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

from agent.integrations.language_servers.table import Language
from indexer.files.tree import WorkingTree

Stamps = dict[str, tuple[int, int]]

_CONFIG_SUFFIXES = (".toml", ".json", ".mod", ".sum", ".work", ".lock", ".typed")


class Change(IntEnum):
    """With the protocol's numbers."""

    CREATED = 1
    CHANGED = 2
    DELETED = 3


class Snapshot(NamedTuple):
    files: Stamps  # Of one language's code, and of what may configure it.
    packages: Stamps  # Of the folders into which its dependencies are installed.

    @classmethod
    def take(cls, tree: WorkingTree, language: Language) -> "Snapshot":
        tree.refresh()
        suffixes = (*language.suffixes, *_CONFIG_SUFFIXES)
        files = [path for path in tree.files if path.endswith(suffixes)]
        patterns = map(os.path.expandvars, language.packages)
        packages = [path for pattern in patterns for path in glob.glob(pattern, root_dir=tree.root)]
        return cls(_stamps(tree, files), _stamps(tree, packages))

    def changes_since(self, old: "Snapshot") -> dict[str, Change]:
        changes = dict.fromkeys(old.files.keys() - self.files.keys(), Change.DELETED)
        for path, stamp in self.files.items():
            if stamp != old.files.get(path):
                changes[path] = Change.CHANGED if path in old.files else Change.CREATED
        return changes


def _stamps(tree: WorkingTree, paths: list[str]) -> Stamps:
    stamps = {}
    for path in paths:
        with suppress(OSError):
            status = os.stat(os.path.join(tree.root, path))
            stamps[path] = (status.st_size, status.st_ctime_ns)
    return stamps

"""What is stored for sources, for `mc clean`."""

import os
import shutil
from pathlib import Path

from indexer.common.errors import McError
from indexer.common.folders import root_key, sources_folder
from indexer.common.paths import subfolders
from indexer.common.source_names import COMMITS, CONVERSATIONS, DEPENDENCIES
from indexer.sources.dependencies.cache import Shelves
from indexer.sources.generated import OWNER
from indexer.sources.storage import erase, locked, size_of
from indexer.sources.types import StoredSource


def clean_sources(root: Path | None, everything: bool, keep: bool) -> list[StoredSource]:
    """Deletes a root's, or all, or else what is of no more use. Returns what there was."""
    shelves = Shelves()
    stored = []
    for owner in sorted(sources_folder().glob(f"*/{OWNER}")):
        own_root = os.fsdecode(owner.read_bytes())
        is_chosen = owner.parent.name == root_key(root) if root else not os.path.isdir(own_root)
        is_unwanted = not keep and (everything or is_chosen)
        folders = [owner.with_name(name) for name in (COMMITS, CONVERSATIONS)]
        entries = [
            _entry(folder, folder.name, own_root, is_unwanted) for folder in folders if folder.is_dir()
        ]
        if is_unwanted and all(entry["deleted"] for entry in entries):
            shutil.rmtree(owner.parent)
        stored += entries
    if shelves.root.is_dir():
        if not keep and not root:
            shelves.drop_unused()
        is_unwanted = not keep and (everything or not subfolders(shelves.root))
        stored.append(_entry(shelves.root, DEPENDENCIES, None, is_unwanted))
        if stored[-1]["deleted"]:
            shelves.forget()
    return stored


def _entry(folder: Path, name: str, root: str | None, delete: bool) -> StoredSource:
    size = size_of(folder)
    if delete:
        try:
            with locked(folder):
                erase(folder)
        except McError:  # Another machine is using it.
            delete = False
    return StoredSource(source=name, root=root, bytes=size, deleted=delete)

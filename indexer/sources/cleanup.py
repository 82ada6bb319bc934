"""List and delete the data that is stored for sources, for `mc clean`."""

import os
import shutil
from pathlib import Path

from indexer.common.errors import McError
from indexer.common.folders import root_key, sources_folder
from indexer.common.paths import subfolders
from indexer.common.source_names import COMMITS, CONVERSATIONS, DEPENDENCIES
from indexer.sources.dependencies.cache import PackageCache
from indexer.sources.generated import ROOT_MARKER
from indexer.sources.storage import disk_usage, erase, locked
from indexer.sources.types import StoredSource


def clean_sources(root: Path | None, everything: bool, keep: bool) -> list[StoredSource]:
    """List all stored data. Delete all of it, `root`'s, or else that of missing roots. `keep` only lists."""
    cache = PackageCache()
    stored = []
    for marker in sorted(sources_folder().glob(f"*/{ROOT_MARKER}")):
        marked_root = os.fsdecode(marker.read_bytes())
        is_chosen = marker.parent.name == root_key(root) if root else not os.path.isdir(marked_root)
        delete = not keep and (everything or is_chosen)
        folders = [marker.with_name(name) for name in (COMMITS, CONVERSATIONS)]
        entries = [
            _clean_folder(folder, folder.name, marked_root, delete) for folder in folders if folder.is_dir()
        ]
        if delete and all(entry["deleted"] for entry in entries):
            shutil.rmtree(marker.parent)
        stored += entries
    if cache.root.is_dir():
        if not keep and not root:
            cache.prune()
        delete = not keep and (everything or not subfolders(cache.root))
        stored.append(_clean_folder(cache.root, DEPENDENCIES, None, delete))
        if stored[-1]["deleted"]:
            cache.delete_bookkeeping()
    return stored


def _clean_folder(folder: Path, name: str, root: str | None, delete: bool) -> StoredSource:
    size = disk_usage(folder)
    if delete:
        try:
            with locked(folder):
                erase(folder)
        except McError:  # Another machine is using it.
            delete = False
    return StoredSource(source=name, root=root, bytes=size, deleted=delete)

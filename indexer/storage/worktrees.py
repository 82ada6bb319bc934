"""Starts the index of a linked git worktree from a copy of the main worktree's.

The first sweep treats the copy like any outdated index: it removes the files that this worktree lacks, and
parses only those whose digests differ.
"""

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from indexer.common.build import BUILD_FINGERPRINT
from indexer.common.folders import main_checkouts
from indexer.storage.catalog import CATALOG_FILE, open_read_only
from indexer.storage.keywords import KEYWORDS_FOLDER
from indexer.storage.updater import IndexUpdater
from indexer.transport import local_index_folder

_MAX_ATTEMPTS = 3


def copy_from_main_worktree(root: Path, folder: Path) -> None:
    """Fill an empty index folder, if the root is in a linked worktree and the main one has a usable index."""
    if not (checkouts := main_checkouts(root)):
        return
    source = local_index_folder(checkouts[-1])
    for _ in range(_MAX_ATTEMPTS):
        IndexUpdater.erase(folder)
        with suppress(OSError, sqlite3.Error):  # A merge may remove a file while it is being copied.
            if _copy(source, folder):
                return
    IndexUpdater.erase(folder)


def _copy(source: Path, target: Path) -> bool:
    """Copy both stores as they are at one moment, as a crash would leave them. Their service may be writing."""

    def keyword_commits(folder: Path) -> dict[str, bytes]:
        return {file.parent.name: file.read_bytes() for file in folder.glob(f"{KEYWORDS_FOLDER}/*/meta.json")}

    commits = keyword_commits(source)
    with closing(open_read_only(source / CATALOG_FILE)) as catalog:
        catalog.execute("BEGIN")
        meta = dict(catalog.execute("SELECT key, value FROM meta"))
        if meta.get("build") != BUILD_FINGERPRINT:
            return False
        shutil.copytree(source / KEYWORDS_FOLDER, target / KEYWORDS_FOLDER)
        if not commits == keyword_commits(target) == keyword_commits(source):
            return False
        partial = target / f"{CATALOG_FILE}.partial"
        with closing(sqlite3.connect(partial)) as copy:
            catalog.backup(copy)
    partial.replace(target / CATALOG_FILE)
    return True

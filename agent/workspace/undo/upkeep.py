"""Undo data as a whole: how large it is, whether it is sound, and its deletion."""

import os
import shutil
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from agent.workspace.undo.store.database import (
    BUSY,
    JOURNAL_FILE,
    LOCK_FILE,
    try_exclusive_lock,
    undo_folder,
    undo_folders,
)
from agent.workspace.undo.store.journal import Journal
from indexer.base.errors import McError


class UndoData(NamedTuple):
    folder: Path
    root: str  # Or the folder's name, for data that only format 1 has written.
    size: int


def list_undo_data() -> list[UndoData]:
    return [_measure(file.parent) for file in sorted(undo_folders().glob(f"*/{JOURNAL_FILE}"))]


def delete_undo_data(data: UndoData) -> None:
    """This works on damaged data too. The lock stays, since another process may be waiting for it."""
    with (data.folder / LOCK_FILE).open("ab") as lock:
        if not try_exclusive_lock(lock):
            raise McError(f"{data.root}: {BUSY}")
        for copies in data.folder.glob("turn-*"):
            shutil.rmtree(copies)
        for file in sorted(data.folder.glob(f"{JOURNAL_FILE}*"), reverse=True):
            file.unlink()


def check_undo_data(root: Path) -> str:
    """A line for `mc doctor`. Damage is raised."""
    if not (undo_folder(root) / JOURNAL_FILE).exists():
        return "no data for this repository"
    with closing(Journal(root)) as journal, journal.transaction():
        journal.verify()
    return f"sound, {_measure(journal.folder).size / 1e6:.1f} MB in {journal.folder}"


def _measure(folder: Path) -> UndoData:
    lock = folder / LOCK_FILE
    root = os.fsdecode(lock.read_bytes()) if lock.exists() else ""
    size = sum(os.lstat(f"{place}/{name}").st_size for place, _, names in os.walk(folder) for name in names)
    return UndoData(folder, root or folder.name, size)

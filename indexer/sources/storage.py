"""The folders that mc writes for its sources, and their removal with all that was derived from them."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from indexer.common.errors import McError
from indexer.common.filesystem import make_private_folder
from indexer.common.folders import sources_folder
from indexer.transport import index_folders, is_held_elsewhere, stop_service


def make_folder(folder: Path) -> Path:
    """If mc's cache lies in a git repository, the ignore rule makes each folder here stand alone."""
    rule = make_private_folder(sources_folder()) / ".gitignore"
    if not rule.exists():
        rule.write_text("*\n")
    return make_private_folder(folder)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One writer at a time, among threads and processes."""
    with (make_folder(folder.parent) / f"{folder.name}.lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def erase(folder: Path) -> None:
    """Delete a folder and its whole index. To drop single files would leave their text in free pages."""
    for index in index_folders(folder):
        if is_held_elsewhere(index):
            raise McError(f"Another machine is using {index}. Run `mc stop` there, and try again.")
        stop_service(index)
    for place in (index_folders(folder)[0].parent, folder):
        with suppress(FileNotFoundError):
            shutil.rmtree(place)


def size_of(folder: Path) -> int:
    """The bytes of a folder and its index."""
    files = (file for place in (folder, index_folders(folder)[0].parent) for file in place.rglob("*"))
    size = 0
    for file in files:
        with suppress(FileNotFoundError):  # A running service merges its segments.
            size += file.stat().st_size if file.is_file() else 0
    return size

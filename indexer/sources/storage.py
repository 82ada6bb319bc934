"""Create, lock, measure and erase the folders that mc writes for its sources."""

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
    """Create a private folder. The `.gitignore` keeps it out of any repository that contains mc's cache."""
    gitignore = make_private_folder(sources_folder()) / ".gitignore"
    if not gitignore.exists():
        gitignore.write_text("*\n")
    return make_private_folder(folder)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Exclude other threads and processes from writing to a folder."""
    with (make_folder(folder.parent) / f"{folder.name}.lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        except OSError as error:  # A failed write, as to a full disk, names no file.
            error.filename = error.filename or str(folder)
            raise


def erase(folder: Path) -> None:
    """Delete a folder and its whole index. Deleting single files would leave their text in the stores."""
    for index in index_folders(folder):
        if is_held_elsewhere(index):
            raise McError(f"Another machine is using {index}. Run `mc stop` there, and try again.")
        stop_service(index)
    for target in (index_folders(folder)[0].parent, folder):
        with suppress(FileNotFoundError):
            shutil.rmtree(target)


def disk_usage(folder: Path) -> int:
    """Return the size in bytes of a folder and its index."""
    files = (file for target in (folder, index_folders(folder)[0].parent) for file in target.rglob("*"))
    size = 0
    for file in files:
        with suppress(FileNotFoundError):  # A running service may delete files meanwhile.
            size += file.stat().st_size if file.is_file() else 0
    return size

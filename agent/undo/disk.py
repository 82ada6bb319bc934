"""Read the state of a path from the disk, and write one back."""

import os
import stat
import time
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agent.undo.changes import ABSENT, FOLDER, NOT_COPIED, Attributes, FileState
from indexer.common.errors import raise_if_transient
from indexer.common.filesystem import is_temporary_name, temporary_sibling, write_atomically
from indexer.common.paths import MAX_FILE_BYTES
from indexer.common.text import digest
from indexer.files.folder_kinds import CACHE_NAME
from indexer.files.listing import VERSION_CONTROL_FOLDERS

MAX_FILES_IN_FOLDER = 50_000  # An ignored folder may hold a million. With more than this, it is not copied.
_BRIEF_READ_SECONDS = 0.1


class FileContent(NamedTuple):
    """A state, with its bytes if it has any."""

    state: FileState
    data: bytes | None = None

    @classmethod
    def from_bytes(cls, data: bytes, mode: int) -> "FileContent":
        return cls(FileState(mode, digest(data)), data)


def try_lstat(file: str | Path) -> os.stat_result | None:
    try:
        return os.lstat(file)
    except OSError as error:
        raise_if_transient(error, file)
        return None


def read_content(file: Path) -> FileContent:
    """Read a path. A file that is too large, unreadable or special gives only a fingerprint."""
    status = try_lstat(file)
    if status is None:
        return FileContent(ABSENT)
    if stat.S_ISDIR(status.st_mode):
        return FileContent(FOLDER)
    try:
        if stat.S_ISLNK(status.st_mode):
            return FileContent.from_bytes(os.fsencode(os.readlink(file)), status.st_mode)
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
            return FileContent.from_bytes(file.read_bytes(), status.st_mode)
    except OSError as error:
        raise_if_transient(error, file)
    return FileContent(fingerprint(file, NOT_COPIED))


def read_attributes(file: Path) -> Attributes | None:
    status = try_lstat(file)
    return status and Attributes.from_stat(status.st_uid, status.st_gid, status.st_mode)


def write_content(file: Path, content: FileContent, attributes: Attributes | None = None) -> None:
    """Create a folder, or atomically replace whatever is at the path with a symlink or a file."""
    state, data = content
    file.parent.mkdir(parents=True, exist_ok=True)
    if data is None:
        file.mkdir(exist_ok=True)
        if attributes and attributes.folder_mode:
            _set_owner(file, attributes, attributes.folder_mode)
        return
    temporary = temporary_sibling(file)
    try:
        if stat.S_ISLNK(state.mode):
            temporary.symlink_to(os.fsdecode(data))
        else:
            write_atomically(temporary, data, stat.S_IMODE(state.mode))
        if attributes:
            _set_owner(temporary, attributes, state.mode)
        temporary.replace(file)
    finally:
        if os.path.lexists(temporary):
            temporary.unlink()


def scan_folder(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError as error:
        raise_if_transient(error, folder)
        return []


def fingerprint(file: Path, prefix: str) -> FileState:
    """Return a state that detects changes to a file or folder without reading it. It survives a rename."""
    status = try_lstat(file)
    if status is None:
        return ABSENT
    contents: object
    if not stat.S_ISDIR(status.st_mode):
        contents = _size_and_mtime(status)
    elif file.name in VERSION_CONTROL_FOLDERS:  # Only `git init` writes this. The rest is git's to restore.
        contents = _size_and_mtime(try_lstat(file / "description"))
    else:
        contents = sum(map(zlib.crc32, map(os.fsencode, _describe_contents(str(file)))))
    return FileState(status.st_mode, prefix + digest(ascii([status.st_ino, contents]).encode()))


def held_open(root: Path, paths: Collection[str]) -> set[str]:
    """Return the files that a program keeps open. It would go on using them after they are replaced."""
    files = {f"{root}/{path}": path for path in paths if os.path.isfile(f"{root}/{path}")}
    held = files and files.keys() & _open_files()
    if not held:
        return set()
    time.sleep(_BRIEF_READ_SECONDS)  # An indexer may just have been reading it.
    return {files[file] for file in _open_files() if file in held}


def has_state(file: Path, state: FileState) -> bool:
    if state.is_fingerprint:
        return fingerprint(file, prefix=state.digest[0]) == state
    return read_content(file).state == state


def remove_temporary_files(folder: Path) -> None:
    """Delete what an interrupted atomic write left in a folder."""
    with suppress(OSError):
        for name in filter(is_temporary_name, os.listdir(folder)):
            (folder / name).unlink()


def _set_owner(file: Path, attributes: Attributes, mode: int) -> None:
    status = file.lstat()
    if (status.st_uid, status.st_gid) != (attributes.uid, attributes.gid):
        os.lchown(file, attributes.uid, attributes.gid)
    # `chown` clears setuid.
    if stat.S_IMODE(file.lstat().st_mode) != stat.S_IMODE(mode) and not file.is_symlink():
        file.chmod(stat.S_IMODE(mode))


def _describe_contents(top: str) -> Iterator[str]:
    """Yield every path in a folder, the first `MAX_FILES_IN_FOLDER` files with their size and time."""
    folders = [top]
    files_left = MAX_FILES_IN_FOLDER
    while folders:
        for entry in scan_folder(folders.pop()):
            status = None
            if not entry.is_dir(follow_symlinks=False):
                files_left -= 1
                status = try_lstat(entry.path) if files_left >= 0 else None
            elif CACHE_NAME.fullmatch(entry.name):
                continue
            else:
                folders.append(entry.path)
            yield f"{entry.path[len(top) :]} {_size_and_mtime(status)}"


def _open_files() -> set[str]:
    import psutil  # Slow to import, and only a revert needs it.

    processes = psutil.process_iter(["open_files"])
    return {file.path for process in processes for file in process.info["open_files"] or ()}


def _size_and_mtime(status: os.stat_result | None) -> tuple[int, int] | None:
    return (status.st_size, status.st_mtime_ns) if status else None

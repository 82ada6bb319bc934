"""Read the state of a path from the disk, and write one back."""

import os
import stat
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from agent.undo.changes import ABSENT, FOLDER, NOT_COPIED, FileState
from indexer.common.errors import raise_if_transient
from indexer.common.filesystem import is_temporary_name, temporary_sibling, write_atomically
from indexer.common.paths import MAX_FILE_BYTES
from indexer.common.text import digest

_MAX_FINGERPRINTED_PATHS = 500  # In one ignored folder, which may hold a million.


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


def write_content(file: Path, content: FileContent) -> None:
    """Create a folder, or atomically replace whatever is at the path with a symlink or a file."""
    state, data = content
    file.parent.mkdir(parents=True, exist_ok=True)
    if data is None:
        file.mkdir(exist_ok=True)
    elif stat.S_ISLNK(state.mode):
        temporary = temporary_sibling(file)
        temporary.symlink_to(os.fsdecode(data))
        temporary.replace(file)
    else:
        write_atomically(file, data, stat.S_IMODE(state.mode))


def fingerprint(file: Path, prefix: str) -> FileState:
    """Return a state that detects changes to a file or folder without reading it. It survives a rename."""
    status = try_lstat(file)
    if status is None:
        return ABSENT
    parts: list[object] = [status.st_ino]
    if stat.S_ISDIR(status.st_mode):
        inner = (f"{folder}/{name}" for folder, folders, files in os.walk(file) for name in files + folders)
        for path in sorted(islice(inner, _MAX_FINGERPRINTED_PATHS)):
            parts += [path.removeprefix(str(file)), _size_and_mtime(try_lstat(path))]
    else:
        parts.append(_size_and_mtime(status))
    return FileState(status.st_mode, prefix + digest(ascii(parts).encode()))


def has_state(file: Path, state: FileState) -> bool:
    if state.is_fingerprint:
        return fingerprint(file, prefix=state.digest[0]) == state
    return read_content(file).state == state


def remove_temporary_files(folder: Path) -> None:
    """Delete what an interrupted atomic write left in a folder."""
    with suppress(OSError):
        for name in filter(is_temporary_name, os.listdir(folder)):
            (folder / name).unlink()


def _size_and_mtime(status: os.stat_result | None) -> tuple[int, int] | None:
    return (status.st_size, status.st_mtime_ns) if status else None

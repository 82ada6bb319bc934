"""Reads the state of a path from the disk, and puts one there."""

import os
import re
import stat
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from agent.undo.changes import ABSENT, FOLDER, NOT_COPIED, State
from indexer.common.errors import raise_if_transient
from indexer.common.filesystem import write_atomically
from indexer.common.paths import MAX_FILE_BYTES
from indexer.common.text import digest

TEMPORARY = re.compile(r"\.mc-[0-9a-f]{12}\.tmp")  # What a kill leaves of `write_atomically`.
_MOST_OUTLINED = 500  # Paths in one ignored folder, which may hold a million.


class Version(NamedTuple):
    state: State
    data: bytes | None = None


def status_of(file: str | Path) -> os.stat_result | None:
    try:
        return os.lstat(file)
    except OSError as error:
        raise_if_transient(error, file)
        return None


def read_version(file: Path) -> Version:
    """A path as it is now. A file that is too large, unreadable or special gives only its outline."""
    status = status_of(file)
    if status is None:
        return Version(ABSENT)
    if stat.S_ISDIR(status.st_mode):
        return Version(FOLDER)
    try:
        if stat.S_ISLNK(status.st_mode):
            return version_of(os.fsencode(os.readlink(file)), status.st_mode)
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
            return version_of(file.read_bytes(), status.st_mode)
    except OSError as error:
        raise_if_transient(error, file)
    return Version(outline(file, NOT_COPIED))


def version_of(data: bytes, mode: int) -> Version:
    return Version(State(mode, digest(data)), data)


def outline(file: Path, mark: str) -> State:
    """A state that tells whether a file or a folder has changed, without reading it. A rename keeps it."""
    status = status_of(file)
    if status is None:
        return ABSENT
    facts: list[object] = [status.st_ino]
    if stat.S_ISDIR(status.st_mode):
        inner = (f"{folder}/{name}" for folder, folders, files in os.walk(file) for name in files + folders)
        for path in sorted(islice(inner, _MOST_OUTLINED)):
            facts += [path.removeprefix(str(file)), _size_and_time(status_of(path))]
    else:
        facts.append(_size_and_time(status))
    return State(status.st_mode, mark + digest(ascii(facts).encode()))


def holds(file: Path, state: State) -> bool:
    if state.is_outline:
        return outline(file, mark=state.digest[0]) == state
    return read_version(file).state == state


def put(file: Path, version: Version) -> None:
    """Make a path hold a folder, a link or a file. A link or a file replaces what is there in one step."""
    state, data = version
    file.parent.mkdir(parents=True, exist_ok=True)
    if data is None:
        file.mkdir(exist_ok=True)
    elif stat.S_ISLNK(state.mode):
        temporary = file.with_name(f".mc-{os.urandom(6).hex()}.tmp")
        temporary.symlink_to(os.fsdecode(data))
        temporary.replace(file)
    else:
        write_atomically(file, data, stat.S_IMODE(state.mode))


def remove_temporaries(folder: Path) -> None:
    with suppress(OSError):
        for name in filter(TEMPORARY.fullmatch, os.listdir(folder)):
            (folder / name).unlink()


def _size_and_time(status: os.stat_result | None) -> tuple[int, int] | None:
    return (status.st_size, status.st_mtime_ns) if status else None

"""The journal's records other than changes, and their serialization. Field order is a stored format."""

import json
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import NamedTuple, TypeVar

import msgspec

from agent.undo.changes import FOLDER, Attributes, FileState, GitHead, ReflogEntry

Record = TypeVar("Record")

RACY_CTIME = -1  # The file changed so recently that another write could leave the same timestamps.


class CorruptJournalError(Exception):
    """Stored bytes differ from those that were written."""


class Direction(StrEnum):
    UNDO = "undo"
    REDO = "redo"


class TurnRecord(NamedTuple):
    id: int
    request: str
    began: float
    conversation: str  # Empty in data from format 1.
    blocked_direction: str  # Set if the last undo or redo had to leave some changes for later.
    interrupted_direction: str  # Set if the last undo or redo crashed or failed.
    undone_at: float  # 0 if it was never undone.
    revert_count: int  # How many undos and redos have run to completion.


class SnapshotEntry(msgspec.Struct, array_like=True, gc=False):
    """A path in a snapshot. The digest is valid for as long as the other fields match the disk.

    Every command creates two of these for each file, and a struct is much faster to create than a named tuple.
    """

    size: int
    mtime: int
    ctime: int  # Or RACY_CTIME.
    inode: int
    mode: int
    digest: str  # As in a `FileState`, or a reference to a git blob.
    uid: int = -1  # Unknown before format 3.
    gid: int = -1
    is_unlisted: bool = False

    @property
    def state(self) -> FileState:
        return FOLDER if stat.S_ISDIR(self.mode) and not self.digest else FileState(self.mode, self.digest)

    @property
    def attributes(self) -> Attributes | None:
        return Attributes.from_stat(self.uid, self.gid, self.mode) if self.uid >= 0 else None


class TreeSnapshot(NamedTuple):
    entries: dict[str, SnapshotEntry]
    git_index: str = ""  # The fingerprint of git's index. Blob references are valid while it is unchanged.


class CommandInterval(NamedTuple):
    """A period in which commands may change files, and whose changes are not recorded yet."""

    turn: int
    began: int  # In nanoseconds, as is `last_heartbeat`.
    head: GitHead
    last_heartbeat: int = 0  # The command is known to have run until then. 0 between calls, while a job runs.
    deleted: tuple[str, ...] = ()  # The paths that had been deleted by the last heartbeat.
    last_reflog_entry: ReflogEntry | None = None  # From before the interval began.


def pack(record: object) -> bytes:
    """Serialize a record. `json` accepts file names that are not UTF-8, and zlib level 0 only adds a checksum."""
    return zlib.compress(json.dumps(record).encode(), 0)


def unpack(data: bytes, kind: type[Record]) -> Record:
    with _detecting_corruption():
        return msgspec.convert(json.loads(zlib.decompress(data)), kind)


def pack_snapshot(snapshot: TreeSnapshot) -> bytes:
    """Serialize a snapshot quickly. It can have 100,000 entries, and is read and written for each command."""
    paths = os.fsencode("\0".join(snapshot.entries))
    return zlib.compress(msgspec.json.encode((paths, list(snapshot.entries.values()), snapshot.git_index)), 0)


def unpack_snapshot(data: bytes) -> TreeSnapshot:
    with _detecting_corruption():
        stored = msgspec.json.decode(zlib.decompress(data), type=tuple[bytes, list[SnapshotEntry], str])
    paths, entries, git_index = stored
    return TreeSnapshot(dict(zip(os.fsdecode(paths).split("\0"), entries, strict=False)), git_index)


@contextmanager
def _detecting_corruption() -> Iterator[None]:
    try:
        yield
    except (zlib.error, ValueError, TypeError, msgspec.MsgspecError):
        raise CorruptJournalError("a record fails its checksum") from None

"""What the journal holds besides changes, and the form in which all of it is stored."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import NamedTuple, TypeVar

import msgspec

from agent.undo.changes import Head, Move, State

Record = TypeVar("Record")


class Damaged(Exception):
    """Stored bytes are not those that were written."""


class Direction(StrEnum):
    UNDO = "undo"
    REDO = "redo"


class TurnRecord(NamedTuple):
    id: int
    request: str
    began: float
    conversation: str  # Empty in data of format 1.
    tried: str  # The direction in which it was last taken up, if some of it had to wait.
    cut_short: str  # The direction in which it was last taken up, if that crashed or failed.
    undone: float  # When it was last undone, or 0.
    reversals: int  # How many of its undos and redos have run to their end.


class Entry(msgspec.Struct, array_like=True, gc=False):
    """A path in a snapshot. While all but its digest stays the same, so does that.

    Each command makes two for every file, and a struct is made much sooner than a named tuple.
    """

    size: int
    modified: int
    changed: int  # The ctime, or UNSETTLED.
    inode: int
    mode: int
    digest: str  # As in a `State`, or a loan.

    @property
    def state(self) -> State:
        return State(self.mode, self.digest)


UNSETTLED = -1  # The file changed so lately that another write could get the same times.


class Snapshot(NamedTuple):
    entries: dict[str, Entry]
    git_index: str = ""  # The outline of git's index, for as long as the loans hold.


class Watch(NamedTuple):
    """A stretch of time whose changes are not recorded yet. Times are in nanoseconds."""

    turn: int
    began: int
    head: Head
    alive: int = 0  # Its command is known to have run until then. 0 beside a job, between calls.
    gone: tuple[str, ...] = ()  # What had been deleted by then.
    last_move: Move | None = None  # Of HEAD, before the watch began.


def pack(record: object) -> bytes:
    """JSON, as a file's name need not be valid UTF-8. Level 0 of zlib only adds a checksum."""
    return zlib.compress(json.dumps(record).encode(), 0)


def unpack(data: bytes, kind: type[Record]) -> Record:
    with _checked():
        return msgspec.convert(json.loads(zlib.decompress(data)), kind)


def pack_snapshot(snapshot: Snapshot) -> bytes:
    """A snapshot can have 100,000 entries, and is read and written before each command."""
    names = os.fsencode("\0".join(snapshot.entries))
    return zlib.compress(msgspec.json.encode((names, list(snapshot.entries.values()), snapshot.git_index)), 0)


def unpack_snapshot(data: bytes) -> Snapshot:
    with _checked():
        stored = msgspec.json.decode(zlib.decompress(data), type=tuple[bytes, list[Entry], str])
    names, entries, git_index = stored
    return Snapshot(dict(zip(os.fsdecode(names).split("\0"), entries, strict=False)), git_index)


@contextmanager
def _checked() -> Iterator[None]:
    try:
        yield
    except (zlib.error, ValueError, TypeError, msgspec.MsgspecError):
        raise Damaged("a record fails its checksum") from None

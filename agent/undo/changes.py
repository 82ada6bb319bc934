"""The data model of undo: the state of a path, and its change from one state to another."""

import re
import stat
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

# A digest that starts with one of these is a fingerprint: a hash of `stat` data, with no stored content.
NOT_COPIED = "-"  # Too large or unreadable.
IGNORED = "!"  # Dependencies, a build, a nested repository's history, or a special file.

_SQLITE_SUFFIXES = ("-wal", "-shm", "-journal")


class FileState(NamedTuple):
    """A path at one moment. A symlink's content is its target."""

    mode: int = 0  # From `lstat`, or 0 if nothing exists.
    digest: str = ""

    @property
    def is_fingerprint(self) -> bool:
        """Whether mc can recognise this state but not restore it."""
        return self.digest.startswith((NOT_COPIED, IGNORED))

    @property
    def is_ignored(self) -> bool:
        return self.digest.startswith(IGNORED)

    @property
    def has_copy(self) -> bool:
        return bool(self.mode and self.digest) and not self.is_fingerprint


ABSENT = FileState()
FOLDER = FileState(stat.S_IFDIR)


class Attributes(NamedTuple):
    """What is restored along with a state, but is not needed to recognise it."""

    uid: int
    gid: int
    folder_mode: int  # 0 for a file, whose mode is part of its state.

    @classmethod
    def from_stat(cls, uid: int, gid: int, mode: int) -> "Attributes":
        return cls(uid, gid, stat.S_IMODE(mode) if stat.S_ISDIR(mode) else 0)


class GitHead(NamedTuple):
    """git's current branch, commit and stash. All are empty without git, and before the first commit."""

    branch: str = ""  # "HEAD" if detached.
    commit: str = ""
    stash: str = ""


NO_HEAD = GitHead()


class ReflogEntry(NamedTuple):
    commit: str
    date: str
    message: str


class ChangeOrigin(StrEnum):
    PLANNED = "planned"  # An edit that was recorded in advance, and may not have been written.
    EDIT = "edit"
    COMMAND = "command"
    UNKNOWN = "unknown"  # This turn or someone else may have made it.
    HEAD_MOVE = "git"  # The change has no path, and its digests describe HEAD.


class PathChange(NamedTuple):
    """The journal stores this as an array, so the order of the fields is a stored format."""

    path: str
    before: FileState
    after: FileState
    origin: ChangeOrigin
    head: GitHead = NO_HEAD  # The branch on which it can be reverted.
    began: int = 0  # When `before` was observed, in nanoseconds.
    ended: int = 0  # When `after` was observed.
    turn: int = 0
    row_ids: tuple[int, ...] = ()  # Its rows in the journal.
    old_attributes: Attributes | None = None  # None for an edit, which keeps them.
    new_attributes: Attributes | None = None
    is_unlisted: bool = False  # A command changed a path that git or `.mcignore` ignores.
    is_unnamed: bool = False  # The command did not name the path, so the user may have saved it meanwhile.

    @property
    def is_noop(self) -> bool:
        old, new = self.old_attributes, self.new_attributes
        return self.before == self.after and (old == new or not (old and new))

    @property
    def lacks_copy(self) -> bool:
        return self.before.is_fingerprint or self.after.is_fingerprint

    @property
    def is_ignored(self) -> bool:
        return self.before.is_ignored or self.after.is_ignored

    @property
    def is_folder(self) -> bool:
        """Whether only a folder changed. The files in it have changes of their own."""
        return {self.before, self.after} - {ABSENT} == {FOLDER}

    @property
    def is_file(self) -> bool:
        """False for a move of HEAD, a folder, and what has an `IGNORED` fingerprint."""
        return not (self.origin is ChangeOrigin.HEAD_MOVE or self.is_ignored or self.is_folder)

    @property
    def is_source_file(self) -> bool:
        return self.is_file and not (self.is_unlisted or self.is_noop)

    def with_unknown_origin(self) -> "PathChange":
        return self._replace(origin=ChangeOrigin.UNKNOWN)

    def inverse(self) -> "PathChange":
        swapped = self._replace(before=self.after, after=self.before)
        return swapped._replace(old_attributes=self.new_attributes, new_attributes=self.old_attributes)


class UncopiedRename(NamedTuple):
    """The two changes by which a path with no stored content was moved."""

    source: PathChange
    target: PathChange


def database_files(path: str) -> tuple[str, ...]:
    """Return the files of the SQLite database that a path would belong to. Most of them may not exist."""
    database = re.sub(f"({'|'.join(_SQLITE_SUFFIXES)})$", "", path)
    return (database, *(database + suffix for suffix in _SQLITE_SUFFIXES))


def squash_by_path(changes: Sequence[PathChange]) -> dict[str, list[PathChange]]:
    """Group one turn's changes by path, oldest first, combining each with the next if that continues it.

    A change with no effect is kept only as the record of a file whose database changed in another file.
    """
    by_path: dict[str, list[PathChange]] = {}
    noops = {}
    renames = {change for rename in find_renames(changes) for change in rename}
    for change in changes:
        earlier = by_path.setdefault(change.path, [])
        if earlier and _continues(earlier[-1], change) and renames.isdisjoint((earlier[-1], change)):
            change = combine(earlier.pop(), change)
        if change.is_noop:
            noops[change.path] = [change]
        else:
            earlier.append(change)
    changed = {path: squashed for path, squashed in by_path.items() if squashed}
    noops = {path: noop for path, noop in noops.items() if changed.keys() & database_files(path)}
    return dict(sorted((noops | changed).items()))


def find_renames(changes: Sequence[PathChange]) -> list[UncopiedRename]:
    """Pair each fingerprint that disappeared with the path at which it appeared at the same time."""
    sources = {(change.before, change.ended): change for change in changes if change.before.is_fingerprint}
    return [
        UncopiedRename(sources[change.after, change.ended], change)
        for change in changes
        if change.before == ABSENT and (change.after, change.ended) in sources
    ]


def combine(first: PathChange, second: PathChange) -> PathChange:
    return second._replace(
        before=first.before,
        began=first.began,
        row_ids=first.row_ids + second.row_ids,
        old_attributes=first.old_attributes or second.old_attributes,
        new_attributes=second.new_attributes or first.new_attributes,
        is_unlisted=first.is_unlisted or second.is_unlisted,
        is_unnamed=first.is_unnamed or second.is_unnamed,
    )


def _continues(first: PathChange, second: PathChange) -> bool:
    is_equally_certain = (first.origin is ChangeOrigin.UNKNOWN) == (second.origin is ChangeOrigin.UNKNOWN)
    return first.after == second.before and first.head.branch == second.head.branch and is_equally_certain

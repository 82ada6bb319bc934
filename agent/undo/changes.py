"""The data model of undo: the state of a path, and its change from one state to another."""

import stat
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

# A digest that starts with one of these is a fingerprint: a hash of `stat` data, with no stored content.
NOT_COPIED = "-"
IGNORED = "!"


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
    GIT = "git"  # HEAD moved. The change has no path, and its digests describe HEAD.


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

    @property
    def lacks_copy(self) -> bool:
        return self.before.is_fingerprint or self.after.is_fingerprint

    @property
    def is_ignored(self) -> bool:
        return self.before.is_ignored or self.after.is_ignored

    @property
    def is_folder(self) -> bool:
        """Whether a folder was created or deleted. The files in it have changes of their own."""
        return {self.before, self.after} == {ABSENT, FOLDER}

    @property
    def is_file(self) -> bool:
        """False for a move of HEAD, an ignored path and a folder."""
        return not (self.origin is ChangeOrigin.GIT or self.is_ignored or self.is_folder)

    def with_unknown_origin(self) -> "PathChange":
        return self._replace(origin=ChangeOrigin.UNKNOWN)

    def inverse(self) -> "PathChange":
        return self._replace(before=self.after, after=self.before)


class FileRename(NamedTuple):
    """The two changes by which a path with no stored content was moved."""

    source: PathChange
    target: PathChange


def squash_by_path(changes: Sequence[PathChange]) -> dict[str, list[PathChange]]:
    """Group one turn's changes by path, oldest first, combining each with the next if that continues it."""
    by_path: dict[str, list[PathChange]] = {}
    renames = {change for rename in find_renames(changes) for change in rename}
    for change in changes:
        earlier = by_path.setdefault(change.path, [])
        if earlier and _continues(earlier[-1], change) and renames.isdisjoint((earlier[-1], change)):
            first = earlier.pop()
            row_ids = first.row_ids + change.row_ids
            change = change._replace(before=first.before, began=first.began, row_ids=row_ids)
        if change.before != change.after:
            earlier.append(change)
    return {path: squashed for path, squashed in sorted(by_path.items()) if squashed}


def find_renames(changes: Sequence[PathChange]) -> list[FileRename]:
    """Pair each fingerprint that disappeared with the path at which it appeared at the same time."""
    sources = {(change.before, change.ended): change for change in changes if change.before.is_fingerprint}
    return [
        FileRename(sources[change.after, change.ended], change)
        for change in changes
        if change.before == ABSENT and (change.after, change.ended) in sources
    ]


def _continues(first: PathChange, second: PathChange) -> bool:
    is_equally_certain = (first.origin is ChangeOrigin.UNKNOWN) == (second.origin is ChangeOrigin.UNKNOWN)
    return first.after == second.before and first.head.branch == second.head.branch and is_equally_certain

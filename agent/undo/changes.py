"""What undo records: the state of a path, and its change from one state to another."""

import stat
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

# The first character of a digest that names no copy. An outline of the path follows it.
NOT_COPIED = "-"
IGNORED = "!"


class State(NamedTuple):
    """A path at one moment. A link's content is its target."""

    mode: int = 0  # As `lstat` gives it; 0 where nothing exists.
    digest: str = ""

    @property
    def is_outline(self) -> bool:
        """Whether mc can only recognise this state, and not bring it back."""
        return self.digest.startswith((NOT_COPIED, IGNORED))

    @property
    def is_ignored(self) -> bool:
        return self.digest.startswith(IGNORED)

    @property
    def has_copy(self) -> bool:
        return bool(self.mode and self.digest) and not self.is_outline


ABSENT = State()
FOLDER = State(stat.S_IFDIR)


class Head(NamedTuple):
    """Where git stands. All is empty without git, and before the first commit."""

    branch: str = ""  # "HEAD" if it is detached.
    commit: str = ""
    stash: str = ""


NO_HEAD = Head()


class Move(NamedTuple):
    """An entry of HEAD's reflog."""

    commit: str
    date: str
    message: str


class Origin(StrEnum):
    PLANNED = "planned"  # An edit that may not have been written.
    EDIT = "edit"
    COMMAND = "command"
    UNKNOWN = "unknown"  # The turn's, or someone else's.
    GIT = "git"  # A move of HEAD. It has no path, and its states' digests describe HEAD.


class Change(NamedTuple):
    path: str
    before: State
    after: State
    origin: Origin
    head: Head = NO_HEAD  # Where it can be taken back.
    began: int = 0  # When `before` was seen, in nanoseconds.
    ended: int = 0  # When `after` was seen.
    turn: int = 0
    ids: tuple[int, ...] = ()  # Its rows in the journal.

    @property
    def lacks_copy(self) -> bool:
        return self.before.is_outline or self.after.is_outline

    @property
    def is_ignored(self) -> bool:
        return self.before.is_ignored or self.after.is_ignored

    @property
    def is_of_a_folder(self) -> bool:
        """Whether a folder only came or went. What was in it has changes of its own."""
        return {self.before, self.after} == {ABSENT, FOLDER}

    @property
    def is_of_a_file(self) -> bool:
        """False for a move of HEAD, for an ignored path, and for a folder."""
        return not (self.origin is Origin.GIT or self.is_ignored or self.is_of_a_folder)

    def in_doubt(self) -> "Change":
        return self._replace(origin=Origin.UNKNOWN)

    def inverse(self) -> "Change":
        return self._replace(before=self.after, after=self.before)


def by_path(changes: Sequence[Change]) -> dict[str, list[Change]]:
    """One turn's changes, oldest first. Two become one where the second goes on from the first."""
    chains: dict[str, list[Change]] = {}
    moves = {change for pair in find_renames(changes) for change in pair}
    for change in changes:
        chain = chains.setdefault(change.path, [])
        if chain and _continues(chain[-1], change) and moves.isdisjoint((chain[-1], change)):
            first = chain.pop()
            change = change._replace(before=first.before, began=first.began, ids=first.ids + change.ids)
        if change.before != change.after:
            chain.append(change)
    return {path: chain for path, chain in sorted(chains.items()) if chain}


def find_renames(changes: Sequence[Change]) -> list[tuple[Change, Change]]:
    """The departure and the arrival of each path with no copy that was moved."""
    departures = {(one.before, one.ended): one for one in changes if one.before.is_outline}
    arrivals = [one for one in changes if one.before == ABSENT and (one.after, one.ended) in departures]
    return [(departures[arrival.after, arrival.ended], arrival) for arrival in arrivals]


def _continues(first: Change, second: Change) -> bool:
    is_as_certain = (first.origin is Origin.UNKNOWN) == (second.origin is Origin.UNKNOWN)
    return first.after == second.before and first.head.branch == second.head.branch and is_as_certain

"""A three-way merge of lines, which keeps the user's edits to a file that is being taken back."""

import stat
from itertools import pairwise
from typing import NamedTuple

from agent.undo.changes import ABSENT, Change, Origin, State
from agent.undo.disk import Version, version_of
from agent.undo.journal import Journal
from agent.workspace.diff import diff_hunks
from indexer.common.text import is_binary


class _Edit(NamedTuple):
    start: int
    end: int
    replacement: bytes


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Both sides' changes to `base`, or None where they touch the same lines."""
    if any(is_binary(side) for side in (base, ours, theirs)):
        return None
    lines = base.splitlines(keepends=True)
    edits = sorted(_edits(lines, ours) | _edits(lines, theirs))
    if any(_collide(first, second) for first, second in pairwise(edits)):
        return None
    pieces: list[bytes] = []
    done = 0
    for edit in edits:
        pieces += [*lines[done : edit.start], edit.replacement]
        done = edit.end
    return b"".join(pieces + lines[done:])


def _edits(base_lines: list[bytes], side: bytes) -> set[_Edit]:
    lines = side.splitlines(keepends=True)
    return {
        _Edit(hunk.old_start, hunk.old_end, b"".join(lines[hunk.new_start : hunk.new_end]))
        for hunk in diff_hunks(base_lines, lines)
        if not hunk.is_equal
    }


def _collide(first: _Edit, second: _Edit) -> bool:
    if second.start < first.end or (first.start, first.end) == (second.start, second.end):
        return True
    # Both sides may have put back the same lines, one of them as part of a wider edit.
    shorter, longer = sorted((first.replacement, second.replacement), key=len)
    return first.end == second.start and bool(shorter.strip()) and b"\n" + shorter in b"\n" + longer


class Conflict(Exception):
    """A change cannot be taken out here and now. The message says why."""


def without(journal: Journal, change: Change, current: Version) -> Version:
    """`current`, less `change`. It is `current` itself if the change is not in it."""
    if current.state == change.before:
        return current
    old = stored(journal, change.before)
    if current.state == change.after:
        return old
    new = stored(journal, change.after)
    merged = None
    are_regular = all(stat.S_ISREG(side.state.mode) for side in (current, old, new))
    if are_regular and old.data is not None and new.data is not None and current.data is not None:
        merged = merge(base=new.data, ours=old.data, theirs=current.data)
    if merged is None:
        raise Conflict(
            "it was deleted since"
            if current.state == ABSENT
            else "it was changed again since, in the same place"
        )
    return version_of(merged, old.state.mode if current.state.mode == new.state.mode else current.state.mode)


def require_untouched(journal: Journal, change: Change, later: list[Change]) -> None:
    """Later turns may have changed the same lines and then changed them back, which the file does not show."""
    for other in later:
        if other.origin is Origin.UNKNOWN or other.lacks_copy:
            continue
        if _holds(journal, change, other.before) != _holds(journal, change, other.after):
            raise Conflict("a later turn changed the same place")


def stored(journal: Journal, state: State) -> Version:
    data = journal.content(state)
    if state.has_copy and data is None:
        raise Conflict("mc's copy of it is damaged")
    return Version(state, data)


def _holds(journal: Journal, change: Change, state: State) -> bool:
    """Whether a state has the change in it, whole."""
    version = stored(journal, state)
    try:
        less = without(journal, change, version)
        return less != version and without(journal, change.inverse(), less) == version
    except Conflict:
        return False

"""Compute a file's content with one change reverted and all later edits kept. Nothing here writes."""

import stat
from itertools import pairwise
from typing import NamedTuple

from agent.undo.changes import ABSENT, ChangeOrigin, FileState, PathChange
from agent.undo.disk import FileContent
from agent.undo.journal import Journal
from indexer.common.line_diff import diff_hunks
from indexer.common.text import is_binary


class RevertConflictError(Exception):
    """A change cannot be reverted at present. The message is the reason."""


class _LineEdit(NamedTuple):
    start: int
    end: int
    replacement: bytes


def revert_change(journal: Journal, change: PathChange, current: FileContent) -> FileContent:
    """Return `current` without the change, which is `current` itself if it does not contain the change."""
    if current.state == change.before:
        return current
    old = stored_content(journal, change.before)
    if current.state == change.after:
        return old
    new = stored_content(journal, change.after)
    merged = None
    are_regular = all(stat.S_ISREG(side.state.mode) for side in (current, old, new))
    if are_regular and old.data is not None and new.data is not None and current.data is not None:
        merged = _three_way_merge(base=new.data, ours=old.data, theirs=current.data)
    if merged is None and current.state == ABSENT:
        raise RevertConflictError("it was deleted since")
    if merged is None:
        raise RevertConflictError("it was changed again since, in the same place")
    mode = old.state.mode if current.state.mode == new.state.mode else current.state.mode
    return FileContent.from_bytes(merged, mode)


def check_not_overwritten(journal: Journal, change: PathChange, later: list[PathChange]) -> None:
    """Raise if later turns changed the same lines, even if they then changed them back."""
    for other in later:
        if other.origin is ChangeOrigin.UNKNOWN or other.lacks_copy:
            continue
        before, after = stored_content(journal, other.before), stored_content(journal, other.after)
        if contains_change(journal, before, change) != contains_change(journal, after, change):
            raise RevertConflictError("a later turn changed the same place")


def stored_content(journal: Journal, state: FileState) -> FileContent:
    data = journal.load_content(state)
    if state.has_copy and data is None:
        raise RevertConflictError("mc's copy of it is damaged")
    return FileContent(state, data)


def contains_change(journal: Journal, content: FileContent, change: PathChange) -> bool:
    """Return whether a file contains the whole change, so that reverting and reapplying it is a round trip."""
    try:
        reverted = revert_change(journal, change, content)
        return reverted != content and revert_change(journal, change.inverse(), reverted) == content
    except RevertConflictError:
        return False


def _three_way_merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Apply both sides' edits to `base`, or return None if they touch the same lines."""
    if any(is_binary(side) for side in (base, ours, theirs)):
        return None
    lines = base.splitlines(keepends=True)
    edits = sorted(_line_edits(lines, ours) | _line_edits(lines, theirs))
    if any(_edits_conflict(first, second) for first, second in pairwise(edits)):
        return None
    pieces: list[bytes] = []
    position = 0
    for edit in edits:
        pieces += [*lines[position : edit.start], edit.replacement]
        position = edit.end
    return b"".join(pieces + lines[position:])


def _line_edits(base_lines: list[bytes], side: bytes) -> set[_LineEdit]:
    lines = side.splitlines(keepends=True)
    return {
        _LineEdit(hunk.old_start, hunk.old_end, b"".join(lines[hunk.new_start : hunk.new_end]))
        for hunk in diff_hunks(base_lines, lines)
        if not hunk.is_equal
    }


def _edits_conflict(first: _LineEdit, second: _LineEdit) -> bool:
    if second.start < first.end or (first.start, first.end) == (second.start, second.end):
        return True
    # Both sides may have restored the same lines, one of them as part of a larger edit.
    shorter, longer = sorted((first.replacement, second.replacement), key=len)
    return first.end == second.start and bool(shorter.strip()) and b"\n" + shorter in b"\n" + longer

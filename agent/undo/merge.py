"""Compute a file's content with one change reverted and all later edits kept. Nothing here writes."""

import stat
from collections.abc import Iterator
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
    if current.state == ABSENT:
        raise RevertConflictError("it was deleted since")
    merged = _three_way_merge(base=new, ours=old, theirs=current)
    if merged is None:
        raise RevertConflictError("it was changed again since, in the same place")
    mode = old.state.mode if current.state.mode == new.state.mode else current.state.mode
    return FileContent.from_bytes(merged, mode)


def overwrites(journal: Journal, later: PathChange, change: PathChange) -> bool:
    """Return whether a later change is known to have removed a change from its file, or put it back."""
    if later.origin is ChangeOrigin.UNKNOWN or later.lacks_copy:
        return False
    before, after = stored_content(journal, later.before), stored_content(journal, later.after)
    return contains_change(journal, before, change) != contains_change(journal, after, change)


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


def _three_way_merge(base: FileContent, ours: FileContent, theirs: FileContent) -> bytes | None:
    """Apply both sides' edits to `base`, or return None if they touch the same lines, or one is not text."""
    texts = []
    for state, data in (base, ours, theirs):
        if data is None or not stat.S_ISREG(state.mode) or is_binary(data):
            return None
        texts.append(data.splitlines(keepends=True))
    lines, *sides = texts
    edits = sorted({edit for side in sides for edit in _line_edits(lines, side)})
    if any(_edits_conflict(first, second) for first, second in pairwise(edits)):
        return None
    pieces: list[bytes] = []
    position = 0
    for edit in edits:
        pieces += [*lines[position : edit.start], edit.replacement]
        position = edit.end
    return b"".join(pieces + lines[position:])


def _line_edits(base: list[bytes], side: list[bytes]) -> Iterator[_LineEdit]:
    for hunk in diff_hunks(base, side):
        if not hunk.is_equal:
            yield _LineEdit(hunk.old_start, hunk.old_end, b"".join(side[hunk.new_start : hunk.new_end]))


def _edits_conflict(first: _LineEdit, second: _LineEdit) -> bool:
    if second.start < first.end or (first.start, first.end) == (second.start, second.end):
        return True
    # Both sides may have restored the same lines, one of them as part of a larger edit.
    shorter, longer = sorted((first.replacement, second.replacement), key=len)
    return first.end == second.start and bool(shorter.strip()) and b"\n" + shorter in b"\n" + longer

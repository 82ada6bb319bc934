"""A three-way merge of lines, which keeps the user's edits to a file that is being taken back."""

from itertools import pairwise
from typing import NamedTuple

from agent.workspace.diff import diff_hunks
from indexer.base.text import is_binary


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

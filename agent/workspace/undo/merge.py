"""A three-way merge of lines, which keeps the user's edits to a file that is being taken back."""

from difflib import SequenceMatcher
from typing import NamedTuple

from indexer.base.text import is_binary

_LONG_FILE = 2000  # Lines. Past this, an exact comparison is too slow.


class _Edit(NamedTuple):
    start: int
    end: int
    replacement: bytes


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Both sides' changes to `base`, or None where they touch the same lines."""
    if any(is_binary(side) for side in (base, ours, theirs)):
        return None
    lines = base.splitlines(keepends=True)
    pieces: list[bytes] = []
    done = 0
    previous_span = None
    for edit in sorted(_edits(lines, ours) | _edits(lines, theirs)):
        if edit.start < done or (edit.start, edit.end) == previous_span:
            return None
        pieces += [*lines[done : edit.start], edit.replacement]
        done = edit.end
        previous_span = (edit.start, edit.end)
    return b"".join(pieces + lines[done:])


def _edits(base_lines: list[bytes], side: bytes) -> set[_Edit]:
    lines = side.splitlines(keepends=True)
    opcodes = SequenceMatcher(None, base_lines, lines, autojunk=len(base_lines) > _LONG_FILE).get_opcodes()
    return {
        _Edit(base_start, base_end, b"".join(lines[start:end]))
        for tag, base_start, base_end, start, end in opcodes
        if tag != "equal"
    }

"""Diffs two sequences, usually of lines. difflib takes cubic time on repetitive files."""

import re
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from rapidfuzz.distance import Indel, Levenshtein

# A minimal diff needs one bit of memory for each pair of lines. Above this, a near-minimal one is used.
_MAX_LINE_PAIRS = 400_000_000


class Hunk(NamedTuple):
    """A range of old lines and the corresponding new lines. Both are half-open and start at 0."""

    is_equal: bool
    old_start: int
    old_end: int
    new_start: int
    new_end: int

    @property
    def shift(self) -> int:
        return self.new_start - self.old_start


def diff_hunks(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Hunk]:
    """Return alternating equal and changed hunks. The first and last are equal hunks, and may be empty."""
    shortest = min(len(old), len(new))
    head = next((i for i in range(shortest) if old[i] != new[i]), shortest)
    tail = next((i for i in range(shortest - head) if old[-1 - i] != new[-1 - i]), shortest - head)
    old_tail = len(old) - tail
    new_tail = len(new) - tail
    unchanged = [
        Hunk(True, head + old_index, head + old_index + 1, head + new_index, head + new_index + 1)
        for old_index, new_index in _unchanged_lines(old[head:old_tail], new[head:new_tail])
    ]
    hunks = [Hunk(True, 0, head, 0, head)]
    for equal in [*unchanged, Hunk(True, old_tail, len(old), new_tail, len(new))]:
        last = hunks[-1]
        if (last.old_end, last.new_end) == (equal.old_start, equal.new_start):
            hunks[-1] = Hunk(True, last.old_start, equal.old_end, last.new_start, equal.new_end)
        else:
            hunks += [Hunk(False, last.old_end, equal.old_start, last.new_end, equal.new_start), equal]
    return hunks


def unchanged_line_map(old: Sequence[Hashable], new: Sequence[Hashable]) -> dict[int, int]:
    """Map the old index of each unchanged line to its new index."""
    equal = (hunk for hunk in diff_hunks(old, new) if hunk.is_equal)
    return {index: index + hunk.shift for hunk in equal for index in range(hunk.old_start, hunk.old_end)}


def _unchanged_lines(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """Yield the old and new index of each unchanged line. Only lines found in both versions are compared."""
    ids = {line: number for number, line in enumerate(set(old) & set(new))}
    old_shared = [i for i, line in enumerate(old) if line in ids]
    new_shared = [i for i, line in enumerate(new) if line in ids]
    opcodes = Indel.opcodes if len(old_shared) * len(new_shared) <= _MAX_LINE_PAIRS else Levenshtein.opcodes
    for opcode in opcodes([ids[old[i]] for i in old_shared], [ids[new[i]] for i in new_shared]):
        if opcode.tag == "equal":
            old_indexes = old_shared[opcode.src_start : opcode.src_end]
            new_indexes = new_shared[opcode.dest_start : opcode.dest_end]
            yield from zip(old_indexes, new_indexes, strict=True)


class _HunkMatcher(SequenceMatcher[str]):
    """Has difflib group hunks with their context lines, without using its algorithm."""

    def __init__(self, hunks: list[Hunk]) -> None:
        self._hunks = hunks

    def get_opcodes(self) -> list[tuple[Any, int, int, int, int]]:
        return [("equal" if hunk.is_equal else "replace", *hunk[1:]) for hunk in self._hunks]


def unified_diff(path: str, before: str | None, after: str | None) -> str:
    """Return a file's change as a unified diff. None means that the file does not exist."""
    old_name = "/dev/null" if before is None else f"a/{path}"
    new_name = "/dev/null" if after is None else f"b/{path}"
    old = _split_lines(before)
    new = _split_lines(after)
    rows = [] if old == new else [f"--- {old_name}\n", f"+++ {new_name}\n"]
    for opcodes in _HunkMatcher(diff_hunks(old, new)).get_grouped_opcodes():
        group = [Hunk(tag == "equal", *ranges) for tag, *ranges in opcodes]
        old_range = _format_range(group[0].old_start, group[-1].old_end)
        new_range = _format_range(group[0].new_start, group[-1].new_end)
        rows.append(f"@@ -{old_range} +{new_range} @@\n")
        for hunk in group:
            sign = " " if hunk.is_equal else "-"
            rows += (sign + line for line in old[hunk.old_start : hunk.old_end])
            if not hunk.is_equal:
                rows += (f"+{line}" for line in new[hunk.new_start : hunk.new_end])
    return "".join(row if row.endswith("\n") else f"{row}\n\\ No newline at end of file\n" for row in rows)


def _format_range(start: int, end: int) -> str:
    """Format a slice for a hunk header, where an empty range is named by the line before it."""
    if end - start == 1:
        return str(end)
    return f"{start + 1 if end > start else start},{end - start}"


def _split_lines(text: str | None) -> list[str]:
    """Split text into lines with their endings. As in git, only a line feed ends a line."""
    return re.findall(r"[^\n]*\n|[^\n]+", text or "")

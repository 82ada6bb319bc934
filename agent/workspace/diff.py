"""Diffs two sequences, usually of lines, into hunks. difflib is too slow on repetitive files."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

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

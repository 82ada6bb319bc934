"""How two versions of a file differ, as runs of lines."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Indel, Levenshtein

# The shortest difference takes a bit of memory for each pair of lines. Past this, a longer one must do.
_MOST_PAIRS = 400_000_000


class Hunk(NamedTuple):
    """A run of lines in the old version and its counterpart in the new. Both are slices, from 0."""

    is_equal: bool
    old_start: int
    old_end: int
    new_start: int
    new_end: int

    @property
    def shift(self) -> int:
        return self.new_start - self.old_start


def diff_hunks(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Hunk]:
    """Hunks that cover both versions, equal and changed by turns. The first and the last are equal, if empty."""
    shortest = min(len(old), len(new))
    head = next((at for at in range(shortest) if old[at] != new[at]), shortest)
    tail = next((at for at in range(shortest - head) if old[-1 - at] != new[-1 - at]), shortest - head)
    old_tail = len(old) - tail
    new_tail = len(new) - tail
    kept = [
        Hunk(True, head + old_at, head + old_at + 1, head + new_at, head + new_at + 1)
        for old_at, new_at in _kept_lines(old[head:old_tail], new[head:new_tail])
    ]
    hunks = [Hunk(True, 0, head, 0, head)]
    for equal in [*kept, Hunk(True, old_tail, len(old), new_tail, len(new))]:
        last = hunks[-1]
        if (last.old_end, last.new_end) == (equal.old_start, equal.new_start):
            hunks[-1] = Hunk(True, last.old_start, equal.old_end, last.new_start, equal.new_end)
        else:
            hunks += [Hunk(False, last.old_end, equal.old_start, last.new_end, equal.new_start), equal]
    return hunks


def _kept_lines(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """The old and the new position of each line that stays. Only lines that both versions have are compared."""
    ids = {line: number for number, line in enumerate(set(old) & set(new))}
    old_shared = [at for at, line in enumerate(old) if line in ids]
    new_shared = [at for at, line in enumerate(new) if line in ids]
    opcodes = Indel.opcodes if len(old_shared) * len(new_shared) <= _MOST_PAIRS else Levenshtein.opcodes
    for run in opcodes([ids[old[at]] for at in old_shared], [ids[new[at]] for at in new_shared]):
        if run.tag == "equal":
            old_run = old_shared[run.src_start : run.src_end]
            new_run = new_shared[run.dest_start : run.dest_end]
            yield from zip(old_run, new_run, strict=True)

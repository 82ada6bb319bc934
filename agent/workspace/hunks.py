"""How two versions of a file differ, as runs of lines."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple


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


def compare(old: Sequence[object], new: Sequence[object]) -> list[Hunk]:
    """Hunks that cover both versions. Setting the common ends aside makes this quick on a small change."""
    shortest = min(len(old), len(new))
    head = next((at for at in range(shortest) if old[at] != new[at]), shortest)
    tail = next((at for at in range(shortest - head) if old[-1 - at] != new[-1 - at]), shortest - head)
    old_tail = len(old) - tail
    new_tail = len(new) - tail
    opcodes = SequenceMatcher(None, old[head:old_tail], new[head:new_tail]).get_opcodes()
    middle = [Hunk(tag == "equal", *(head + offset for offset in offsets)) for tag, *offsets in opcodes]
    return [Hunk(True, 0, head, 0, head), *middle, Hunk(True, old_tail, len(old), new_tail, len(new))]

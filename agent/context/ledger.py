"""Which lines the model has been shown, followed through every later change to their files."""

import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from indexer.base.text import digest

Lines = Callable[[str, int], list[str] | None]  # A path and a cell to its lines now; None if it is gone.
Span = tuple[int, int]  # From 1, both ends included.
_MARGIN = 2


class Quote(NamedTuple):
    path: str
    start: int
    lines: list[str]
    cell: int = 0
    cut: bool = False  # The model got only part of a line.

    @property
    def end(self) -> int:
        return self.start + len(self.lines) - 1


class Shown(NamedTuple):
    path: str
    cell: int
    version: str  # Of the file, in whose numbering the lines count.
    block: str  # That holds the text; empty once that was dropped.
    start: int
    end: int


@dataclass
class Change:
    """How a file now differs from what the model still has of it."""

    path: str
    cell: int
    lines: list[str] | None
    void: list[Span] = field(default_factory=list)  # In the old numbering.
    fresh: list[Span] = field(default_factory=list)  # What takes their place, in the new.
    moved: list[tuple[Span, int]] = field(default_factory=list)  # Unchanged lines, and by how much.
    added_after: list[int] = field(default_factory=list)
    spent: set[str] = field(default_factory=set)  # Blocks with a quotation of which little is left.


@dataclass
class Ledger:
    shown: list[Shown] = field(default_factory=list)
    versions: dict[str, list[int]] = field(default_factory=dict)  # A checksum for each line.

    def record(self, quote: Quote, block: str, read: Lines) -> None:
        if quote.lines:
            lines = list(read(quote.path, quote.cell) or ())
            lines += [""] * (quote.start - 1 - len(lines))
            lines[quote.start - 1 : quote.end] = quote.lines  # The file may have changed since it was quoted.
            self.shown.append(
                Shown(quote.path, quote.cell, self._version(lines), block, quote.start, quote.end)
            )

    def follow(self, read: Lines, live_blocks: Collection[str]) -> list[Change]:
        """Move every entry to its file's present version, and report what the model must be told."""
        entries = sorted(
            {item._replace(block=item.block * (item.block in live_blocks)) for item in self.shown}
        )
        self.shown, changes = [], []
        for (path, cell, version), group in groupby(entries, key=lambda item: item[:3]):
            change = Change(path, cell, read(path, cell))
            current = self._version(change.lines or [])
            if current == version:
                self.shown += group
                continue
            steps = differences(self.versions[version], self.versions[current])
            for item in group:
                self.shown += _carry_over(item._replace(version=current), steps, change)
            if change.void or change.moved or change.added_after:
                change.void, change.fresh = merge(change.void), merge(change.fresh)
                changes.append(change)
        used = {item.version for item in self.shown}
        self.versions = {version: sums for version, sums in self.versions.items() if version in used}
        return changes

    def spans(self, path: str) -> list[Span]:
        return merge([(item.start, item.end) for item in self.shown if item.path == path])

    def held(self) -> list[tuple[str, int, int, int]]:
        """The ranges whose text is still in the model's window."""
        live = sorted(item for item in self.shown if item.block)
        return [
            (path, cell, *span)
            for (path, cell), group in groupby(live, key=lambda item: item[:2])
            for span in merge([(item.start, item.end) for item in group])
        ]

    def _version(self, lines: list[str]) -> str:
        version = digest("\n".join([*lines, ""]).encode())[:16]
        if version not in self.versions:
            self.versions[version] = [zlib.crc32(line.encode()) for line in lines]
        return version


def merge(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        elif start <= end:
            merged.append((start, end))
    return merged


_Step = tuple[str, int, int, int, int]


def differences(old: Sequence[object], new: Sequence[object]) -> list[_Step]:
    """Like `get_opcodes`, but quick on a small change to a long file."""
    shortest = min(len(old), len(new))
    head = next((at for at in range(shortest) if old[at] != new[at]), shortest)
    tail = next((at for at in range(shortest - head) if old[-1 - at] != new[-1 - at]), shortest - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    middle = SequenceMatcher(None, old[head:old_end], new[head:new_end]).get_opcodes()
    shifted = [(tag, a + head, b + head, c + head, d + head) for tag, a, b, c, d in middle]
    return [("equal", 0, head, 0, head), *shifted, ("equal", old_end, len(old), new_end, len(new))]


def _carry_over(item: Shown, steps: list[_Step], change: Change) -> list[Shown]:
    """The parts of an entry that are still true. If the model still has its text, `change` gets the rest."""
    kept, told = [], change if item.block else Change(change.path, change.cell, None)
    # Lines added at the file's start or end count for a quotation that reaches there.
    inside = (item.start - (item.start == 1), item.end - (item.end < steps[-1][2]))
    for tag, old_from, old_to, new_from, new_to in steps:
        start, end = max(item.start, old_from + 1), min(item.end, old_to)
        if tag == "equal" and start <= end:
            shift = new_from - old_from
            kept.append(item._replace(start=start + shift, end=end + shift))
            told.moved += [((start, end), shift)] if shift else []
        elif tag != "equal" and (start <= end or inside[0] <= old_from <= inside[1]):
            told.void.append((start, end))
            told.added_after += [old_from] * (start > end)
            told.fresh.append(
                (max(new_from + 1 - _MARGIN, 1), min(new_to + _MARGIN, len(change.lines or ())))
            )
    if 2 * sum(part.end - part.start + 1 for part in kept) <= item.end - item.start + 1:
        told.spent.add(item.block)
    return kept

"""Tracks which lines the model has been shown, through every later change to their files."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from agent.conversation.quotes import Cells, FileLines, FileRevision, Quote, ShownRange, ShownRanges
from indexer.common.line_diff import Hunk, diff_hunks
from indexer.protocol import LineRange

ReadLines = Callable[[str, int], list[str] | None]  # By path and cell. None if the file is gone.

_MAX_LISTED_SPANS = 8


class LineSpan(NamedTuple):
    """An inclusive range of lines, counted from 1."""

    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start + 1

    def shifted(self, shift: int) -> "LineSpan":
        return LineSpan(self.start + shift, self.end + shift)


@dataclass
class ShownLinesChange:
    """How a file now differs from the lines of it that are in the model's context."""

    path: str
    cell: int
    lines: list[str] | None  # The current content. None if the file is gone.
    stale: list[LineSpan] = field(default_factory=list)  # Changed or removed lines, by their old numbers.
    new: list[LineSpan] = field(default_factory=list)  # Changed or inserted lines, by their new numbers.
    moved: list[tuple[LineSpan, int]] = field(default_factory=list)  # Unchanged lines, with their shift.
    inserted: dict[int, int] = field(default_factory=dict)  # How many lines were inserted after an old line.
    outdated_parts: set[str] = field(default_factory=set)  # Parts with a quote that is at least half stale.


class ShownLines:
    """Reads and updates a conversation's `ShownRanges`."""

    def __init__(self, shown: ShownRanges, read_lines: ReadLines) -> None:
        self._shown = shown
        self._read_lines = read_lines

    def copy(self) -> "ShownLines":
        """Return a copy that can be updated without affecting the conversation."""
        return ShownLines(ShownRanges(list(self._shown.ranges), dict(self._shown.versions)), self._read_lines)

    def synced_copy(self, live_parts: Collection[str] = ()) -> "ShownLines":
        """Return a copy that matches the disk. The original keeps the changes, which are yet to be reported."""
        copy = self.copy()
        copy.sync_with_disk(live_parts)
        return copy

    def with_content(self, cells: Cells) -> "ShownLines":
        """Return a view of the same ranges that reads `cells` instead of the disk. Use it for one file only."""
        return ShownLines(self._shown, lambda _, cell: cells.get(cell))

    def record(self, quote: Quote, part_id: str) -> None:
        if not quote.lines:
            return
        lines = self._read_lines(quote.path, quote.cell) or []
        if lines[quote.start - 1 : quote.end] != quote.lines:  # The file has changed since it was quoted.
            lines = lines + [""] * (quote.start - 1 - len(lines))
            lines[quote.start - 1 : quote.end] = quote.lines
        version = self._register_version(lines)
        shown = ShownRange(quote.path, quote.cell, version, part_id, quote.start, quote.end)
        self._shown.ranges.append(shown)

    def sync_with_disk(
        self, live_parts: Collection[str], paths: Collection[str] | None = None
    ) -> list[ShownLinesChange]:
        """Move the ranges to the current versions of their files, and return the changes to report.

        If `paths` is given, only those files are updated.
        """
        ranges = {
            item if item.part_id in live_parts else item._replace(part_id="") for item in self._shown.ranges
        }
        updated: list[ShownRange] = []
        changes = []
        for (path, cell, version), group in groupby(sorted(ranges), attrgetter("path", "cell", "version")):
            if paths is not None and path not in paths:
                updated += group
                continue
            change = ShownLinesChange(path, cell, self._read_lines(path, cell))
            updated += self._remap(list(group), version, change)
            if change.stale or change.moved or change.inserted:
                change.stale = _merge_spans(change.stale)
                change.moved = _merge_moves(change.moved, change.stale)
                change.new = _merge_spans(change.new)
                changes.append(change)
        self._shown.ranges = updated
        self._shown.versions = {item.version: self._shown.versions[item.version] for item in updated}
        return changes

    def apply_edit(self, revision: FileRevision, live_parts: Collection[str]) -> list[ShownLinesChange]:
        """Move a file's ranges across the model's own edit."""
        self._shown.ranges = [
            item._replace(cell=revision.kept_cells[item.cell]) if item.path == revision.path else item
            for item in self._shown.ranges
            if item.path != revision.path or item.cell in revision.kept_cells
        ]
        return self.with_content(revision.after).sync_with_disk(live_parts, [revision.path])

    def paths(self) -> set[str]:
        return {item.path for item in self._shown.ranges}

    def has_shown(self, path: str, start: int, end: int) -> bool:
        """Return whether all non-blank lines in this range were shown, even if compaction has dropped them."""
        cited = range(max(start, 1), end + 1)
        ranges = (item for item in self._shown.ranges if item.path == path)
        shown = {number for item in ranges for number in range(item.start, item.end + 1) if number in cited}
        if not shown:
            return False
        lines = self._read_lines(path, 0) or []
        return all(
            number in shown or (number <= len(lines) and not lines[number - 1].strip()) for number in cited
        )

    def in_context(self) -> tuple[LineRange, ...]:
        """Return the shown lines that compaction has not dropped."""
        live = sorted(item for item in self._shown.ranges if item.part_id)
        return tuple(
            LineRange(path, cell, span.start, span.end)
            for (path, cell), group in groupby(live, attrgetter("path", "cell"))
            for span in _merge_spans(LineSpan(item.start, item.end) for item in group)
        )

    def _remap(self, ranges: list[ShownRange], version: str, change: ShownLinesChange) -> list[ShownRange]:
        """Return the unchanged lines of `ranges` at their current positions, and add the differences to `change`."""
        current = self._register_version(change.lines or [])
        if current == version:
            return ranges
        # A very long file's checksums are not saved. If it changed between two runs, every line counts as changed.
        old_checksums = self._shown.versions[version] or [-1] * max(item.end for item in ranges)
        hunks = diff_hunks(old_checksums, self._shown.versions[current])
        return [
            item._replace(version=current, start=span.start, end=span.end)
            for item in ranges
            for span in _follow_range(item, hunks, change)
        ]

    def _register_version(self, lines: list[str]) -> str:
        """Store the checksums of a file's content, and return its version id."""
        hashed = lines if isinstance(lines, FileLines) else FileLines(lines)
        if not self._shown.versions.get(hashed.version):
            self._shown.versions[hashed.version] = hashed.checksums
        return hashed.version


def format_line_spans(spans: list[LineSpan]) -> str:
    """Return text such as "line 3", "lines 3-5, 9" or "lines in 12 places from 3 to 90"."""
    if len(spans) > _MAX_LISTED_SPANS:
        return f"lines in {len(spans)} places from {spans[0].start} to {spans[-1].end}"
    listed = ", ".join(f"{start}-{end}" if end > start else str(start) for start, end in spans)
    return f"line {listed}" if listed.isdecimal() else f"lines {listed}"


def _follow_range(item: ShownRange, hunks: list[Hunk], change: ShownLinesChange) -> list[LineSpan]:
    """Return the new positions of a range's unchanged lines. If it is in context, add the rest to `change`."""
    unchanged = []
    for hunk in hunks:
        overlap = LineSpan(max(item.start, hunk.old_start + 1), min(item.end, hunk.old_end))
        new = LineSpan(hunk.new_start + 1, hunk.new_end)
        if hunk.is_equal and overlap.length > 0:
            unchanged.append(overlap.shifted(hunk.shift))
            if hunk.shift and item.part_id:
                change.moved.append((overlap, hunk.shift))
        elif hunk.is_equal or not item.part_id:
            continue
        elif overlap.length > 0:
            change.stale.append(overlap)
            change.new.append(new)
        elif _is_inserted_within(item, hunk, old_length=hunks[-1].old_end):
            change.inserted[hunk.old_start] = new.length
            change.new.append(new)
    if item.part_id and 2 * sum(span.length for span in unchanged) <= item.end - item.start + 1:
        change.outdated_parts.add(item.part_id)
    return unchanged


def _is_inserted_within(item: ShownRange, hunk: Hunk, old_length: int) -> bool:
    """Return whether a hunk inserts lines inside a range, or at an end of the file that the range touches."""
    first_gap = 0 if item.start == 1 else item.start
    last_gap = item.end if item.end >= old_length else item.end - 1
    return first_gap <= hunk.old_start <= last_gap


def _merge_moves(moves: list[tuple[LineSpan, int]], stale: list[LineSpan]) -> list[tuple[LineSpan, int]]:
    """Join neighbouring spans that moved by the same amount, unless a stale line lies between them."""
    merged: list[tuple[LineSpan, int]] = []
    for span, shift in sorted(moves):
        if merged and merged[-1][1] == shift:
            previous = merged[-1][0]
            if not any(previous.end < between.start < span.start for between in stale):
                merged[-1] = (LineSpan(previous.start, max(previous.end, span.end)), shift)
                continue
        merged.append((span, shift))
    return merged


def _merge_spans(spans: Iterable[LineSpan]) -> list[LineSpan]:
    merged: list[LineSpan] = []
    for span in sorted(spans):
        if merged and span.start <= merged[-1].end + 1:
            merged[-1] = LineSpan(merged[-1].start, max(merged[-1].end, span.end))
        elif span.start <= span.end:
            merged.append(span)
    return merged

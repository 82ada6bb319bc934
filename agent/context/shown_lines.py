"""Which lines the model has been shown, followed through every later change to their files."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

from agent.conversation.quotes import Cells, FileLines, FileRevision, Quote, ShownRange, ShownRanges
from agent.workspace.diff import Hunk, diff_hunks
from indexer.api import LineRange

_MOST_LISTED = 8

ReadLines = Callable[[str, int], list[str] | None]  # A path and a cell to its lines now; None if it is gone.


class LineSpan(NamedTuple):
    """Lines from 1, both ends included."""

    start: int
    end: int

    def shifted(self, shift: int) -> "LineSpan":
        return LineSpan(self.start + shift, self.end + shift)


@dataclass
class FileChange:
    """How a file now differs from what the model still has of it."""

    path: str
    cell: int
    lines: list[str] | None
    void: list[LineSpan] = field(default_factory=list)  # In the old numbering.
    fresh: list[LineSpan] = field(default_factory=list)  # What takes their place, in the new.
    moved: list[tuple[LineSpan, int]] = field(default_factory=list)  # Unchanged lines, and by how much.
    added_after: list[int] = field(default_factory=list)
    outdated_parts: set[str] = field(default_factory=set)  # Parts with a quote of which little is left.


class ShownLines:
    def __init__(self, shown: ShownRanges, read_lines: ReadLines) -> None:
        self._shown = shown
        self._read_lines = read_lines

    def copy(self) -> "ShownLines":
        """A ledger that can follow the disk without the conversation's own record moving on."""
        return ShownLines(ShownRanges(list(self._shown.ranges), dict(self._shown.versions)), self._read_lines)

    def as_of(self, cells: Cells) -> "ShownLines":
        """The same record, with these cells in place of the disk. It serves for one file only."""
        return ShownLines(self._shown, lambda _, cell: cells.get(cell))

    def record(self, quote: Quote, part_id: str) -> None:
        if not quote.lines:
            return
        lines = self._read_lines(quote.path, quote.cell) or []
        if lines[quote.start - 1 : quote.end] != quote.lines:  # The file has changed since it was quoted.
            lines = lines + [""] * (quote.start - 1 - len(lines))
            lines[quote.start - 1 : quote.end] = quote.lines
        version = self._version_of(lines)
        self._shown.ranges.append(
            ShownRange(quote.path, quote.cell, version, part_id, quote.start, quote.end)
        )

    def follow_disk(
        self, live_parts: Collection[str], paths: Collection[str] | None = None
    ) -> list[FileChange]:
        """Move the ranges to their files' present versions, and return what the model must be told.

        With `paths`, other files' ranges stay as they are.
        """
        ranges = {
            item if item.part_id in live_parts else item._replace(part_id="") for item in self._shown.ranges
        }
        followed: list[ShownRange] = []
        changes = []
        for (path, cell, version), group in groupby(
            sorted(ranges), lambda item: (item.path, item.cell, item.version)
        ):
            if paths is not None and path not in paths:
                followed += group
                continue
            change = FileChange(path, cell, self._read_lines(path, cell))
            followed += self._follow_file(list(group), version, change)
            if change.void or change.moved or change.added_after:
                change.void = _merge(change.void)
                change.moved = _merge_moves(change.moved, change.void)
                change.fresh = _merge(change.fresh)
                changes.append(change)
        self._shown.ranges = followed
        self._shown.versions = {item.version: self._shown.versions[item.version] for item in followed}
        return changes

    def follow_edit(self, revision: FileRevision, live_parts: Collection[str]) -> set[str]:
        """Move a file's ranges across an edit that the model knows of, and return the parts that it outdates."""
        ranges = []
        for item in self._shown.ranges:
            if item.path != revision.path:
                ranges.append(item)
            elif item.cell in revision.kept_cells:
                ranges.append(item._replace(cell=revision.kept_cells[item.cell]))
        self._shown.ranges = ranges
        changes = self.as_of(revision.after).follow_disk(live_parts, [revision.path])
        return {part_id for change in changes for part_id in change.outdated_parts}

    def paths(self) -> set[str]:
        return {item.path for item in self._shown.ranges}

    def has_shown(self, path: str, start: int, end: int) -> bool:
        """Whether the model was shown all of these lines, but for blank ones, even if it has lost their text."""
        spans = _merge([LineSpan(item.start, item.end) for item in self._shown.ranges if item.path == path])
        if not any(span.start <= end and start <= span.end for span in spans) or start > end:
            return False
        lines = self._read_lines(path, 0) or []
        gaps = [LineSpan(before.end + 1, after.start - 1) for before, after in pairwise(spans)]
        edges = [LineSpan(start, spans[0].start - 1), LineSpan(spans[-1].end + 1, end)]
        unshown = [LineSpan(max(gap.start, start), min(gap.end, end)) for gap in (*gaps, *edges)]
        return all(_is_blank(lines, span) for span in unshown if span.start <= span.end)

    def held(self) -> tuple[LineRange, ...]:
        """The lines whose text is still in the model's window."""
        live = sorted(item for item in self._shown.ranges if item.part_id)
        return tuple(
            LineRange(path, cell, span.start, span.end)
            for (path, cell), group in groupby(live, lambda item: (item.path, item.cell))
            for span in _merge([LineSpan(item.start, item.end) for item in group])
        )

    def _follow_file(self, ranges: list[ShownRange], version: str, change: FileChange) -> list[ShownRange]:
        """What is still true of the ranges in one version of a file. `change` is told of the rest."""
        current = self._version_of(change.lines or [])
        if current == version:
            return ranges
        # A very long file's checksums are not saved. If it changed between two runs, no line is taken to stay.
        earlier = self._shown.versions[version] or [-1] * max(item.end for item in ranges)
        hunks = diff_hunks(earlier, self._shown.versions[current])
        followed = []
        for item in ranges:
            remains = _remains(item, hunks)
            followed += [item._replace(version=current, start=span.start, end=span.end) for span in remains]
            if item.part_id:
                _note_differences(item, hunks, change)
                if 2 * sum(map(_length, remains)) <= _length(LineSpan(item.start, item.end)):
                    change.outdated_parts.add(item.part_id)
        return followed

    def _version_of(self, lines: list[str]) -> str:
        known = lines if isinstance(lines, FileLines) else FileLines(lines)
        if not self._shown.versions.get(known.version):
            self._shown.versions[known.version] = known.checksums
        return known.version


def _remains(item: ShownRange, hunks: list[Hunk]) -> list[LineSpan]:
    """Where the unchanged lines of a range stand now."""
    remains = []
    for hunk in hunks:
        overlap = _overlap(item, hunk)
        if hunk.is_equal and overlap:
            remains.append(overlap.shifted(hunk.shift))
    return remains


def _note_differences(item: ShownRange, hunks: list[Hunk], change: FileChange) -> None:
    for hunk in hunks:
        overlap = _overlap(item, hunk)
        if hunk.is_equal:
            if overlap and hunk.shift:
                change.moved.append((overlap, hunk.shift))
            continue
        if overlap:
            change.void.append(overlap)
        elif _is_inserted_within(item, hunk, old_length=hunks[-1].old_end):
            change.added_after.append(hunk.old_start)
        else:
            continue
        change.fresh.append(LineSpan(hunk.new_start + 1, hunk.new_end))


def _overlap(item: ShownRange, hunk: Hunk) -> LineSpan | None:
    span = LineSpan(max(item.start, hunk.old_start + 1), min(item.end, hunk.old_end))
    return span if span.start <= span.end else None


def _is_inserted_within(item: ShownRange, hunk: Hunk, old_length: int) -> bool:
    """Lines added at the file's start or end count for a range that reaches there."""
    first_gap = 0 if item.start == 1 else item.start
    last_gap = item.end if item.end >= old_length else item.end - 1
    return first_gap <= hunk.old_start <= last_gap


def _is_blank(lines: list[str], span: LineSpan) -> bool:
    return span.end <= len(lines) and not "".join(lines[span.start - 1 : span.end]).strip()


def _length(span: LineSpan) -> int:
    return span.end - span.start + 1


def _merge_moves(moves: list[tuple[LineSpan, int]], void: list[LineSpan]) -> list[tuple[LineSpan, int]]:
    """Neighbours that moved alike become one, unless that would take in a void line."""
    merged: list[tuple[LineSpan, int]] = []
    for span, shift in sorted(moves):
        if merged and merged[-1][1] == shift:
            earlier = merged[-1][0]
            if not any(earlier.end < between.start < span.start for between in void):
                merged[-1] = (LineSpan(earlier.start, max(earlier.end, span.end)), shift)
                continue
        merged.append((span, shift))
    return merged


def _merge(spans: list[LineSpan]) -> list[LineSpan]:
    merged: list[LineSpan] = []
    for span in sorted(spans):
        if merged and span.start <= merged[-1].end + 1:
            merged[-1] = LineSpan(merged[-1].start, max(merged[-1].end, span.end))
        elif span.start <= span.end:
            merged.append(span)
    return merged


def format_line_spans(spans: list[LineSpan]) -> str:
    """As in "line 3", "lines 3-5, 9" or "lines in 12 places from 3 to 90"."""
    if len(spans) > _MOST_LISTED:
        return f"lines in {len(spans)} places from {spans[0].start} to {spans[-1].end}"
    listed = ", ".join(f"{start}-{end}" if end > start else str(start) for start, end in spans)
    return f"line {listed}" if listed.isdecimal() else f"lines {listed}"

"""Chooses where to cut a text into chunks: between syntax nodes, else paragraphs, else lines."""

import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from tree_sitter import Node

from indexer.parsing.grammars import Injection, last_row

CHUNK_SIZE = 1500  # Characters.
_COMMENTED_CHUNK_SIZE = 2 * CHUNK_SIZE  # The limit for one definition together with its leading comments.
_MAX_SIGNATURE_SIZE = 300
_MAX_DEPTH = 40
_CENTER_TOLERANCE = 0.25  # Cuts within this fraction of a range's size from its middle are equally good.
_PREAMBLE_NODE = re.compile(
    r"comment|decorator|attribute|annotation|haddock|^signature$|^pub$|^unary_operator$"
)


class RowRange(NamedTuple):
    """A range of 0-based rows. `end` is exclusive."""

    start: int
    end: int


class _Segment(NamedTuple):
    rows: RowRange
    main_child: Node  # The node to descend into if the segment is too large.


class Splitter:
    def __init__(self, lines: list[str], injections: Sequence[Injection] = ()) -> None:
        self._injected_roots = {injection.host.id: injection.root for injection in injections}
        self._lines = lines
        self._offsets = list(accumulate([len(line) + 1 for line in lines], initial=0))

    def split_by_syntax(self, node: Node, rows: RowRange, depth: int = 0) -> list[RowRange]:
        """Split a node's rows between its children, and recurse into any child that is too large."""
        if self._fits(*rows) or rows.end - rows.start == 1:
            return [rows]
        node = self._injected_roots.get(node.id, node)
        if depth > _MAX_DEPTH or not node.named_child_count:
            return self.split_by_lines(rows)
        node_start = max(node.start_point.row, rows.start)
        node_end = min(last_row(node) + 1, rows.end)
        if depth > 0 and self._fits(node_start, node_end):
            return self._keep_with_comments(rows, node_start)
        ranges: list[RowRange] = []
        segments = self._split_between_children(node, rows, keep_signature=depth > 0)
        for fits, run in groupby(segments, key=lambda segment: self._fits(*segment.rows)):
            if fits:
                ranges += self._merge([segment.rows for segment in run])
            else:
                for segment in run:
                    ranges += self.split_by_syntax(segment.main_child, segment.rows, depth + 1)
        return ranges

    def split_by_lines(self, rows: RowRange) -> list[RowRange]:
        """Split the rows between paragraphs, and a long paragraph between lines."""
        if self._fits(*rows):
            return [rows]
        breaks = [row for row in range(rows.start + 1, rows.end) if not self._lines[row - 1].strip()]
        segments = []
        for start, end in pairwise([rows.start, *breaks, rows.end]):
            if self._fits(start, end):
                segments.append(RowRange(start, end))
            else:
                segments += self._merge([RowRange(row, row + 1) for row in range(start, end)])
        return self._merge(segments)

    def trim_blank_lines(self, ranges: list[RowRange]) -> list[RowRange]:
        """Drop the leading and trailing blank lines of each range."""
        trimmed = []
        for start, end in ranges:
            while start < end and not self._lines[start].strip():
                start += 1
            while start < end and not self._lines[end - 1].strip():
                end -= 1
            if start < end:
                trimmed.append(RowRange(start, end))
        return trimmed

    def _split_between_children(self, node: Node, rows: RowRange, keep_signature: bool) -> list[_Segment]:
        """Cut before each child. Comments and decorators stay with the child that follows them."""
        cuts = [rows.start]
        main_children = [node]
        main_importance: tuple[int, ...] = ()  # Lower than that of any child.
        previous_row = -1
        after_preamble = False
        for child in node.named_children:
            row = child.start_point.row
            attached = row <= previous_row or (after_preamble and row == previous_row + 1)
            is_preamble = _is_preamble(child.type)
            # A definition outranks its comments, however long they are.
            importance = (not is_preamble, child.end_byte - child.start_byte)
            if not attached and cuts[-1] < row < rows.end and main_importance:
                cuts.append(row)
                main_children.append(child)
                main_importance = importance
            elif importance > main_importance:
                main_children[-1] = child
                main_importance = importance
            after_preamble = (row > previous_row or after_preamble) and is_preamble
            previous_row = last_row(child)
        cuts.append(rows.end)
        segments = [
            _Segment(RowRange(*bounds), child)
            for bounds, child in zip(pairwise(cuts), main_children, strict=True)
        ]
        return self._attach_signature(segments) if keep_signature and len(segments) > 1 else segments

    def _attach_signature(self, segments: list[_Segment]) -> list[_Segment]:
        """Keep `class A:` with the start of a body that will be cut."""
        signature, body, *rest = segments
        if self._size(*signature.rows) < _MAX_SIGNATURE_SIZE and not self._fits(*body.rows):
            return [_Segment(RowRange(signature.rows.start, body.rows.end), body.main_child), *rest]
        return segments

    def _keep_with_comments(self, rows: RowRange, node_start: int) -> list[RowRange]:
        """Keep a node in one chunk, with as many of its leading comments as fit."""
        if self._size(*rows) <= _COMMENTED_CHUNK_SIZE:
            return [rows]
        if rows.start == node_start or not self._fits(node_start, rows.end):
            return self.split_by_lines(rows)
        *earlier, last_comments = self.split_by_lines(RowRange(rows.start, node_start))
        return [*earlier, RowRange(last_comments.start, rows.end)]

    def _merge(self, segments: list[RowRange]) -> list[RowRange]:
        """Merge adjacent ranges into chunks.

        Filling chunks from the top would let one edit move every later cut. Instead each run is cut
        where the line's hash is lowest, which edits elsewhere rarely change.
        """
        whole = RowRange(segments[0].start, segments[-1].end)
        size = self._size(*whole)
        if size <= CHUNK_SIZE or len(segments) == 1:
            return [whole]

        def position(index: int) -> float:
            return self._size(whole.start, segments[index].start) / size - 0.5

        def line_hash(index: int) -> int:
            return zlib.crc32(self._lines[segments[index].start].encode())

        cuts = range(1, len(segments))
        first = bisect_left(cuts, -_CENTER_TOLERANCE, key=position)
        end = bisect_right(cuts, _CENTER_TOLERANCE, key=position)
        nearest = cuts[max(first - 1, 0) : first + 1]
        cut = min(cuts[first:end], key=line_hash, default=0)
        cut = cut or min(nearest, key=lambda index: (abs(position(index)), line_hash(index)))
        return self._merge(segments[:cut]) + self._merge(segments[cut:])

    def _fits(self, start: int, end: int) -> bool:
        return self._size(start, end) <= CHUNK_SIZE

    def _size(self, start: int, end: int) -> int:
        return self._offsets[end] - self._offsets[min(start, end)]


@cache
def _is_preamble(node_type: str) -> bool:
    """Return whether such a node belongs to the next one, as a comment or a decorator does."""
    return _PREAMBLE_NODE.search(node_type) is not None

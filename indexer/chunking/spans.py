"""Where to cut a text: along its syntax tree, else between paragraphs, else between lines."""

import re
import zlib
from itertools import accumulate, groupby, pairwise

from tree_sitter import Node

from indexer.chunking.definitions import last_row

CHUNK_SIZE = 1500  # Characters. A definition that fits may double it with its comments.
_HEADER_SIZE = 300
_MAX_DEPTH = 40
_LEADS_IN = re.compile(r"comment|decorator|attribute|annotation|haddock|^signature$|^pub$|^unary_operator$")

Span = tuple[int, int]  # Rows from 0, the end excluded.


class Splitter:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._offsets = [0, *accumulate(len(line) + 1 for line in lines)]

    def by_syntax(self, node: Node, start: int, end: int, depth: int = 0) -> list[Span]:
        if self._size(start, end) <= CHUNK_SIZE or end - start == 1:
            return [(start, end)]
        if depth > _MAX_DEPTH or not node.named_child_count:
            return self.by_lines(start, end)
        first = max(node.start_point[0], start)
        if depth and self._size(first, min(last_row(node) + 1, end)) <= CHUNK_SIZE:
            return self._with_comments(start, first, end)
        spans: list[Span] = []
        pieces = self._pieces(node, start, end, keep_header=depth > 0)
        for fits, run in groupby(pieces, key=lambda piece: self._size(*piece[0]) <= CHUNK_SIZE):
            if fits:
                spans += self._merge([span for span, _ in run])
            else:
                for span, largest in run:
                    spans += self.by_syntax(largest, *span, depth + 1)
        return spans

    def by_lines(self, start: int, end: int) -> list[Span]:
        if self._size(start, end) <= CHUNK_SIZE:
            return [(start, end)]
        breaks = [row for row in range(start + 1, end) if not self._lines[row - 1].strip()]
        pieces: list[Span] = []
        for low, high in pairwise([start, *breaks, end]):
            fits = self._size(low, high) <= CHUNK_SIZE
            pieces += [(low, high)] if fits else self._merge(list(pairwise(range(low, high + 1))))
        return self._merge(pieces)

    def trim(self, spans: list[Span]) -> list[Span]:
        """The spans less their blank first and last lines."""
        trimmed = []
        for start, end in spans:
            while start < end and not self._lines[start].strip():
                start += 1
            while start < end and not self._lines[end - 1].strip():
                end -= 1
            if start < end:
                trimmed.append((start, end))
        return trimmed

    def _pieces(self, node: Node, start: int, end: int, keep_header: bool) -> list[tuple[Span, Node]]:
        """The span cut between the node's children, each piece with the largest child in it."""
        cuts, largest = [start], list[Node]()
        previous_row, leads_in = -1, False
        for child in node.named_children:
            row = child.start_point[0]
            attached = row <= previous_row + leads_in
            if largest and not attached and cuts[-1] < row < end:
                cuts.append(row)
                largest.append(child)
            elif not largest:
                largest.append(child)
            elif _weight(child) > _weight(largest[-1]):
                largest[-1] = child
            leads_in = (row > previous_row or leads_in) and bool(_LEADS_IN.search(child.type))
            previous_row = last_row(child)
        cuts.append(end)
        small_header = len(largest) > 1 and self._size(cuts[0], cuts[1]) < _HEADER_SIZE
        if keep_header and small_header and self._size(cuts[1], cuts[2]) > CHUNK_SIZE:
            del cuts[1], largest[0]  # `class A:` goes with the start of its body.
        return list(zip(pairwise(cuts), largest, strict=True))

    def _with_comments(self, start: int, first: int, end: int) -> list[Span]:
        if self._size(start, end) <= 2 * CHUNK_SIZE:
            return [(start, end)]
        if start == first or self._size(first, end) > CHUNK_SIZE:
            return self.by_lines(start, end)
        *earlier, (last_start, _) = self.by_lines(start, first)
        return [*earlier, (last_start, end)]

    def _merge(self, pieces: list[Span]) -> list[Span]:
        """Join neighbours that fit together.

        Filling chunks from the top would let one edit move every later cut. Instead each run is cut
        where the line's hash is lowest, which edits elsewhere rarely change.
        """
        start, end = pieces[0][0], pieces[-1][1]
        size = self._size(start, end)
        if size <= CHUNK_SIZE or len(pieces) == 1:
            return [(start, end)]

        def preference(index: int) -> tuple[float, int]:
            row = pieces[index][0]
            off_centre = abs(self._size(start, row) / size - 0.5)
            return (max(off_centre, 0.25), zlib.crc32(self._lines[row].encode()))

        cut = min(range(1, len(pieces)), key=preference)
        return self._merge(pieces[:cut]) + self._merge(pieces[cut:])

    def _size(self, start: int, end: int) -> int:
        return self._offsets[end] - self._offsets[min(start, end)]


def _weight(node: Node) -> tuple[bool, int]:
    """A definition outweighs its comments, however long they are."""
    return (not _LEADS_IN.search(node.type), node.end_byte - node.start_byte)

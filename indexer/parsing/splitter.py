"""Where to cut a text: along its syntax tree, else between paragraphs, else between lines."""

import re
import zlib
from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from tree_sitter import Node

from indexer.parsing.definitions import last_row
from indexer.parsing.embedded import Embedded

CHUNK_SIZE = 1500  # Characters.
_COMMENTED_CHUNK_SIZE = 2 * CHUNK_SIZE  # For a definition that fits, with its comments.
_HEADER_SIZE = 300
_MAX_DEPTH = 40
_NEAR_CENTRE = 0.25  # Cuts within this share of a run's size from its middle are equally good.
_LEADS_IN = re.compile(r"comment|decorator|attribute|annotation|haddock|^signature$|^pub$|^unary_operator$")


class Span(NamedTuple):
    """Rows from 0, the end excluded."""

    start: int
    end: int


class _Piece(NamedTuple):
    span: Span
    largest: Node  # The largest child node in the span.


class Splitter:
    def __init__(self, lines: list[str], embedded: Sequence[Embedded] = ()) -> None:
        self._inner_roots = {tree.host.id: tree.root for tree in embedded}
        self._lines = lines
        self._offsets = [0, *accumulate(len(line) + 1 for line in lines)]

    def by_syntax(self, node: Node, span: Span, depth: int = 0) -> list[Span]:
        """Cut a span between the children of the node that fills it, and so on downwards."""
        if self._fits(*span) or span.end - span.start == 1:
            return [span]
        node = self._inner_roots.get(node.id, node)
        if depth > _MAX_DEPTH or not node.named_child_count:
            return self.by_lines(span)
        node_start = max(node.start_point.row, span.start)
        node_end = min(last_row(node) + 1, span.end)
        if depth > 0 and self._fits(node_start, node_end):
            return self._with_comments(span, node_start)
        spans: list[Span] = []
        pieces = self._pieces(node, span, keep_header=depth > 0)
        for fits, run in groupby(pieces, key=lambda piece: self._fits(*piece.span)):
            if fits:
                spans += self._merge([piece.span for piece in run])
            else:
                for piece in run:
                    spans += self.by_syntax(piece.largest, piece.span, depth + 1)
        return spans

    def by_lines(self, span: Span) -> list[Span]:
        """Cut a span between paragraphs, and a long paragraph between lines."""
        if self._fits(*span):
            return [span]
        breaks = [row for row in range(span.start + 1, span.end) if not self._lines[row - 1].strip()]
        pieces = []
        for start, end in pairwise([span.start, *breaks, span.end]):
            if self._fits(start, end):
                pieces.append(Span(start, end))
            else:
                pieces += self._merge([Span(row, row + 1) for row in range(start, end)])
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
                trimmed.append(Span(start, end))
        return trimmed

    def _pieces(self, node: Node, span: Span, keep_header: bool) -> list[_Piece]:
        """The span cut between the node's children. Comments and decorators stay with what follows them."""
        cuts = [span.start]
        largest: list[Node] = []
        previous_row = -1
        leads_in = False
        for child in node.named_children:
            row = child.start_point.row
            attached = row <= previous_row or (leads_in and row == previous_row + 1)
            if not largest:
                largest.append(child)
            elif not attached and cuts[-1] < row < span.end:
                cuts.append(row)
                largest.append(child)
            elif _weight(child) > _weight(largest[-1]):
                largest[-1] = child
            leads_in = (row > previous_row or leads_in) and _leads_in(child)
            previous_row = last_row(child)
        cuts.append(span.end)
        pieces = [_Piece(Span(*rows), child) for rows, child in zip(pairwise(cuts), largest, strict=True)]
        return self._join_header(pieces) if keep_header and len(pieces) > 1 else pieces

    def _join_header(self, pieces: list[_Piece]) -> list[_Piece]:
        """Keep `class A:` with the start of a body that will be cut."""
        header, body, *rest = pieces
        if self._size(*header.span) < _HEADER_SIZE and not self._fits(*body.span):
            return [_Piece(Span(header.span.start, body.span.end), body.largest), *rest]
        return pieces

    def _with_comments(self, span: Span, node_start: int) -> list[Span]:
        """Keep a node that fits whole, with as much of the comments before it as there is room for."""
        if self._size(*span) <= _COMMENTED_CHUNK_SIZE:
            return [span]
        if span.start == node_start or not self._fits(node_start, span.end):
            return self.by_lines(span)
        *earlier, last_comments = self.by_lines(Span(span.start, node_start))
        return [*earlier, Span(last_comments.start, span.end)]

    def _merge(self, pieces: list[Span]) -> list[Span]:
        """Join neighbours that fit together.

        Filling chunks from the top would let one edit move every later cut. Instead each run is cut
        where the line's hash is lowest, which edits elsewhere rarely change.
        """
        whole = Span(pieces[0].start, pieces[-1].end)
        size = self._size(*whole)
        if size <= CHUNK_SIZE or len(pieces) == 1:
            return [whole]

        def preference(index: int) -> tuple[float, int]:
            row = pieces[index].start
            off_centre = abs(self._size(whole.start, row) / size - 0.5)
            return (max(off_centre, _NEAR_CENTRE), zlib.crc32(self._lines[row].encode()))

        cut = min(range(1, len(pieces)), key=preference)
        return self._merge(pieces[:cut]) + self._merge(pieces[cut:])

    def _fits(self, start: int, end: int) -> bool:
        return self._size(start, end) <= CHUNK_SIZE

    def _size(self, start: int, end: int) -> int:
        return self._offsets[end] - self._offsets[min(start, end)]


def _leads_in(node: Node) -> bool:
    """Whether a node belongs to the one after it, as a comment or a decorator does."""
    return _LEADS_IN.search(node.type) is not None


def _weight(node: Node) -> tuple[bool, int]:
    """A definition outweighs its comments, however long they are."""
    return (not _leads_in(node), node.end_byte - node.start_byte)

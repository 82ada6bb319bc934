"""Cuts chunks between their definitions, so that a change's context pays only for the ones that it needs."""

from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter

from indexer.parsing.cards import IMPORT_LINE
from indexer.search.document import Excerpt, Page
from indexer.search.retriever import Evidence
from indexer.store.catalog import ChunkRow

_SMALLEST = 120  # Characters. Less stays with its neighbour, unless it is imports.


def pieces_of(evidence: Evidence, file: int) -> list[ChunkRow]:
    """A file's pieces in order. Each has the id of its chunk, and its own lines and symbol."""
    chunks = sorted(evidence.index.catalog.chunks_in([file]), key=attrgetter("cell", "start"))
    cuts = {cell: _cuts(evidence.page(file, cell)) for cell in {chunk.cell for chunk in chunks}}
    return [
        piece
        for chunk in chunks
        for piece in _split(evidence.page(file, chunk.cell), chunk, cuts[chunk.cell])
    ]


def _cuts(page: Page) -> list[int]:
    """The lines at which a function or a type starts, unless it is inside a function."""
    cuts = set()
    function_end = 0
    for definition in page.definitions:
        if definition.start > function_end and definition.kind in ("function", "type", "extension"):
            cuts.add(page.whole(definition).start)
        if definition.kind == "function":
            function_end = max(function_end, definition.end)
    return sorted(cuts)


def _split(page: Page, chunk: ChunkRow, cuts: list[int]) -> Iterator[ChunkRow]:
    start = chunk.start
    for cut in cuts[bisect_right(cuts, chunk.start) : bisect_right(cuts, chunk.end)]:
        above = page.text(start, cut - 1).strip()
        if min(len(above), len(page.text(cut, chunk.end))) >= _SMALLEST or IMPORT_LINE.search(above):
            yield _piece(page, chunk, start, cut - 1)
            start = cut
    yield chunk if start == chunk.start else _piece(page, chunk, start, chunk.end)


def _piece(page: Page, chunk: ChunkRow, start: int, end: int) -> ChunkRow:
    while not page.lines[end - 1].strip():
        end -= 1
    touched = page.overlapping(Excerpt(start, end))
    functions = [item for item in touched if item.kind == "function"]
    named = max(functions, key=lambda item: item.end - item.start, default=touched[-1] if touched else None)
    return chunk._replace(start=start, end=end, symbol=named.qualified if named else "")

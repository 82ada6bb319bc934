"""The context for one question: pins first, then the best chunks, within a budget."""

from collections.abc import Sequence
from typing import Any

from indexer.index import Index
from indexer.passages import CHARACTERS_PER_TOKEN, Context, Pointer, render_context, render_pointer
from indexer.retrieval.packing import Excerpt, Packer, Page
from indexer.retrieval.pins import Pin, pack_pins
from indexer.retrieval.query import Query
from indexer.retrieval.ranking import rank
from indexer.retrieval.signals import Candidate

_CANDIDATES = 150
_POINTERS = 6
_POINTER_SHARE = 0.04
_SMALLEST_PART = 400  # Of a chunk that does not fit whole.


def build_context(
    index: Index,
    question: str,
    budget: int,
    pins: Sequence[Sequence[Any]] = (),
    held: Sequence[Sequence[Any]] = (),
) -> Context:
    query = Query.parse(index.job.masker.mask(question))
    packer = Packer(budget * CHARACTERS_PER_TOKEN)
    pages: dict[tuple[str, int], Page] = {}
    outlines = pack_pins(index, query, [Pin(*pin) for pin in pins], packer, pages)

    keep_free = int(packer.room * _POINTER_SHARE)
    left_out = []
    for candidate in rank(index, query)[:_CANDIDATES]:
        chunk = candidate.chunk
        if any(
            place[:2] == [candidate.path, chunk.cell] and place[2] <= chunk.start and chunk.end <= place[3]
            for place in held
        ):
            continue
        if packer.room - keep_free < _SMALLEST_PART / 2 and (candidate.path, chunk.cell) not in pages:
            left_out.append(candidate)
            continue
        page, excerpt = (
            _page(index, pages, candidate),
            Excerpt(chunk.start, chunk.end, chunk.symbol, candidate.score),
        )
        if packer.holds(page, excerpt) or packer.add(page, excerpt, keep_free):
            continue
        size = packer.room - keep_free - len(page.path) - 160
        part = page.densest(excerpt, query, size) if size >= _SMALLEST_PART else None
        if not (part and packer.add(page, part, keep_free)):
            left_out.append(candidate)

    pointers = _pointers(left_out, packer.room)
    context = Context(passages=packer.passages(), outlines=outlines, pointers=pointers, map="", tokens=0)
    context["tokens"] = -(-len(render_context(context)) // CHARACTERS_PER_TOKEN)
    return context


def _page(index: Index, pages: dict[tuple[str, int], Page], candidate: Candidate) -> Page:
    file, cell = candidate.chunk.file, candidate.chunk.cell
    if (candidate.path, cell) not in pages:
        definitions = [row.definition for row in index.catalog.definitions_in([file]) if row.cell == cell]
        pages[candidate.path, cell] = Page(
            candidate.path, cell, *index.catalog.section(file, cell), definitions
        )
    return pages[candidate.path, cell]


def _pointers(candidates: list[Candidate], room: int) -> list[Pointer]:
    pointers = []
    room -= 25  # Their heading.
    for candidate in candidates[:_POINTERS]:
        chunk = candidate.chunk
        pointer = Pointer(
            path=candidate.path, start_line=chunk.start, end_line=chunk.end, symbol=chunk.symbol
        )
        if chunk.cell:
            pointer["cell"] = chunk.cell
        room -= len(render_pointer(pointer)) + 1
        if room >= 0:
            pointers.append(pointer)
    return pointers

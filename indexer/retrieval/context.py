"""The context for one question: pins first, then the likeliest chunks, within a budget."""

from collections.abc import Sequence
from math import exp
from typing import Any, NamedTuple

from indexer.api import GetContext, LineRange
from indexer.base.passages import CHARACTERS_PER_TOKEN, Context, Pointer, render_context, render_pointer
from indexer.index import Index
from indexer.retrieval.evidence import Evidence
from indexer.retrieval.overview import is_broad, readme, repository_map
from indexer.retrieval.packing import Excerpt, Packer, Page
from indexer.retrieval.pins import pack_pins
from indexer.retrieval.query import Query
from indexer.retrieval.ranking import Ranked, rank_chunks, rank_files
from indexer.store.catalog import ChunkRow

_FILES = 12  # At least. A large budget draws on more.
_CHARACTERS_PER_FILE = 2000
_OVERHEAD = 500  # Characters that a passage is charged beyond its text, so that scraps do not win.
_POINTERS = 6
_POINTER_SHARE = 0.03
_SMALLEST_PART = 400  # Of a chunk that does not fit whole.
_LARGEST_MAP = 8000

Pages = dict[tuple[str, int], Page]


class Candidate(NamedTuple):
    path: str
    chunk: ChunkRow
    chance: float  # That the answer is here.


def build_context(index: Index, request: GetContext) -> Context:
    query = Query.parse(index.job.masker.mask(request.question))
    evidence, packer = Evidence(index, query), Packer(request.budget * CHARACTERS_PER_TOKEN)
    pages: Pages = {}
    outlines = pack_pins(index, query, list(request.pins), packer, pages)
    candidates, overview = _candidates(evidence, max(_FILES, packer.room // _CHARACTERS_PER_FILE)), ""
    if not request.pins and is_broad(index, query):
        overview = repository_map(index, min(packer.room // 2, _LARGEST_MAP))
        packer.room -= (
            len(render_context(Context(passages=[], outlines=[], pointers=[], map=overview, tokens=0))) + 1
        )
        candidates = _introduction(index) + candidates
    left_out = _pack(
        evidence, [item for item in candidates if not _is_held(item, request.held)], packer, pages
    )
    pointers = _pointers(left_out, packer.room)
    context = Context(
        passages=packer.passages(), outlines=outlines, pointers=pointers, map=overview, tokens=0
    )
    context["tokens"] = -(-len(render_context(context)) // CHARACTERS_PER_TOKEN)
    return context


def _candidates(evidence: Evidence, most_files: int) -> list[Candidate]:
    """The likeliest chunk first, then the others by their chance for each character that they cost."""
    files, paths = rank_files(evidence, most_files)[:most_files], evidence.index.catalog.paths
    candidates, ranked = [], rank_chunks(evidence, [file.item for file in files])
    for file, file_chance in zip(files, _chances(files), strict=True):
        chunks = [chunk for chunk in ranked[file.item] if chunk.shares] or ranked[file.item][:1]
        for chunk, chance in zip(chunks, _chances(chunks), strict=True):
            candidates.append(Candidate(paths[file.item], chunk.item, file_chance * chance))
    rest = sorted(
        candidates[1:], key=lambda item: -item.chance / (len(evidence.text(item.chunk)) + _OVERHEAD)
    )
    return candidates[:1] + rest


def _chances(ranked: Sequence[Ranked[Any]]) -> list[float]:
    odds = [exp(entry.score - ranked[0].score) for entry in ranked]
    total = sum(odds)
    return [value / total for value in odds]


def _introduction(index: Index) -> list[Candidate]:
    file = readme(index)
    return (
        [Candidate(file.path, chunk, 1.0) for chunk in sorted(index.catalog.chunks_in([file.id]))[:3]]
        if file
        else []
    )


def _is_held(candidate: Candidate, held: Sequence[LineRange]) -> bool:
    chunk = candidate.chunk
    return any(
        (lines.path, lines.cell) == (candidate.path, chunk.cell)
        and lines.start <= chunk.start
        and chunk.end <= lines.end
        for lines in held
    )


def _pack(evidence: Evidence, candidates: list[Candidate], packer: Packer, pages: Pages) -> list[Candidate]:
    """Returns those that did not fit."""
    keep_free, left_out = int(packer.room * _POINTER_SHARE), []
    for candidate in candidates:
        chunk, page = candidate.chunk, _page(evidence, pages, candidate)
        excerpt = Excerpt(chunk.start, chunk.end, chunk.symbol, candidate.chance)
        if packer.holds(page, excerpt) or packer.add(page, excerpt, keep_free):
            continue
        size = packer.room - keep_free - len(page.path) - 160
        part = page.densest(excerpt, evidence.query, size) if size >= _SMALLEST_PART else None
        if not (part and packer.add(page, part, keep_free)):
            left_out.append(candidate)
        if len(left_out) == 4 * _POINTERS:
            break
    return left_out


def _page(evidence: Evidence, pages: Pages, candidate: Candidate) -> Page:
    file, cell = candidate.chunk.file, candidate.chunk.cell
    if (candidate.path, cell) not in pages:
        rows = evidence.index.catalog.definitions_in([file])
        definitions = [row.definition for row in rows if row.cell == cell]
        pages[candidate.path, cell] = Page(candidate.path, cell, *evidence.section(file, cell), definitions)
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

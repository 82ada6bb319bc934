"""The context for one question: pins first, then the likeliest chunks, within a budget."""

from collections.abc import Sequence
from math import ceil, exp
from typing import NamedTuple

from indexer.api import GetContext, LineRange
from indexer.base.passages import CHARACTERS_PER_TOKEN, Context, Pointer, render_context, render_pointer
from indexer.index import Index
from indexer.retrieval.evidence import Evidence
from indexer.retrieval.messages import find_origin
from indexer.retrieval.notices import foreign_words_notice
from indexer.retrieval.overview import is_broad, readme, repository_map
from indexer.retrieval.packing import Excerpt, Packer, Page
from indexer.retrieval.pins import pack_pins
from indexer.retrieval.query import Query
from indexer.retrieval.ranking import Item, Ranked, rank_chunks, rank_files
from indexer.store.catalog import ChunkRow

_FILES = 12  # At least. A large budget draws on more.
_CHARACTERS_PER_FILE = 2000
_OVERHEAD = 500  # Characters that a passage is charged beyond its text, so that scraps do not win.
_POINTERS = 6
_POINTER_SHARE = 0.03
_POINTERS_HEADING = 25  # Characters.
_MOST_MISFITS = 4 * _POINTERS  # After so many chunks that do not fit, the context is full.
_SMALLEST_PART = 400  # Of a chunk that does not fit whole.
_LARGEST_MAP = 8000
_README_CHUNKS = 3


class Candidate(NamedTuple):
    path: str
    chunk: ChunkRow
    chance: float  # That the answer is here.


def build_context(index: Index, request: GetContext) -> Context:
    query = Query.parse(index.job.masker.mask(request.question))
    evidence = Evidence(index, query)
    packer = Packer(request.budget * CHARACTERS_PER_TOKEN)
    outlines = pack_pins(index, query, request.pins, packer)
    candidates = _candidates(evidence, max(_FILES, packer.room // _CHARACTERS_PER_FILE))
    notice = ""
    overview = ""
    if not request.pins and is_broad(index, query):
        overview = _pack_map(index, packer)
        candidates = _introduction(index) + candidates
    elif not request.pins:
        notice = _pack_notice(evidence, packer)
    left_out = _pack(evidence, [item for item in candidates if not _is_held(item, request.held)], packer)
    pointers = _pointers(left_out, packer.room)
    context = Context(
        passages=packer.passages(), outlines=outlines, pointers=pointers, map=overview, tokens=0
    )
    if notice:
        context["notice"] = notice
    context["tokens"] = ceil(len(render_context(context)) / CHARACTERS_PER_TOKEN)
    return context


def _candidates(evidence: Evidence, most_files: int) -> list[Candidate]:
    """The likeliest chunk first, then the others by their chance for each character that they cost."""
    files = rank_files(evidence, most_files)[:most_files]
    ranked = rank_chunks(evidence, [file.item for file in files])
    candidates = []
    for file, file_chance in zip(files, _chances(files), strict=True):
        chunks = [chunk for chunk in ranked[file.item] if chunk.shares] or ranked[file.item][:1]
        for chunk, chance in zip(chunks, _chances(chunks), strict=True):
            candidates.append(Candidate(evidence.path(file.item), chunk.item, file_chance * chance))

    def worth(candidate: Candidate) -> float:
        return candidate.chance / (len(evidence.text(candidate.chunk)) + _OVERHEAD)

    origin = find_origin(evidence)
    if origin:
        others = [candidate for candidate in candidates if candidate.chunk != origin.chunk]
        candidates = [Candidate(evidence.path(origin.chunk.file), origin.chunk, 1.0), *others]
    return candidates[:1] + sorted(candidates[1:], key=worth, reverse=True)


def _chances(ranked: Sequence[Ranked[Item]]) -> list[float]:
    """The softmax of the scores, which are log odds."""
    odds = [exp(entry.score - ranked[0].score) for entry in ranked]
    total = sum(odds)
    return [value / total for value in odds]


def _pack_notice(evidence: Evidence, packer: Packer) -> str:
    notice = foreign_words_notice(evidence)
    if not notice or len(notice) > packer.room // 2:
        return ""
    packer.room -= len(notice) + 1
    return notice


def _pack_map(index: Index, packer: Packer) -> str:
    overview = repository_map(index, min(packer.room // 2, _LARGEST_MAP))
    alone = Context(passages=[], outlines=[], pointers=[], map=overview, tokens=0)
    packer.room -= len(render_context(alone)) + 1
    return overview


def _introduction(index: Index) -> list[Candidate]:
    """The opening of the README."""
    file = readme(index)
    if file is None:
        return []
    opening = sorted(index.catalog.chunks_in([file.id]))[:_README_CHUNKS]
    return [Candidate(file.path, chunk, 1.0) for chunk in opening]


def _is_held(candidate: Candidate, held: Sequence[LineRange]) -> bool:
    chunk = candidate.chunk
    same_page = (lines for lines in held if lines.path == candidate.path and lines.cell == chunk.cell)
    return any(lines.start <= chunk.start and chunk.end <= lines.end for lines in same_page)


def _pack(evidence: Evidence, candidates: list[Candidate], packer: Packer) -> list[Candidate]:
    """Pack each candidate, whole or in part. Returns the candidates that did not fit."""
    keep_free = int(packer.room * _POINTER_SHARE)
    left_out = []
    for candidate in candidates:
        chunk = candidate.chunk
        page = _page(evidence, packer, candidate)
        excerpt = Excerpt(chunk.start, chunk.end, chunk.symbol, candidate.chance)
        if packer.holds(page, excerpt) or packer.add(page, excerpt, keep_free):
            continue
        size = packer.text_room(page, keep_free)
        part = page.densest(excerpt, evidence.query, size) if size >= _SMALLEST_PART else None
        if not (part and packer.add(page, part, keep_free)):
            left_out.append(candidate)
        if len(left_out) == _MOST_MISFITS:
            break
    return left_out


def _page(evidence: Evidence, packer: Packer, candidate: Candidate) -> Page:
    path, chunk, _ = candidate
    if (path, chunk.cell) not in packer.pages:
        rows = evidence.index.catalog.definitions_in([chunk.file])
        definitions = [row.definition for row in rows if row.cell == chunk.cell]
        section = evidence.section(chunk)
        packer.pages[path, chunk.cell] = Page(path, chunk.cell, section.language, section.lines, definitions)
    return packer.pages[path, chunk.cell]


def _pointers(candidates: list[Candidate], room: int) -> list[Pointer]:
    pointers = []
    room -= _POINTERS_HEADING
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

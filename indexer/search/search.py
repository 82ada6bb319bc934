"""Ranked passages for a query."""

from collections.abc import Sequence
from typing import NamedTuple

from indexer.api import Search, SearchResult
from indexer.common.passages import Passage
from indexer.index import Index
from indexer.search.document import Excerpt, Page
from indexer.search.error_messages import find_origin
from indexer.search.notices import unread_notice, weak_match_notice
from indexer.search.query import Query
from indexer.search.ranking import Ranked, rank_chunks, rank_files
from indexer.search.retriever import DEPTH, Evidence
from indexer.search.usages import asked_uses
from indexer.storage.scope import add_scope_notice, files_in_scope
from indexer.store.catalog import ChunkRow
from indexer.store.records import Definition
from indexer.store.terms import terms


class Focus(NamedTuple):
    line: int
    symbol: str


def focus_of(evidence: Evidence, chunk: ChunkRow, known_line: int = 0) -> Focus:
    """A line that is known to be meant, else the definition that the query names, else the line most like it."""
    page = evidence.page(chunk.file, chunk.cell)
    line = known_line or _mentioned_line(evidence, chunk)
    if not line:
        named = _named_definition(evidence, chunk, page.definitions)
        if named:
            return Focus(named.start, named.qualified)
        line = _best_line(evidence, chunk)
    if not line:
        return Focus(chunk.start, chunk.symbol)
    around = [definition.qualified for definition in page.around(line)]
    keeps_title = not around or chunk.symbol in around
    return Focus(line, chunk.symbol if keeps_title else around[-1])


def _mentioned_line(evidence: Evidence, chunk: ChunkRow) -> int:
    lines = (place.line for place in evidence.places if place.file == chunk.file)
    return next((line for line in lines if chunk.start <= line <= chunk.end), 0)


def _named_definition(
    evidence: Evidence, chunk: ChunkRow, definitions: Sequence[Definition]
) -> Definition | None:
    """Of `Cart.total` that is `total`: a later name in the query is the more exact."""
    query = evidence.query
    names = query.names if query.kind == "symbol" else query.identifiers
    folded = {name.casefold() for name in names}
    named = [
        item
        for item in definitions
        if chunk.start <= item.start <= chunk.end and item.name.casefold() in folded
    ]
    return max(named, key=lambda item: query.text.rfind(item.name), default=None)


def _best_line(evidence: Evidence, chunk: ChunkRow) -> int:
    """The first of the lines that have the most of the query's terms, or 0 if none has any."""
    weights = evidence.query.terms
    scores = {
        number: sum(weights[term] for term in sorted(weights.keys() & terms(line).split()))
        for number, line in enumerate(evidence.text(chunk).split("\n"), chunk.start)
    }
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else 0


_REPEAT = 7.0  # What each further passage of a file loses. Only a far weaker file comes after it.
_LEAD = 1.0  # By which a lead is ahead of the best other hit.


class _Lead(NamedTuple):
    """A line that is known to be wanted, whatever its rank."""

    line: int
    signal: str


def search(index: Index, request: Search) -> SearchResult:
    limit = request.limit
    query = Query.parse(index.job.masker.mask(request.query))
    depth = min(max(DEPTH, limit), max(len(index.keywords.chunks), 1))
    scope = files_in_scope(index, request.scope)
    evidence = Evidence(index, query, scope, request.mode, depth)
    files = rank_files(evidence, limit)[:limit]
    chunks = rank_chunks(evidence, [file.item for file in files], without="imports")  # Imports are no hit.
    hits = [hit for file in files for hit in _hits_in(file, chunks[file.item][:limit])]
    hits.sort(key=lambda hit: -hit.score)
    leads = _leads(evidence)
    hits = _led_by(leads, hits)[:limit]
    passages = [_passage(evidence, hit, leads.get(hit.item), request.explain) for hit in hits]
    results = _for_model(evidence, hits, passages) if request.for_model else passages
    result = SearchResult(results=results, complete=not index.unread)
    is_empty = scope == set() or len(index.keywords.chunks) == 0  # Other words would not help.
    notice = ""
    if index.unread:
        notice = unread_notice(index)
    elif not (leads or is_empty):
        notice = weak_match_notice(evidence)
    if notice:
        result["notice"] = notice
    add_scope_notice(index, request.scope, result)
    return result


def _hits_in(file: Ranked[int], chunks: list[Ranked[ChunkRow]]) -> list[Ranked[ChunkRow]]:
    """A file's hits. Its best chunk has its score, and others follow only if something in them matches."""
    return [
        Ranked(chunk.item, file.shares | {"repeat": chunk.score - chunks[0].score - _REPEAT * position})
        for position, chunk in enumerate(chunks)
        if chunk.shares or position == 0
    ]


def _leads(evidence: Evidence) -> dict[ChunkRow, _Lead]:
    """The uses that the query asks for, or else the line that wrote a pasted message."""
    uses = asked_uses(evidence) if evidence.mode != "vector" else None
    leads: dict[ChunkRow, _Lead] = {}
    for use in [*uses.lines, *uses.definitions] if uses else []:
        chunk = evidence.chunk_at(use["path"], use.get("cell", 0), use["line"])
        if chunk and evidence.covers(chunk.file):
            leads.setdefault(chunk, _Lead(use["line"], "reference"))
    if not leads and (origin := find_origin(evidence)):
        leads[origin.chunk] = _Lead(origin.line, "message")
    return leads


def _led_by(leads: dict[ChunkRow, _Lead], hits: list[Ranked[ChunkRow]]) -> list[Ranked[ChunkRow]]:
    """The hits with the leads put first. What that takes is each one's share of its lead's signal."""
    ranked = {hit.item: hit for hit in hits}
    top = _LEAD + (hits[0].score if hits else 0)
    first = []
    for chunk, lead in leads.items():
        own = ranked.pop(chunk, Ranked(chunk, {}))
        first.append(Ranked(chunk, own.shares | {lead.signal: top - own.score}))
    return first + list(ranked.values())


def _for_model(evidence: Evidence, hits: list[Ranked[ChunkRow]], passages: list[Passage]) -> list[Passage]:
    """Each function that the query names whole, and then no other part of it."""
    readable: list[Passage] = []
    shown: list[tuple[Page, Excerpt]] = []
    for hit, passage in zip(hits, passages, strict=True):
        chunk = hit.item
        page = evidence.page(chunk.file, chunk.cell)
        excerpt = Excerpt(chunk.start, chunk.end, passage["symbol"], hit.score)
        if any(
            page == other and lines.start <= chunk.start <= chunk.end <= lines.end for other, lines in shown
        ):
            continue
        excerpt = page.widened(excerpt, evidence.query.asked_names)
        shown.append((page, excerpt))
        readable.append({**passage, **page.passage(excerpt)})
    return readable


def _passage(evidence: Evidence, hit: Ranked[ChunkRow], lead: _Lead | None, explain: bool) -> Passage:
    chunk = hit.item
    focus = focus_of(evidence, chunk, lead.line if lead else 0)
    passage = Passage(
        path=evidence.path(chunk.file),
        start_line=chunk.start,
        end_line=chunk.end,
        symbol=focus.symbol,
        line=focus.line,
        language=evidence.section(chunk).language,
        score=round(hit.score, 4),
        text=evidence.text(chunk),
    )
    if chunk.cell:
        passage["cell"] = chunk.cell
    if explain:
        passage["signals"] = {name: round(share, 4) for name, share in hit.shares.items() if share}
    return passage

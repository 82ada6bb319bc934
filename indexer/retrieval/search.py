"""Ranked passages for a query."""

from indexer.api import Search, SearchResult
from indexer.base.passages import Passage
from indexer.index import Index
from indexer.retrieval.evidence import DEPTH, Evidence
from indexer.retrieval.focus import focus_of
from indexer.retrieval.messages import Origin, find_origin
from indexer.retrieval.notices import weak_match_notice
from indexer.retrieval.query import Query
from indexer.retrieval.ranking import Ranked, rank_chunks, rank_files
from indexer.retrieval.scope import add_scope_notice, files_in_scope
from indexer.store.catalog import ChunkRow

_REPEAT = 7.0  # What each further passage of a file loses. Only a far weaker file comes after it.
_ORIGIN_LEAD = 1.0  # By which the line that wrote a pasted message is ahead of the best other hit.


def search(index: Index, request: Search) -> SearchResult:
    limit = request.limit
    query = Query.parse(index.job.masker.mask(request.query))
    depth = min(max(DEPTH, limit), max(len(index.keywords.chunks), 1))
    scope = files_in_scope(index, request.scope)
    evidence = Evidence(index, query, scope, request.mode, depth)
    files = rank_files(evidence, limit)[:limit]
    chunks = rank_chunks(evidence, [file.item for file in files], without="opening")  # Imports are no hit.
    hits = [hit for file in files for hit in _hits_in(file, chunks[file.item][:limit])]
    hits.sort(key=lambda hit: -hit.score)
    origin = find_origin(evidence)
    if origin:
        hits = _led_by(origin.chunk, hits)
    result = SearchResult(results=[_passage(evidence, hit, origin, request.explain) for hit in hits[:limit]])
    notice = "" if origin or scope == set() else weak_match_notice(evidence)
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


def _led_by(chunk: ChunkRow, hits: list[Ranked[ChunkRow]]) -> list[Ranked[ChunkRow]]:
    """The hits with one chunk put first. What that takes is its share of the signal `message`."""
    own = next((hit for hit in hits if hit.item == chunk), Ranked(chunk, {}))
    lift = hits[0].score - own.score + _ORIGIN_LEAD
    return [Ranked(chunk, own.shares | {"message": lift}), *(hit for hit in hits if hit.item != chunk)]


def _passage(evidence: Evidence, hit: Ranked[ChunkRow], origin: Origin | None, explain: bool) -> Passage:
    chunk = hit.item
    focus = focus_of(evidence, chunk, origin.line if origin and origin.chunk == chunk else 0)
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

"""Ranked search: from a query to passages."""

from collections.abc import Sequence
from typing import NamedTuple

from indexer.protocol import Passage, Search, SearchResult
from indexer.search.document import Document, Excerpt
from indexer.search.error_messages import find_message_origin
from indexer.search.notices import add_scope_notice, incomplete_index_notice, weak_match_notice
from indexer.search.query import Query
from indexer.search.ranking import Scored, rank_chunks, rank_files
from indexer.search.retriever import DEFAULT_TOP_K, Retriever, parse_masked_query
from indexer.search.usages import find_requested_usages
from indexer.storage.catalog import ChunkRow
from indexer.storage.records import Definition
from indexer.storage.scope import files_in_scope
from indexer.storage.snapshot import IndexSnapshot
from indexer.storage.terms import terms

Hit = Scored[ChunkRow]

_REPEAT_PENALTY = 7.0  # For each earlier hit in the same file, so that one file cannot fill the results.
_EXACT_MATCH_MARGIN = 1.0  # Over the score of the best ranked hit.


class _ExactMatch(NamedTuple):
    """A line that answers the query, whatever its chunk's rank."""

    line: int
    signal: str


def search(index: IndexSnapshot, request: Search) -> SearchResult:
    """Rank the files, then their chunks, put exact matches first, and return the top passages."""
    limit = request.limit
    query = parse_masked_query(index, request.query)
    scope = files_in_scope(index, request.scope)
    chunk_count = len(index.keywords.chunks)
    top_k = min(max(DEFAULT_TOP_K, limit), max(chunk_count, 1))
    retriever = Retriever(index, query, scope, request.mode, top_k)

    files = rank_files(retriever, limit)[:limit]
    # A context needs a file's imports, but they make a useless hit.
    chunks = rank_chunks(retriever, [file.item for file in files], skip_signal="imports")
    hits = [hit for file in files for hit in _hits_in_file(file, chunks[file.item][:limit])]
    hits.sort(key=lambda hit: -hit.score)
    exact_matches = _find_exact_matches(retriever)
    hits = _promote(exact_matches, hits)[:limit]

    passages = [_to_passage(retriever, hit, exact_matches.get(hit.item), request.explain) for hit in hits]
    if request.for_model:
        passages = _expand_requested_functions(retriever, hits, passages)
    result = SearchResult(results=passages, complete=not index.pending_files)

    has_content = chunk_count > 0 and scope != set()  # Without any, other words would not help.
    if index.pending_files:
        result["notice"] = incomplete_index_notice(index)
    elif has_content and not exact_matches and (notice := weak_match_notice(retriever)):
        result["notice"] = notice
    add_scope_notice(index, request.scope, result)
    return result


def _hits_in_file(file: Scored[int], chunks: list[Hit]) -> list[Hit]:
    """Give the best chunk the file's score. Other chunks that match anything follow with a penalty."""
    hits = []
    for position, chunk in enumerate(chunks):
        if chunk.contributions or position == 0:
            penalty = chunk.score - chunks[0].score - _REPEAT_PENALTY * position
            hits.append(Scored(chunk.item, file.contributions | {"repeat": penalty}))
    return hits


def _find_exact_matches(retriever: Retriever) -> dict[ChunkRow, _ExactMatch]:
    """Find the usages that the query asks for, or else the line that prints a pasted message."""
    matches: dict[ChunkRow, _ExactMatch] = {}
    if retriever.mode != "vector" and (usages := find_requested_usages(retriever)):
        for usage in (*usages.lines, *usages.definitions):
            chunk = retriever.chunk_at(usage["path"], usage.get("cell", 0), usage["line"])
            if chunk and retriever.in_scope(chunk.file):
                matches.setdefault(chunk, _ExactMatch(usage["line"], "reference"))
    if not matches and (origin := find_message_origin(retriever)):
        matches[origin.chunk] = _ExactMatch(origin.line, "message")
    return matches


def _promote(exact_matches: dict[ChunkRow, _ExactMatch], hits: list[Hit]) -> list[Hit]:
    """Move the exact matches to the top. `--explain` shows the boost under the match's signal."""
    remaining = {hit.item: hit for hit in hits}
    top_score = _EXACT_MATCH_MARGIN + (hits[0].score if hits else 0)
    promoted = []
    for chunk, match in exact_matches.items():
        hit = remaining.pop(chunk, Scored(chunk))
        promoted.append(Scored(chunk, hit.contributions | {match.signal: top_score - hit.score}))
    return promoted + list(remaining.values())


def _to_passage(retriever: Retriever, hit: Hit, exact_match: _ExactMatch | None, explain: bool) -> Passage:
    chunk = hit.item
    line, symbol = _preview_line(retriever, chunk, exact_match)
    passage = Passage(
        path=retriever.path(chunk.file),
        start_line=chunk.start,
        end_line=chunk.end,
        symbol=symbol,
        line=line,
        language=retriever.section(chunk).language,
        score=round(hit.score, 4),
        text=retriever.text(chunk),
    )
    if chunk.cell:
        passage["cell"] = chunk.cell
    if explain:
        passage["signals"] = {name: round(value, 4) for name, value in hit.contributions.items() if value}
    return passage


def _expand_requested_functions(
    retriever: Retriever, hits: list[Hit], passages: list[Passage]
) -> list[Passage]:
    """Show each function that the query names whole, and drop later hits inside it."""
    expanded: list[Passage] = []
    shown: list[tuple[Document, Excerpt]] = []
    for hit, passage in zip(hits, passages, strict=True):
        chunk = hit.item
        document = retriever.document(chunk.file, chunk.cell)
        excerpt = Excerpt(chunk.start, chunk.end, passage["symbol"], hit.score)
        if any(document == other and earlier.contains(excerpt) for other, earlier in shown):
            continue
        excerpt = document.expand_to_functions(excerpt, retriever.query.requested_names)
        shown.append((document, excerpt))
        expanded.append({**passage, **document.passage(excerpt)})
    return expanded


def _preview_line(retriever: Retriever, chunk: ChunkRow, exact_match: _ExactMatch | None) -> tuple[int, str]:
    """Choose the line that represents a hit, and the symbol that titles it."""
    document = retriever.document(chunk.file, chunk.cell)
    line = exact_match.line if exact_match else _mentioned_line(retriever, chunk)
    if not line and (named := _named_definition(retriever.query, chunk, document.definitions)):
        return named.start, named.qualified
    line = line or _best_matching_line(retriever, chunk)
    if not line:
        return chunk.start, chunk.symbol
    enclosing = [definition.qualified for definition in document.enclosing(line)]
    return line, chunk.symbol if not enclosing or chunk.symbol in enclosing else enclosing[-1]


def _mentioned_line(retriever: Retriever, chunk: ChunkRow) -> int:
    lines = (mention.line for mention in retriever.file_mentions if mention.file == chunk.file)
    return next((line for line in lines if chunk.start <= line <= chunk.end), 0)


def _named_definition(query: Query, chunk: ChunkRow, definitions: Sequence[Definition]) -> Definition | None:
    """Return the chunk's definition that the query names last: `total` for `Cart.total`."""
    names = {name.casefold() for name in (query.names if query.kind == "symbol" else query.identifiers)}
    named = [
        item
        for item in definitions
        if chunk.start <= item.start <= chunk.end and item.name.casefold() in names
    ]
    return max(named, key=lambda item: query.text.rfind(item.name), default=None)


def _best_matching_line(retriever: Retriever, chunk: ChunkRow) -> int:
    """Return the first line with the highest weight of query terms, or 0 if no line has any."""
    weights = retriever.query.terms
    scores = {
        number: sum(weights[term] for term in sorted(weights.keys() & terms(line).split()))
        for number, line in enumerate(retriever.text(chunk).split("\n"), chunk.start)
    }
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else 0

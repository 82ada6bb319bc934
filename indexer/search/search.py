"""Ranked search: from a query to passages."""

from collections.abc import Iterator

from indexer.protocol import Passage, Scope, Search, SearchResult
from indexer.search.document import Snippet
from indexer.search.evidence import (
    Origin,
    asks_for_references,
    find_origins,
    named_definitions,
    references_to,
)
from indexer.search.intent import mentions_references
from indexer.search.notices import add_scope_notice, incomplete_index_notice, weak_match_notice
from indexer.search.query import Query
from indexer.search.ranking import Scored, rank_chunks_for_search, rank_files
from indexer.search.retriever import DEFAULT_TOP_K, Retriever, parse_masked_query
from indexer.storage.catalog import ChunkRow
from indexer.storage.gaps import add_notices, encoding_notice
from indexer.storage.records import Definition
from indexer.storage.scope import files_in_scope
from indexer.storage.snapshot import IndexSnapshot
from indexer.storage.terms import terms

Hit = Scored[ChunkRow]

_SAME_FILE_PENALTY = 7.0  # For each earlier hit in the same file, so that one file cannot fill the results.
_EXACT_MATCH_MARGIN = 1.0  # Over the score of the best ranked hit.


def search(index: IndexSnapshot, request: Search) -> SearchResult:
    """Rank the files, then their chunks, put exact matches first, and return the top passages."""
    limit = request.limit
    query = parse_masked_query(index, request.query)
    scope = files_in_scope(index, request.scope)
    chunk_count = len(index.keywords.chunks)
    top_k = min(max(DEFAULT_TOP_K, limit), max(chunk_count, 1))
    retriever = Retriever(index, query, scope, request.mode, top_k)

    files = rank_files(retriever, limit)[:limit]
    chunks = rank_chunks_for_search(retriever, [file.item for file in files])
    hits = [hit for file in files for hit in _hits_in_file(file, chunks[file.item][:limit])]
    hits.sort(key=lambda hit: -hit.score)
    exact_matches = _find_exact_matches(retriever)
    hits = _promote(exact_matches, hits)[:limit]

    passages = [_to_passage(retriever, hit, exact_matches.get(hit.item), request.explain) for hit in hits]
    return search_result(retriever, request.scope, passages, is_exact=bool(exact_matches))


def search_result(
    retriever: Retriever, scope: Scope, passages: list[Passage], is_exact: bool
) -> SearchResult:
    """Return the passages with a notice, if the index is incomplete or they match badly."""
    index = retriever.index
    result = SearchResult(results=passages, complete=not index.pending_files)
    has_files_to_search = len(index.keywords.chunks) > 0 and retriever.scope != set()
    if index.pending_files:
        result["notice"] = incomplete_index_notice(index)
    elif has_files_to_search and not is_exact and (notice := weak_match_notice(retriever)):
        result["notice"] = notice
    if not retriever.query.text.isascii():
        add_notices(result, encoding_notice(index, scope))
    add_scope_notice(index, scope, result)
    return result


def _hits_in_file(file: Scored[int], chunks: list[Hit]) -> list[Hit]:
    """Give the best chunk the file's score. Other chunks that match anything follow with a penalty."""
    hits = []
    for position, chunk in enumerate(chunks):
        if chunk.contributions or position == 0:
            penalty = chunk.score - chunks[0].score - _SAME_FILE_PENALTY * position
            hits.append(Scored(chunk.item, file.contributions | {"repeat": penalty}))
    return hits


def _find_exact_matches(retriever: Retriever) -> dict[ChunkRow, Origin]:
    """Return each chunk's first reference that the query asks for, or else the origins of what it quotes."""
    matches: dict[ChunkRow, Origin] = {}
    for origin in list(_requested_references(retriever)) or find_origins(retriever):
        matches.setdefault(origin.chunk, origin)
    return matches


def _requested_references(retriever: Retriever) -> Iterator[Origin]:
    query = retriever.query
    if retriever.mode == "vector" or query.kind != "question" or not mentions_references(query):
        return
    for name, definitions in named_definitions(retriever).items():
        if asks_for_references(retriever, name):
            for match in references_to(retriever, name, definitions).lines[: retriever.top_k]:
                if chunk := retriever.chunk_at(match["path"], match.get("cell", 0), match["line"]):
                    yield Origin(chunk, match["line"], "reference")


def _promote(exact_matches: dict[ChunkRow, Origin], hits: list[Hit]) -> list[Hit]:
    """Move the exact matches to the top. `--explain` shows the boost under the match's signal."""
    remaining = {hit.item: hit for hit in hits}
    top_score = _EXACT_MATCH_MARGIN + (hits[0].score if hits else 0)
    promoted = []
    for chunk, match in exact_matches.items():
        hit = remaining.pop(chunk, Scored(chunk))
        promoted.append(Scored(chunk, hit.contributions | {match.signal: top_score - hit.score}))
    return promoted + list(remaining.values())


def _to_passage(retriever: Retriever, hit: Hit, exact_match: Origin | None, explain: bool) -> Passage:
    passage = retriever.snippet(hit.item, hit.score).passage()
    passage["line"], passage["symbol"] = _preview_line(retriever, hit.item, exact_match)
    if explain:
        passage["signals"] = {name: round(value, 4) for name, value in hit.contributions.items() if value}
    return passage


def _preview_line(retriever: Retriever, chunk: ChunkRow, exact_match: Origin | None) -> tuple[int, str]:
    """Choose the line that represents a hit, and the symbol that titles it."""
    if exact_match and exact_match.symbol:
        return exact_match.line, exact_match.symbol
    snippet = retriever.snippet(chunk)
    line = exact_match.line if exact_match else retriever.mentioned_line(chunk)
    if not line and (named := _named_definition(retriever.query, snippet)):
        return named.start, named.qualified
    line = line or _best_matching_line(retriever.query, snippet)
    if not line:
        return chunk.start, chunk.symbol
    enclosing = [definition.qualified for definition in snippet.document.enclosing(line)]
    return line, chunk.symbol if not enclosing or chunk.symbol in enclosing else enclosing[-1]


def _named_definition(query: Query, snippet: Snippet) -> Definition | None:
    """Of the definitions that start in a snippet, return the one named last: `total` for `Cart.total`."""
    names = {name.casefold() for name in (query.names if query.kind == "symbol" else query.identifiers)}
    named = [
        item for item in snippet.definitions if item.start >= snippet.start and item.name.casefold() in names
    ]
    return max(named, key=lambda item: query.text.rfind(item.name), default=None)


def _best_matching_line(query: Query, snippet: Snippet) -> int:
    """Return the first line with the highest weight of query terms, or 0 if no line has any."""
    scores = {
        number: sum(query.terms[term] for term in sorted(query.terms.keys() & terms(line).split()))
        for number, line in enumerate(snippet.text.split("\n"), snippet.start)
    }
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else 0

"""Ranked passages for a query."""

from collections import Counter

from indexer.index import Index
from indexer.passages import Passage
from indexer.retrieval.query import Query
from indexer.retrieval.ranking import rank
from indexer.retrieval.scope import files_in_scope
from indexer.retrieval.signals import Candidate


def search(
    index: Index,
    query: str,
    limit: int = 10,
    path: str = "",
    language: str = "",
    mode: str = "hybrid",
    explain: bool = False,
) -> dict[str, list[Passage]]:
    parsed = Query.parse(index.job.masker.mask(query))
    ranked = rank(index, parsed, files_in_scope(index, path, language), mode, limit)
    results = []
    for candidate in _spread_over_files(ranked)[:limit]:
        chunk = candidate.chunk
        language, lines = index.catalog.section(chunk.file, chunk.cell)
        passage = Passage(
            path=candidate.path,
            start_line=chunk.start,
            end_line=chunk.end,
            symbol=chunk.symbol,
            language=language,
            score=round(candidate.score, 4),
            text="\n".join(lines[chunk.start - 1 : chunk.end]),
        )
        if chunk.cell:
            passage["cell"] = chunk.cell
        if explain:
            passage["signals"] = {name: round(share, 4) for name, share in candidate.signals.items() if share}
        results.append(passage)
    return {"results": results}


def _spread_over_files(ranked: list[Candidate]) -> list[Candidate]:
    """Each further chunk of a file loses part of its score, so that one file cannot fill the list."""
    seen: Counter[str] = Counter()
    for candidate in ranked:
        candidate.signals["repeat"] = -abs(candidate.score) * (1 - 0.6 ** seen[candidate.path])
        candidate.score += candidate.signals["repeat"]
        seen[candidate.path] += 1
    return sorted(ranked, key=lambda candidate: -candidate.score)

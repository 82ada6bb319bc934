"""Adds weighted signals into one score."""

from statistics import StatisticsError, fmean, linear_regression

from indexer.index import Index
from indexer.retrieval.query import Query
from indexer.retrieval.signals import Candidate, gather

WEIGHTS = {
    "text": 1.0,
    "names": 0.3,
    "defines": 0.6,
    "path": 0.6,
    "file_text": 0.3,
    "vector": 1.2,
    "role": 0.5,
}


def rank(
    index: Index, query: Query, files: set[int] | None = None, mode: str = "hybrid", limit: int = 0
) -> list[Candidate]:
    """Candidates, best first, with each signal replaced by its share of the score."""
    candidates = gather(index, query, files, mode, limit)
    for candidate in candidates:
        candidate.signals = {name: WEIGHTS[name] * value for name, value in candidate.signals.items()}
    _estimate_missing_vectors(candidates)
    for candidate in candidates:
        candidate.score = sum(candidate.signals.values())
    return sorted(candidates, key=lambda item: (-item.score, item.path, item.chunk.cell, item.chunk.start))


def _estimate_missing_vectors(candidates: list[Candidate]) -> None:
    """A chunk that still waits for its vector gets what its other signals predict, so it does not sink."""
    known = [candidate.signals for candidate in candidates if "vector" in candidate.signals]
    if not known or len(known) == len(candidates):
        return
    shares = [signals["vector"] for signals in known]
    try:
        slope, intercept = linear_regression([sum(s.values()) - s["vector"] for s in known], shares)
    except StatisticsError:
        slope = 0.0
    if slope <= 0:
        slope, intercept = 0.0, fmean(shares)
    best = max(shares)
    for candidate in candidates:
        candidate.signals.setdefault("vector", min(intercept + slope * sum(candidate.signals.values()), best))

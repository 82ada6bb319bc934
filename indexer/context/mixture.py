"""Estimate the probability that a request needs each chunk, from its own words and from its search terms."""

from collections import defaultdict
from math import sqrt
from typing import NamedTuple

from indexer.search.ranking import Scored, rank_chunks_for_context, softmax
from indexer.search.related_tests import predict_edit
from indexer.search.retriever import Retriever
from indexer.storage.catalog import ChunkRow

# The share of the probability that the terms get. It grows as they agree with the request.
_MIN_TERMS_SHARE = 0.1
_MAX_TERMS_SHARE = 0.95
_MAX_TERMS_SHARE_IN_LONG_REPORT = 0.3
_SHARED_WORDS_FACTOR = 6
_SHARED_FILES_FACTOR = 1.5

# A passage's reason comes from the first of these signals that contributed to its score.
_REASONS = {
    "line": "the request points here",
    "quoted": "has text that the request quotes",
    "text": "matches the request",
    "callee": "used by other matches",
    "caller": "uses other matches",
}


class Estimate(NamedTuple):
    probabilities: dict[ChunkRow, float]
    reasons: dict[ChunkRow, str]


def estimate(retriever: Retriever) -> Estimate:
    ranked = rank_chunks_for_context(retriever)
    return Estimate(softmax(ranked), {chunk.item: _reason(chunk) for chunk in ranked})


def estimate_with_terms(request: Retriever, terms: Retriever) -> Estimate:
    """Mix the two rankings. Terms that share neither words nor files with the request may be a mistake."""
    index = request.chunk_index
    words = request.query.terms
    known = {term: index.idf("text", term) for term in words if index.frequency("text", term)}
    by_terms = estimate(terms)
    if 2 * len(known) <= len(words):  # As when the request is in another language.
        return by_terms
    by_request = estimate(request)
    shared_words = sum(idf for term, idf in known.items() if term in terms.query.terms) / sum(known.values())
    agreement = (
        _SHARED_WORDS_FACTOR * shared_words + _SHARED_FILES_FACTOR * _shared_files(by_terms, by_request) ** 2
    )
    max_share = _MAX_TERMS_SHARE if request.query.is_short else _MAX_TERMS_SHARE_IN_LONG_REPORT
    share = min(_MIN_TERMS_SHARE + agreement, max_share)
    mixed: dict[ChunkRow, float] = defaultdict(float)
    for part, weight in ((by_terms, share), (by_request, 1 - share)):
        for chunk, probability in part.probabilities.items():
            mixed[chunk] += weight * probability
    return Estimate(mixed, by_request.reasons | by_terms.reasons)


def _shared_files(one: Estimate, other: Estimate) -> float:
    """Return the Bhattacharyya coefficient of the files' probabilities: 1 if they are equal, 0 if disjoint."""
    first, second = (predict_edit(item.probabilities).files for item in (one, other))
    return sum(sqrt(probability * second.get(file, 0)) for file, probability in first.items())


def _reason(chunk: Scored[ChunkRow]) -> str:
    known = (reason for signal, reason in _REASONS.items() if signal in chunk.contributions)
    return next(known, "near other matches")

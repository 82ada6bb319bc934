"""Rank files, and the chunks within a file, by a weighted sum of signals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from math import exp
from statistics import StatisticsError, fmean, linear_regression
from typing import Generic, TypeVar

from indexer.protocol import SearchMode
from indexer.search.chunk_signals import CHUNK_SIGNALS, load_chunks
from indexer.search.file_signals import LINK_SIGNALS, RERANK_SIGNALS, RETRIEVAL_SIGNALS
from indexer.search.retriever import Retriever
from indexer.search.weights import CHUNK_WEIGHTS, FILE_WEIGHTS, Weights
from indexer.storage.catalog import ChunkRow

Item = TypeVar("Item")

MAX_CONTEXT_FILES = 12  # The top files that a context is built from.
_RERANK_TOP_K = 40
_LINK_TOP_K = 3  # The top files whose links are followed.
_MIN_LINK_PROBABILITY = 0.05
_MAX_ADDED_PER_LINK_SIGNAL = 4
_PRERANK_SIGNALS = ("role", "file_name")  # Cheap enough for all candidates, and heavily weighted.
_VECTOR_SIGNALS = ("vector", "paraphrase")


@dataclass
class Scored(Generic[Item]):
    item: Item
    contributions: dict[str, float] = field(default_factory=dict)  # Each signal times its weight.

    @property
    def score(self) -> float:
        return sum(self.contributions.values())


def rank_files(retriever: Retriever, limit: int = 0) -> list[Scored[int]]:
    """Return the top file ids, best first. A `limit` above the usual number reranks more of them."""
    weights = _weights_for_mode(FILE_WEIGHTS[retriever.query.kind], retriever.mode)
    prerank_weights = {name: weights[name] for name in weights if name in _PRERANK_SIGNALS}
    rerank_weights = {name: weights[name] for name in weights if name not in _PRERANK_SIGNALS}

    candidates = _retrieve_candidates(retriever, weights)
    _add_rerank_signals(retriever, candidates, prerank_weights)
    if retriever.vector_hits and retriever.vectors.pending:
        _impute_vector_scores(candidates, embedded={chunk.file for chunk in retriever.vector_hits})
    candidates.sort(key=lambda file: (-file.score, retriever.path(file.item)))

    top = candidates[: max(_RERANK_TOP_K, limit)]
    _add_rerank_signals(retriever, top, rerank_weights)
    top.sort(key=lambda file: -file.score)
    if LINK_SIGNALS.keys() & weights.keys():
        top = _expand_by_links(retriever, top, candidates, weights)
    return top


def rank_chunks(
    retriever: Retriever, files: Sequence[int], skip_signal: str = ""
) -> dict[int, list[Scored[ChunkRow]]]:
    """Return all the chunks of each file, best first."""
    weights = _weights_for_mode(CHUNK_WEIGHTS[retriever.query.kind], retriever.mode)
    weights = {name: weight for name, weight in weights.items() if name != skip_signal}
    ranked: dict[int, list[Scored[ChunkRow]]] = {file: [] for file in files}
    for file in load_chunks(retriever, files):
        chunks = [Scored(chunk) for chunk in file.chunks]
        add_signals(chunks, weights, {name: CHUNK_SIGNALS[name](retriever, file) for name in weights})
        ranked[file.id] = sorted(chunks, key=lambda chunk: -chunk.score)
    return ranked


def add_signals(
    entries: list[Scored[Item]], weights: Weights, signals: Mapping[str, Mapping[Item, float]]
) -> None:
    for name, values in signals.items():
        for entry in entries:
            if value := values.get(entry.item):
                entry.contributions[name] = weights[name] * value


def softmax(ranked: Sequence[Scored[Item]]) -> dict[Item, float]:
    """Turn scores, sorted best first, into each item's probability."""
    odds = {entry.item: exp(entry.score - ranked[0].score) for entry in ranked}
    total = sum(odds.values())
    return {item: value / total for item, value in odds.items()}


def _weights_for_mode(weights: Weights, mode: SearchMode) -> Weights:
    if mode == "vector":
        return {name: weight for name, weight in weights.items() if name in (*_VECTOR_SIGNALS, "role")}
    return weights


def _retrieve_candidates(retriever: Retriever, weights: Weights) -> list[Scored[int]]:
    signals = {name: RETRIEVAL_SIGNALS[name](retriever) for name in weights if name in RETRIEVAL_SIGNALS}
    candidates = [Scored(file) for file in set[int]().union(*signals.values())]
    add_signals(candidates, weights, signals)
    return candidates


def _add_rerank_signals(retriever: Retriever, candidates: list[Scored[int]], weights: Weights) -> None:
    files = [file.item for file in candidates]
    signals = {name: RERANK_SIGNALS[name](retriever, files) for name in weights if name in RERANK_SIGNALS}
    add_signals(candidates, weights, signals)


def _impute_vector_scores(candidates: list[Scored[int]], embedded: set[int]) -> None:
    """Predict the vector score of files that are not embedded yet, by regression on their other signals."""
    known = [file for file in candidates if file.item in embedded]
    vector_scores = [sum(file.contributions.get(name, 0) for name in _VECTOR_SIGNALS) for file in known]
    other_scores = [file.score - score for file, score in zip(known, vector_scores, strict=True)]
    try:
        slope, intercept = linear_regression(other_scores, vector_scores)
    except StatisticsError:
        slope = 0.0
    if slope <= 0:
        slope = 0.0
        intercept = fmean(vector_scores)
    best = max(vector_scores)
    for file in candidates:
        if file.item not in embedded:
            file.contributions["vector"] = min(max(intercept + slope * file.score, 0), best)


def _expand_by_links(
    retriever: Retriever, top: list[Scored[int]], candidates: list[Scored[int]], weights: Weights
) -> list[Scored[int]]:
    """Boost the files that are linked to the best few, and add the most strongly linked of the others."""
    best = list(softmax(top).items())[:_LINK_TOP_K]
    seeds = {file: probability for file, probability in best if probability >= _MIN_LINK_PROBABILITY}
    files = [file.item for file in top]
    signals = {name: LINK_SIGNALS[name](retriever, seeds, files) for name in weights if name in LINK_SIGNALS}
    linked = dict.fromkeys(
        file
        for scores in signals.values()
        for file in nlargest(_MAX_ADDED_PER_LINK_SIGNAL, scores, key=scores.__getitem__)
    )
    added = [file for file in linked if file not in files and retriever.in_scope(file)]
    if added:
        by_id = {file.item: file for file in candidates}
        top = top + [by_id.get(file, Scored(file)) for file in added]
        _add_rerank_signals(retriever, top, weights)  # Again, because they compare files with each other.
    add_signals(top, weights, signals)
    return sorted(top, key=lambda file: -file.score)

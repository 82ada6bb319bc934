"""Rank files, and then the chunks of the top files, by a weighted sum of signals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from math import exp
from statistics import StatisticsError, fmean, linear_regression
from typing import Any, Generic, TypeVar

from indexer.protocol import SearchMode
from indexer.search.chunk_signals import ChunkLinkSignals, ChunkSignals
from indexer.search.file_signals import LinkSignals, RerankSignals, RetrievalSignals
from indexer.search.retriever import Retriever
from indexer.search.weights import CHUNK_WEIGHTS, FILE_WEIGHTS, SEARCH_CHUNK_WEIGHTS, Weights
from indexer.storage.catalog import ChunkRow

Item = TypeVar("Item")

_CONTEXT_TOP_K = {"symbol": 20, "question": 30, "report": 20}  # The top files that a context is built from.
_CHUNK_LINK_TOP_K = 6
_RERANK_TOP_K = 40
_LINK_TOP_K = 3  # The top files whose links are followed.
_MIN_LINK_PROBABILITY = 0.05
_MAX_ADDED_PER_LINK_SIGNAL = 4
# Cheap enough for all candidates, and heavily weighted.
_CHEAP_SIGNALS = ("role", "supporting", "file_name")
_VECTOR_SIGNALS = ("vector", "nearest", "paraphrase")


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
    cheap_weights = {name: weights[name] for name in weights if name in _CHEAP_SIGNALS}
    rerank_weights = {name: weights[name] for name in weights if name not in _CHEAP_SIGNALS}

    retrieved = _compute(RetrievalSignals(retriever), weights)
    candidates = [Scored(file) for file in set[int]().union(*retrieved.values())]
    add_signals(candidates, weights, retrieved)
    _add_rerank_signals(retriever, candidates, cheap_weights)
    if retriever.vector_hits and retriever.vectors.pending:
        _impute_vector_scores(candidates, embedded={chunk.file for chunk in retriever.vector_hits})
    candidates.sort(key=lambda file: (-file.score, retriever.path(file.item)))

    top = candidates[: max(_RERANK_TOP_K, limit)]
    _add_rerank_signals(retriever, top, rerank_weights)
    top.sort(key=lambda file: -file.score)
    return _expand_by_links(retriever, top, candidates, weights)


def rank_chunks_for_context(retriever: Retriever) -> list[Scored[ChunkRow]]:
    """Return the chunks of the top files for a context, split between definitions, best first."""
    weights = CHUNK_WEIGHTS["report" if retriever.query.kind == "report" else "question"]
    files = {file.item: file.score for file in rank_files(retriever)[: _CONTEXT_TOP_K[retriever.query.kind]]}
    return _score_chunks(ChunkSignals(retriever, files, split=True), weights)


def rank_chunks_for_search(retriever: Retriever, files: Sequence[int]) -> dict[int, list[Scored[ChunkRow]]]:
    """Return each file's chunks, best first. A short query is not worth splitting them."""
    kind = retriever.query.kind
    signals = ChunkSignals(retriever, dict.fromkeys(files, 0), split=kind == "report")
    ranked: dict[int, list[Scored[ChunkRow]]] = {file: [] for file in files}
    for chunk in _score_chunks(signals, _weights_for_mode(SEARCH_CHUNK_WEIGHTS[kind], retriever.mode)):
        ranked[chunk.item.file].append(chunk)
    return ranked


def _score_chunks(signals: ChunkSignals, weights: Weights) -> list[Scored[ChunkRow]]:
    chunks = [Scored(chunk) for chunk in signals.chunks]
    add_signals(chunks, weights, _compute(signals, weights))
    top = softmax(nlargest(_CHUNK_LINK_TOP_K, chunks, key=lambda chunk: chunk.score))
    add_signals(chunks, weights, _compute(ChunkLinkSignals(signals, top), weights))
    return sorted(chunks, key=lambda chunk: -chunk.score)


def _compute(signals: object, weights: Weights) -> dict[str, Mapping[Any, float]]:
    """Call each method of a class of signals that has a weight."""
    return {name: getattr(signals, name)() for name in weights if hasattr(signals, name)}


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


def _add_rerank_signals(retriever: Retriever, candidates: list[Scored[int]], weights: Weights) -> None:
    signals = RerankSignals(retriever, [file.item for file in candidates])
    add_signals(candidates, weights, _compute(signals, weights))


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
    signals = _compute(LinkSignals(retriever, files, seeds), weights)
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

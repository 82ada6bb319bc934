"""Ranks files, then the chunks within a file, each by a weighted sum of signals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from heapq import nlargest
from math import exp
from statistics import StatisticsError, fmean, linear_regression
from typing import Generic, TypeVar

from indexer.api import Mode
from indexer.search import chunk_signals, piece_signals
from indexer.search.file_signals import DESCRIBING, FINDING, LINKING
from indexer.search.retriever import Evidence
from indexer.search.weights import CHUNK_WEIGHTS, FILE_WEIGHTS, Weights
from indexer.store.catalog import ChunkRow

Item = TypeVar("Item")
LIKELY_FILES = 12  # That a context draws on.
_FINALISTS = 40  # Files that get every signal.
_LEADERS = 3  # Files whose links count.
_LEAST_LEADING = 0.05
_JOINING = 4  # Files that each kind of link can add to the finalists.
_DECISIVE = ("role", "file_name")  # Cheap and heavy enough to help choose those.
_VECTOR_SIGNALS = ("vector", "paraphrase")


@dataclass
class Ranked(Generic[Item]):
    item: Item
    shares: dict[str, float]  # Each signal times its weight.

    @property
    def score(self) -> float:
        return sum(self.shares.values())


def rank_files(evidence: Evidence, limit: int = 0) -> list[Ranked[int]]:
    """The ids of the finalists, best first. A `limit` can only add to their number."""
    weights = _in_use(FILE_WEIGHTS[evidence.query.kind], evidence.mode)
    found = {name: FINDING[name](evidence) for name in weights if name in FINDING}
    ranked = [Ranked(file, {}) for file in set[int]().union(*found.values())]
    add_shares(ranked, weights, found)
    _describe(evidence, ranked, {name: weights[name] for name in weights if name in _DECISIVE})
    if evidence.vector_hits and evidence.index.vectors.pending:
        _estimate_missing_vectors(ranked, {chunk.file for chunk in evidence.vector_hits})
    ranked.sort(key=lambda file: (-file.score, evidence.path(file.item)))
    finalists = ranked[: max(_FINALISTS, limit)]
    _describe(evidence, finalists, {name: weights[name] for name in weights if name not in _DECISIVE})
    finalists.sort(key=lambda file: -file.score)
    if LINKING.keys() & weights.keys():
        finalists = _with_linked(evidence, finalists, ranked, weights)
    return finalists


def chances(ranked: Sequence[Ranked[Item]]) -> list[float]:
    """The softmax of the scores, which are log odds. The best must come first."""
    odds = [exp(entry.score - ranked[0].score) for entry in ranked]
    total = sum(odds)
    return [value / total for value in odds]


def rank_chunks(
    evidence: Evidence, files: Sequence[int], without: str = ""
) -> dict[int, list[Ranked[ChunkRow]]]:
    """All of each file's chunks, best first, ranked `without` one signal. A report gets their pieces."""
    weights = _in_use(CHUNK_WEIGHTS[evidence.query.kind], evidence.mode)
    weights = {name: weight for name, weight in weights.items() if name != without}
    found: dict[int, list[Ranked[ChunkRow]]] = {file: [] for file in files}
    signals = piece_signals if evidence.query.kind == "report" else chunk_signals
    for file in signals.read_files(evidence, files):
        ranked = [Ranked(chunk, {}) for chunk in file.chunks]
        add_shares(ranked, weights, {name: signals.SIGNALS[name](evidence, file) for name in weights})
        found[file.id] = sorted(ranked, key=lambda chunk: -chunk.score)
    return found


def _with_linked(
    evidence: Evidence, finalists: list[Ranked[int]], found: list[Ranked[int]], weights: Weights
) -> list[Ranked[int]]:
    """Once the first files are known, those that they are linked to gain, or join the finalists."""
    leaders = {
        file.item: chance
        for file, chance in zip(finalists[:_LEADERS], chances(finalists), strict=False)
        if chance >= _LEAST_LEADING
    }
    files = [file.item for file in finalists]
    links = {name: LINKING[name](evidence, leaders, files) for name in weights if name in LINKING}
    strongest = (
        file for values in links.values() for file in nlargest(_JOINING, values, key=values.__getitem__)
    )
    joining = [file for file in dict.fromkeys(strongest) if file not in files and evidence.covers(file)]
    shares = {file.item: file.shares for file in found}
    finalists = finalists + [Ranked(file, shares.get(file, {})) for file in joining]
    if joining:  # These signals compare the finalists with each other.
        _describe(evidence, finalists, weights)
    add_shares(finalists, weights, links)
    return sorted(finalists, key=lambda file: -file.score)


def _in_use(weights: Weights, mode: Mode) -> Weights:
    if mode == "vector":
        return {name: weight for name, weight in weights.items() if name in (*_VECTOR_SIGNALS, "role")}
    return weights


def _describe(evidence: Evidence, ranked: list[Ranked[int]], weights: Weights) -> None:
    files = [file.item for file in ranked]
    add_shares(
        ranked, weights, {name: DESCRIBING[name](evidence, files) for name in weights if name in DESCRIBING}
    )


def add_shares(
    ranked: list[Ranked[Item]], weights: Weights, signals: Mapping[str, Mapping[Item, float]]
) -> None:
    for name, values in signals.items():
        for entry in ranked:
            if value := values.get(entry.item):
                entry.shares[name] = weights[name] * value


def _estimate_missing_vectors(ranked: list[Ranked[int]], embedded: set[int]) -> None:
    """A file that still waits for its vectors gets what its other signals predict, so it does not sink."""
    known = [file for file in ranked if file.item in embedded]
    shares = [sum(file.shares.get(name, 0) for name in _VECTOR_SIGNALS) for file in known]
    others = [file.score - share for file, share in zip(known, shares, strict=True)]
    try:
        slope, intercept = linear_regression(others, shares)
    except StatisticsError:
        slope = 0.0
    if slope <= 0:
        slope = 0.0
        intercept = fmean(shares)
    best = max(shares)
    for file in ranked:
        if file.item not in embedded:
            file.shares["vector"] = min(max(intercept + slope * file.score, 0), best)

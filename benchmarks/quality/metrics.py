"""The retrieval metrics, as the data sets define them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import log2
from statistics import fmean
from typing import Any

from benchmarks.quality.datasets import Target

CONTEXT_CHARACTERS = 12_000
_MAX_POINTER_LINES = 200

Hit = Mapping[str, Any]  # A passage, or anything with its path and lines.


def same_file(one: str, other: str) -> bool:
    return one == other or one.endswith(f"/{other}") or other.endswith(f"/{one}")


def overlaps(place: Hit, target: Target) -> bool:
    return not target.start or (place["start_line"] <= target.end and target.start <= place["end_line"])


def ndcg(results: Sequence[Hit], targets: Sequence[Target]) -> float:
    """Compute NDCG@10. Each target takes the rank of its first match, and each rank counts once."""
    ranks = set()
    for target in targets:
        matching = (
            rank
            for rank, result in enumerate(results[:10], 1)
            if same_file(result["path"], target.path) and overlaps(result, target)
        )
        ranks.add(next(matching, 0))
    ideal = sum(1 / log2(rank + 2) for rank in range(min(len(targets), 10)))
    return sum(1 / log2(rank + 1) for rank in ranks if rank) / ideal


def accuracy(results: Sequence[Hit], targets: Sequence[Target], k: int) -> float:
    """Return 1 if all the targets are among the first k files, or else 0."""
    first = list(dict.fromkeys(result["path"] for result in results))[:k]
    return 1.0 if all(target.path in first for target in targets) else 0.0


def coverage(passages: Sequence[Hit], hunks: Sequence[Target], budget: int = CONTEXT_CHARACTERS) -> float:
    """Return the share of the hunks that overlap the first `budget` characters of the passages."""
    shown = []
    for passage in passages:
        if budget > 0:
            text = passage["text"][:budget]
            shown.append({**passage, "end_line": passage["start_line"] + text.count("\n")})
            budget -= len(text)
    return fmean(
        any(place["path"] == hunk.path and overlaps(place, hunk) for place in shown) for hunk in hunks
    )


def shared_lines(place: Hit, target: Target) -> range:
    if place["path"] != target.path:
        return range(0)
    return range(max(place["start_line"], target.start), min(place["end_line"], target.end) + 1)


def is_shown(passages: Sequence[Hit], span: Sequence[Target]) -> bool:
    """Return whether the passages hold at least half of the lines of one of a span's places."""
    return any(
        2 * len({line for passage in passages for line in shared_lines(passage, place)})
        > place.end - place.start
        for place in span
    )


def is_pointed_to(pointers: Sequence[Hit], span: Sequence[Target]) -> bool:
    short = [item for item in pointers if item["end_line"] - item["start_line"] < _MAX_POINTER_LINES]
    return any(shared_lines(pointer, place) for pointer in short for place in span)


def by_repository(scores: Iterable[tuple[str, float]]) -> dict[str, float]:
    grouped = defaultdict(list)
    for repository, score in scores:
        grouped[repository].append(score)
    return {repository: fmean(values) for repository, values in grouped.items()}

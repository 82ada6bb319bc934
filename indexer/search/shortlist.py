"""The files that a first build should read first, so that a query can be answered before the rest is done.

Counting a query's words in a file's bytes takes a small part of the time of parsing it.
"""

import os
from collections.abc import Mapping, Sequence
from heapq import nlargest
from math import log
from statistics import fmean

from indexer.common.batching import batches_by_size
from indexer.common.file_types import detect_role
from indexer.parsing.workers import Workers
from indexer.search.query import Query
from indexer.store.records import ParseJob
from indexer.store.terms import saturated

_MOST_WORDS = 12
_MOST_NAMES = 6
_SHORTEST_WORD = 2
_SCAN_BYTES = 4_000_000  # For one call to a worker.
_IN_PATH = 0.6  # What a word in the path counts for, against any number of them in the text.
_AS_FILE_NAME = 1.0  # And what it adds if it is the file's whole name.
_NOT_SOURCE = 0.75  # Tests and docs rank lower, unless they are asked for.


def shortlist(
    query: Query, sizes: Mapping[str, int], job: ParseJob, workers: Workers, room: int
) -> list[str]:
    """The likeliest of the paths that `sizes` has, best first, until their sizes fill `room`."""
    weights = _words(query)
    words = list(weights)
    encoded = [word.encode() for word in words]

    def count(paths: list[str]) -> list[list[int]]:
        return list(workers.scanners.call("count_words", job.root, paths, job.max_size, encoded))

    batches = workers.scanners.map(count, batches_by_size(sizes, sizes.__getitem__, _SCAN_BYTES))
    counts = [row for batch in batches for row in batch]
    holders = [sum(1 for row in counts if row[column]) for column in range(len(words))]
    worth = [
        weights[word] * log((len(counts) + 1) / (held + 0.5))
        for word, held in zip(words, holders, strict=True)
    ]
    usual_size = fmean(sizes.values()) if sizes else 1
    scores = {
        path: _score(path, sizes[path] / usual_size, words, row, worth)
        for path, row in zip(sizes, counts, strict=True)
    }
    mentioned = {os.path.basename(mention.path) for mention in query.mentions}
    ranked = sorted(
        scores, key=lambda path: (os.path.basename(path) in mentioned, scores[path]), reverse=True
    )
    return next(batches_by_size(ranked, sizes.__getitem__, room), [])


def _words(query: Query) -> dict[str, float]:
    """Lower-case text to count, with its weight: the query's terms, and its identifiers as they are written."""
    terms = {term: weight for term, weight in query.terms.items() if len(term.encode()) >= _SHORTEST_WORD}
    heaviest = nlargest(_MOST_WORDS, terms, key=terms.__getitem__)
    # The stem of `retry` is `retri`.
    words = {term.removesuffix("i") if len(term) > 3 else term: terms[term] for term in heaviest}
    names = sorted(query.identifiers, key=query.text.find)[:_MOST_NAMES]
    return words | dict.fromkeys((name.lower() for name in names), max(words.values(), default=1))


def _score(
    path: str, length: float, words: Sequence[str], counts: Sequence[int], worth: Sequence[float]
) -> float:
    """BM25, and something for the words in the path."""
    lowered = path.lower()
    name, _, _ = os.path.basename(lowered).partition(".")
    score = 0.0
    for word, count, value in zip(words, counts, worth, strict=True):
        if count:
            score += value * saturated(count, length)
        if word in lowered:
            score += value * (_IN_PATH + _AS_FILE_NAME if name == word else _IN_PATH)
    return score if not score or detect_role(path) == "source" else _NOT_SOURCE * score

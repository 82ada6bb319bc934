"""Choose the files that a first build indexes first, so that it can answer a query before it finishes.

Counting the query's words in a file's bytes is much faster than parsing the file.
"""

import os
from collections.abc import Mapping, Sequence
from heapq import nlargest
from math import log
from statistics import fmean

from indexer.common.batching import batches_by_size
from indexer.common.file_types import detect_role
from indexer.search.query import Query
from indexer.search.scanning import SCAN_BATCH_BYTES
from indexer.storage.records import ParseOptions
from indexer.storage.terms import bm25_tf
from indexer.storage.worker_pools import WorkerPools

_MAX_TERMS = 12
_MAX_IDENTIFIERS = 6
_MIN_TERM_BYTES = 2
_PATH_BOOST = 0.6  # For a word in the path. Its count in the text adds at most 1.
_FILE_NAME_BOOST = 1.0  # Added if the word is the file's whole name.
_NON_SOURCE_FACTOR = 0.75


def shortlist(
    query: Query, sizes: Mapping[str, int], options: ParseOptions, workers: WorkerPools, max_bytes: int
) -> list[str]:
    """Return the most relevant paths in `sizes`, best first, up to a total size of `max_bytes`."""
    weights = _substring_weights(query)
    words = list(weights)
    encoded = [word.encode() for word in words]

    def count(paths: list[str]) -> list[list[int]]:
        return list(workers.scanners.call("count_words", options.root, paths, options.max_size, encoded))

    batches = workers.scanners.map(count, batches_by_size(sizes, sizes.__getitem__, SCAN_BATCH_BYTES))
    counts = [row for batch in batches for row in batch]
    for column, word in enumerate(words):
        file_count = sum(1 for row in counts if row[column])
        weights[word] *= log((len(counts) + 1) / (file_count + 0.5))  # IDF.
    average_size = fmean(sizes.values()) if sizes else 1
    scores = {
        path: _score(path, sizes[path] / average_size, weights, row)
        for path, row in zip(sizes, counts, strict=True)
    }
    mentioned = {os.path.basename(mention.path) for mention in query.paths}
    ranked = sorted(
        scores, key=lambda path: (os.path.basename(path) in mentioned, scores[path]), reverse=True
    )
    return next(batches_by_size(ranked, sizes.__getitem__, max_bytes), [])


def _substring_weights(query: Query) -> dict[str, float]:
    """Return the lower-case substrings to count: the query's main terms, and its whole identifiers."""
    terms = {term: weight for term, weight in query.terms.items() if len(term.encode()) >= _MIN_TERM_BYTES}
    top_terms = nlargest(_MAX_TERMS, terms, key=terms.__getitem__)
    # A stem is not always a substring: that of `retry` is `retri`.
    weights = {term.removesuffix("i") if len(term) > 3 else term: terms[term] for term in top_terms}
    identifiers = sorted(query.identifiers, key=query.text.find)[:_MAX_IDENTIFIERS]
    return weights | dict.fromkeys((name.lower() for name in identifiers), max(weights.values(), default=1))


def _score(path: str, relative_size: float, weights: Mapping[str, float], counts: Sequence[int]) -> float:
    """Compute BM25, with a boost for words in the path."""
    lower_path = path.lower()
    name, _, _ = os.path.basename(lower_path).partition(".")
    score = 0.0
    for (word, weight), count in zip(weights.items(), counts, strict=True):
        if count:
            score += weight * bm25_tf(count, relative_size)
        if word in lower_path:
            score += weight * (_PATH_BOOST + _FILE_NAME_BOOST if name == word else _PATH_BOOST)
    return score if not score or detect_role(path) == "source" else _NON_SOURCE_FACTOR * score

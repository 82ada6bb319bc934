"""The weight of each signal, in log odds, for each kind of query. Most are fitted on the benchmarks."""

from indexer.search.query import QueryKind

Weights = dict[str, float]

FILE_WEIGHTS: dict[QueryKind, Weights] = {
    "symbol": {
        "text": 3.0,
        "defines": 3.8,
        "file_name": 2.7,
        "path": 0.3,
        "shallow": 1.0,
        "vector": 1.3,
        "role": 2.0,
        "mention": 8.0,
        "quoted": 4.0,
    },
    "question": {
        "text": 2.4,
        "title": 0.9,
        "vocabulary": 2.3,
        "compound": 1.1,
        "defines": 0.8,
        "file_name": 2.0,
        "path": 0.3,
        "folder": 1.3,
        "shallow": 3.1,
        "vector": 1.3,
        "paraphrase": 12.0,
        "role": 2.0,
        "mention": 4.0,
        "quoted": 4.0,
    },
    "report": {
        "text": 2.5,
        "title": 0.8,
        "path": 1.0,
        "vocabulary": 2.8,
        "defines": 2.0,
        "vector": 1.4,
        "role": 3.3,
        "mention": 2.3,
        "quoted": 2.8,
        "history": 2.1,
        "distinct": 2.3,
        "comments": -1.5,
        "used": 0.9,
        "together": 1.8,
    },
}

# No public data set labels the lines that answer a short query, so only the weights for reports are fitted.
# They are the mean of two fits: on bug reports alone, and on all changes.
CHUNK_WEIGHTS: dict[QueryKind, Weights] = {
    "symbol": {"text": 3, "names": 1, "vector": 1, "defines": 4, "line": 8},
    "question": {"text": 3, "names": 1.5, "vector": 3, "defines": 0.7, "line": 6},
    "report": {
        "text": 0.8,
        "whole_chunk": 1.3,
        "names": 0.9,
        "named": 0.6,
        "owner": 0.5,
        "called": 0.4,
        "vector": 1.7,
        "same_symbol": 1.1,
        "quoted": 1.7,
        "line": 1.4,
        "logic": 1.0,
        "code": 4.1,
        "size": -1.6,
        "imports": 1.6,
    },
}

TEST_WEIGHTS: Weights = {
    "namesake": 1.5,
    "together": 2.6,
    "names": 1.2,
    "text": 1.8,
    "title": 1.2,
    "path": 1.9,
    "history": 1.5,
    "size": 1.4,
}

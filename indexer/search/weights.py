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
        "supporting": 1.0,
        "mention": 8.0,
        "quoted": 4.0,
    },
    "question": {
        "text": 1.6,
        "title": 0.8,
        "coverage": 1.9,
        "path": 0.3,
        "compound": 1.1,
        "vocabulary": 1.8,
        "defines": 1.0,
        "file_name": 1.5,
        "folder": 0.8,
        "vector": 1.2,
        "nearest": 0.7,
        "paraphrase": 6.0,
        "role": 3.2,
        "supporting": 2.5,
        "shallow": 1.7,
        "mention": 4.0,
        "quoted": 4.0,
    },
    "report": {
        "text": 2.5,
        "title": 0.8,
        "path": 1.0,
        "vocabulary": 2.8,
        "distinct": 2.3,
        "defines": 2.0,
        "nearest": 1.4,
        "role": 3.3,
        "comments": -1.5,
        "mention": 2.3,
        "quoted": 2.8,
        "history": 2.1,
        "used": 0.9,
        "together": 1.8,
    },
}

CHUNK_WEIGHTS: dict[QueryKind, Weights] = {
    "question": {
        "file": 1.5,
        "text": 0.5,
        "coverage": 4.3,
        "same_symbol": 1.5,
        "names": 0.3,
        "named": 0.3,
        "owner": 0.6,
        "vector": 1.6,
        "role": 2.4,
        "supporting": 1.9,
        "siblings": -1.4,
        "size": 2.5,
        "logic": 0.9,
        "imports": -1.1,
        "line": 6.0,
        "quoted": 3.0,
        "callee": 1.7,
        "caller": 1.1,
    },
    "report": {
        "file": 3.0,
        "text": 1.1,
        "coverage": 3.1,
        "whole_chunk": 0.7,
        "same_symbol": 0.3,
        "names": 1.0,
        "named": 0.9,
        "owner": 0.5,
        "vector": 2.0,
        "role": 1.5,
        "siblings": -0.7,
        "size": -2.0,
        "code": 3.7,
        "logic": 1.2,
        "imports": 2.0,
        "line": 1.4,
        "quoted": 1.2,
        "callee": 0.9,
        "caller": 0.8,
    },
}

# These choose the chunk that stands for its file in a search. They are set, and not fitted.
SEARCH_CHUNK_WEIGHTS: dict[QueryKind, Weights] = {
    "symbol": {"text": 3, "indexed_names": 1, "vector": 1, "defines": 4, "line": 8},
    "question": {"text": 3, "indexed_names": 1.5, "vector": 3, "defines": 0.7, "line": 6},
    "report": {name: weight for name, weight in CHUNK_WEIGHTS["report"].items() if name != "imports"},
}

TEST_WEIGHTS: Weights = {
    "namesake": 1.0,
    "same_path": 2.0,
    "together": 2.6,
    "names": 1.2,
    "text": 1.8,
    "title": 1.2,
    "path": 1.9,
    "history": 1.5,
    "size": 1.4,
}

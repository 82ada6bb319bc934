"""What each signal is worth, in log odds, for each kind of query. `benchmarks.fit` finds them."""

from indexer.retrieval.query import Kind

Weights = dict[str, float]

FILE_WEIGHTS: dict[Kind, Weights] = {
    "symbol": {
        "text": 3,
        "defines": 5,
        "file_name": 2.5,
        "shallow": 1,
        "vector": 1,
        "role": 2,
        "mention": 8,
        "quoted": 4,
    },
    "question": {
        "text": 3,
        "names": 0.3,
        "title": 0.3,
        "path": 0.3,
        "vocabulary": 1.3,
        "compound": 1.4,
        "defines": 1.5,
        "file_name": 2.7,
        "folder": 1.8,
        "shallow": 2.5,
        "vector": 2,
        "vectors": 2,
        "role": 2,
        "mention": 4,
        "quoted": 4,
    },
    "report": {
        "text": 3.5,
        "names": 1.8,
        "title": 2.8,
        "path": 1.3,
        "vocabulary": 0.3,
        "compound": 0.3,
        "file_name": 0.3,
        "folder": 0.3,
        "shallow": 0.3,
        "defines": 0.5,
        "tested": 1,
        "vector": 1,
        "vectors": 1,
        "role": 4,
        "mention": 2,
        "quoted": 2,
    },
}

# No public set says which lines answer a short query, so only the reports' weights are fitted.
CHUNK_WEIGHTS: dict[Kind, Weights] = {
    "symbol": {"text": 3, "names": 1, "vector": 1, "defines": 4, "line": 8},
    "question": {"text": 3, "names": 1.5, "vector": 3, "defines": 0.7, "line": 6},
    "report": {
        "text": 1.2,
        "names": 1.4,
        "vector": 1,
        "defines": 0.5,
        "same_symbol": 1.8,
        "quoted": 2,
        "line": 0.5,
        "logic": 3,
        "opening": 2,
    },
}

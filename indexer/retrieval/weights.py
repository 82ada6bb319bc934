"""What each signal is worth, in log odds, for each kind of query. `benchmarks.fit` finds most."""

from indexer.retrieval.query import Kind

Weights = dict[str, float]

FILE_WEIGHTS: dict[Kind, Weights] = {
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
        "text": 1.7,
        "title": 2.7,
        "path": 0.4,
        "vocabulary": 1.1,
        "folder": 0.4,
        "defines": 1.5,
        "vector": 2.1,
        "role": 4.3,
        "mention": 2.4,
        "quoted": 3.0,
        "history": 2.1,
        "comments": -2.0,
    },
}

# No public set says which lines answer a short query, so only the reports' weights are fitted.
CHUNK_WEIGHTS: dict[Kind, Weights] = {
    "symbol": {"text": 3, "names": 1, "vector": 1, "defines": 4, "line": 8},
    "question": {"text": 3, "names": 1.5, "vector": 3, "defines": 0.7, "line": 6},
    "report": {
        "text": 0.6,
        "names": 1.2,
        "vector": 2.1,
        "same_symbol": 1.5,
        "quoted": 2.2,
        "line": 1.1,
        "logic": 1.0,
        "code": 3.7,
        "opening": 1.5,
    },
}

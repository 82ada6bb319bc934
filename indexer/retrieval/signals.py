"""Finds candidate chunks, and gives each its signals, scaled from 0 to 1."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from indexer.index import Index
from indexer.retrieval.query import Query
from indexer.retrieval.roles import role_of, roles_asked_for
from indexer.store.catalog import ChunkRow

_DEPTH = 200  # Candidates from each source.


@dataclass
class Candidate:
    chunk: ChunkRow
    path: str
    signals: dict[str, float] = field(default_factory=dict)
    score: float = 0.0


def gather(index: Index, query: Query, files: set[int] | None, mode: str, limit: int) -> list[Candidate]:
    catalog, keywords, depth = index.catalog, index.keywords, max(_DEPTH, limit)
    of_chunk: dict[str, Mapping[int, float]] = {}
    of_file: dict[str, Mapping[int, float]] = {}
    if mode != "vector":
        of_chunk["text"] = _scaled(keywords.chunks.search("text", query.terms, depth, files))
        of_chunk["names"] = _scaled(keywords.chunks.search("names", query.terms, depth, files))
        of_chunk["defines"] = {row.chunk: 1.0 for row in catalog.definitions_named(query.names)}
        of_file["path"] = _scaled(keywords.files.search("path", query.terms, depth, files))
        of_file["file_text"] = _scaled(keywords.files.search("text", query.terms, depth, files))
    chunks = catalog.chunks({chunk for scores in of_chunk.values() for chunk in scores})
    chunks += catalog.chunks_in(list(of_file.get("path", ()))[:5])
    similarity: dict[str, float] = {}
    if mode != "keyword":
        among = None if files is None else [chunk.card_id for chunk in catalog.chunks_in(files)]
        wait = mode == "vector" or index.vectors.existed
        similarity = index.vectors.search(query.sentence, depth, among, [c.card_id for c in chunks], wait)
        chunks += catalog.chunks_with_cards(similarity)
    low, high = min(similarity.values(), default=0), max(similarity.values(), default=0)
    asked = roles_asked_for(query.words)
    candidates = []
    for chunk in sorted(set(chunks)):
        if files is not None and chunk.file not in files:
            continue
        path = catalog.paths[chunk.file]
        signals = {name: scores.get(chunk.id, 0.0) for name, scores in of_chunk.items()}
        signals |= {name: scores.get(chunk.file, 0.0) for name, scores in of_file.items()}
        if chunk.card_id in similarity:
            signals["vector"] = (similarity[chunk.card_id] - low) / (high - low) if high > low else 1.0
        signals["role"] = float(role_of(path) in {"source", *asked})
        candidates.append(Candidate(chunk, path, signals))
    return candidates


def _scaled(scores: dict[int, float]) -> dict[int, float]:
    best = max(scores.values(), default=1.0)
    return {key: score / best for key, score in scores.items()}

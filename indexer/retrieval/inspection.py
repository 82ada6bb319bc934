"""A query's signals without their weights, from which the weights are fitted."""

from typing import Any

from indexer.api import GetSignals, SignalRow, Signals
from indexer.index import Index
from indexer.retrieval.evidence import Evidence
from indexer.retrieval.query import Query
from indexer.retrieval.ranking import Ranked, rank_chunks, rank_files
from indexer.retrieval.weights import CHUNK_WEIGHTS, FILE_WEIGHTS, Weights


def raw_signals(index: Index, request: GetSignals) -> Signals:
    """Of the candidate files, each with the lines that a search would show, and of the chunks of `paths`."""
    evidence = Evidence(index, Query.parse(index.job.masker.mask(request.query)))
    kind, catalog = evidence.query.kind, index.catalog

    def row(ranked: Ranked[Any], shown: Ranked[Any], weights: Weights) -> SignalRow:
        signals = {name: round(share / weights[name], 4) for name, share in ranked.shares.items()}
        chunk = shown.item
        return {
            "path": catalog.paths[chunk.file],
            "start_line": chunk.start,
            "end_line": chunk.end,
            "signals": signals,
        }

    files, asked = (
        rank_files(evidence),
        [catalog.files[path].id for path in request.paths if path in catalog.files],
    )
    chunks = rank_chunks(evidence, [*(file.item for file in files), *asked])
    return {
        "kind": kind,
        "files": [row(file, best, FILE_WEIGHTS[kind]) for file in files for best in chunks[file.item][:1]],
        "chunks": [row(chunk, chunk, CHUNK_WEIGHTS[kind]) for file in asked for chunk in chunks[file]],
    }

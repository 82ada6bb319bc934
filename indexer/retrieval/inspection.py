"""A query's signals without their weights, from which the weights are fitted."""

from indexer.api import GetSignals, SignalRow, Signals
from indexer.index import Index
from indexer.retrieval.evidence import Evidence
from indexer.retrieval.query import Query
from indexer.retrieval.ranking import rank_chunks, rank_files
from indexer.retrieval.weights import CHUNK_WEIGHTS, FILE_WEIGHTS, Weights
from indexer.store.catalog import ChunkRow


def raw_signals(index: Index, request: GetSignals) -> Signals:
    """The signals of the candidate files, each with its best chunk's lines, and of the chunks of `paths`."""
    evidence = Evidence(index, Query.parse(index.job.masker.mask(request.query)))
    kind = evidence.query.kind
    files = rank_files(evidence)
    asked = [index.catalog.files[path].id for path in request.paths if path in index.catalog.files]
    chunks = rank_chunks(evidence, [*(file.item for file in files), *asked])

    def row(chunk: ChunkRow, shares: dict[str, float], weights: Weights) -> SignalRow:
        signals = {name: round(share / weights[name], 4) for name, share in shares.items()}
        return SignalRow(
            path=evidence.path(chunk.file), start_line=chunk.start, end_line=chunk.end, signals=signals
        )

    return Signals(
        kind=kind,
        files=[
            row(best.item, file.shares, FILE_WEIGHTS[kind])
            for file in files
            for best in chunks[file.item][:1]
        ],
        chunks=[
            row(chunk.item, chunk.shares, CHUNK_WEIGHTS[kind]) for file in asked for chunk in chunks[file]
        ],
    )

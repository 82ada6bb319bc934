"""Export a query's unweighted signals: the training data for the ranking weights."""

from indexer.protocol import GetSignals, SignalReport, SignalRow
from indexer.search.ranking import rank_chunks_for_context, rank_chunks_for_search, rank_files, softmax
from indexer.search.related_tests import predict_edit, rank_tests
from indexer.search.retriever import Retriever, parse_masked_query
from indexer.search.weights import CHUNK_WEIGHTS, FILE_WEIGHTS, TEST_WEIGHTS, Weights
from indexer.storage.catalog import ChunkRow
from indexer.storage.snapshot import IndexSnapshot

_MAX_CHUNKS = 400


def raw_signals(index: IndexSnapshot, request: GetSignals) -> SignalReport:
    retriever = Retriever(index, parse_masked_query(index, request.query))
    kind = retriever.query.kind
    files = rank_files(retriever)
    chunks = rank_chunks_for_context(retriever)[:_MAX_CHUNKS]
    chunk_weights = CHUNK_WEIGHTS["report" if kind == "report" else "question"]
    # Reports are labelled by whole files, so their candidates need no best chunk.
    hits = {} if kind == "report" else rank_chunks_for_search(retriever, [file.item for file in files])
    tests = rank_tests(retriever, predict_edit(softmax(chunks))) if kind == "report" else []

    def row(
        file: int, chunk: ChunkRow | None, contributions: dict[str, float], weights: Weights
    ) -> SignalRow:
        return SignalRow(
            path=retriever.path(file),
            start_line=chunk.start if chunk else 1,
            end_line=chunk.end if chunk else 1,
            signals={name: round(value / weights[name], 4) for name, value in contributions.items()},
        )

    best = {file: ranked[0].item for file, ranked in hits.items() if ranked}
    return SignalReport(
        kind=kind,
        files=[row(file.item, best.get(file.item), file.contributions, FILE_WEIGHTS[kind]) for file in files],
        chunks=[row(chunk.item.file, chunk.item, chunk.contributions, chunk_weights) for chunk in chunks],
        covering=[row(test.item, None, test.contributions, TEST_WEIGHTS) for test in tests],
    )

"""Export a query's unweighted signals: the training data for the ranking weights."""

from indexer.protocol import GetSignals, SignalReport, SignalRow
from indexer.search.ranking import MAX_CONTEXT_FILES, rank_chunks, rank_files, softmax
from indexer.search.related_tests import predict_edit, rank_tests
from indexer.search.retriever import Retriever, parse_masked_query
from indexer.search.weights import CHUNK_WEIGHTS, FILE_WEIGHTS, TEST_WEIGHTS, Weights
from indexer.storage.catalog import ChunkRow
from indexer.storage.snapshot import IndexSnapshot


def raw_signals(index: IndexSnapshot, request: GetSignals) -> SignalReport:
    """Return the signals of the candidate files, of the tests, and of the chunks in `request.paths`."""
    retriever = Retriever(index, parse_masked_query(index, request.query))
    kind = retriever.query.kind
    files = rank_files(retriever)
    top = files[:MAX_CONTEXT_FILES]
    requested = [retriever.file_id(path) for path in request.paths if path in index.catalog.files]
    # Reports are labelled by whole files, so most of their candidates need no best chunk.
    chunks = rank_chunks(
        retriever, [*(file.item for file in (top if kind == "report" else files)), *requested]
    )
    tests = rank_tests(retriever, predict_edit(softmax(top), chunks)) if kind == "report" else []

    def row(
        file: int, chunk: ChunkRow | None, contributions: dict[str, float], weights: Weights
    ) -> SignalRow:
        return SignalRow(
            path=retriever.path(file),
            start_line=chunk.start if chunk else 1,
            end_line=chunk.end if chunk else 1,
            signals={name: round(value / weights[name], 4) for name, value in contributions.items()},
        )

    best = {file: ranked[0].item for file, ranked in chunks.items() if ranked}
    return SignalReport(
        kind=kind,
        files=[row(file.item, best.get(file.item), file.contributions, FILE_WEIGHTS[kind]) for file in files],
        chunks=[
            row(file, chunk.item, chunk.contributions, CHUNK_WEIGHTS[kind])
            for file in requested
            for chunk in chunks[file]
        ],
        covering=[row(test.item, None, test.contributions, TEST_WEIGHTS) for test in tests],
    )

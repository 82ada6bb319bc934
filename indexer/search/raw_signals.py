"""A query's signals without their weights, from which the weights are fitted."""

from indexer.api import GetSignals, SignalRow, Signals
from indexer.index import Index
from indexer.search.query import Query
from indexer.search.ranking import LIKELY_FILES, chances, rank_chunks, rank_files
from indexer.search.related_tests import Change, rank_tests
from indexer.search.retriever import Evidence
from indexer.search.weights import CHUNK_WEIGHTS, FILE_WEIGHTS, TEST_WEIGHTS, Weights
from indexer.store.catalog import ChunkRow


def raw_signals(index: Index, request: GetSignals) -> Signals:
    """The signals of the candidate files, each with its best chunk's lines, of tests, and of `paths`' chunks."""
    evidence = Evidence(index, Query.parse(index.job.masker.mask(request.query)))
    kind = evidence.query.kind
    files = rank_files(evidence)
    asked = [index.catalog.files[path].id for path in request.paths if path in index.catalog.files]
    placed = files[:LIKELY_FILES] if kind == "report" else files  # A report's targets are whole files.
    chunks = rank_chunks(evidence, [*(file.item for file in placed), *asked])

    likely = files[:LIKELY_FILES]
    change = Change.of(dict(zip((file.item for file in likely), chances(likely), strict=True)), chunks)
    tests = rank_tests(evidence, change) if kind == "report" else []

    def row(file: int, lines: ChunkRow | None, shares: dict[str, float], weights: Weights) -> SignalRow:
        return SignalRow(
            path=evidence.path(file),
            start_line=lines.start if lines else 1,
            end_line=lines.end if lines else 1,
            signals={name: round(share / weights[name], 4) for name, share in shares.items()},
        )

    best = {file: ranked[0].item for file, ranked in chunks.items() if ranked}
    return Signals(
        kind=kind,
        files=[row(file.item, best.get(file.item), file.shares, FILE_WEIGHTS[kind]) for file in files],
        chunks=[
            row(file, chunk.item, chunk.shares, CHUNK_WEIGHTS[kind])
            for file in asked
            for chunk in chunks[file]
        ],
        covering=[row(test.item, None, test.shares, TEST_WEIGHTS) for test in tests],
    )

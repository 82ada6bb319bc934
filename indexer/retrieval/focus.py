"""The line of a hit that a reader should see first, and the definition that it belongs to."""

from collections.abc import Sequence
from typing import NamedTuple

from indexer.retrieval.evidence import Evidence
from indexer.store.catalog import ChunkRow
from indexer.store.records import Definition
from indexer.store.terms import terms


class Focus(NamedTuple):
    line: int
    symbol: str


def focus_of(evidence: Evidence, chunk: ChunkRow, known_line: int = 0) -> Focus:
    """A line that is known to be meant, else the definition that the query names, else the line most like it."""
    page = evidence.page(chunk.file, chunk.cell)
    line = known_line or _mentioned_line(evidence, chunk)
    if not line:
        named = _named_definition(evidence, chunk, page.definitions)
        if named:
            return Focus(named.start, named.qualified)
        line = _best_line(evidence, chunk)
    if not line:
        return Focus(chunk.start, chunk.symbol)
    around = [definition.qualified for definition in page.around(line)]
    keeps_title = not around or chunk.symbol in around
    return Focus(line, chunk.symbol if keeps_title else around[-1])


def _mentioned_line(evidence: Evidence, chunk: ChunkRow) -> int:
    lines = (place.line for place in evidence.places if place.file == chunk.file)
    return next((line for line in lines if chunk.start <= line <= chunk.end), 0)


def _named_definition(
    evidence: Evidence, chunk: ChunkRow, definitions: Sequence[Definition]
) -> Definition | None:
    """Of `Cart.total` that is `total`: a later name in the query is the more exact."""
    query = evidence.query
    names = query.names if query.kind == "symbol" else query.identifiers
    folded = {name.casefold() for name in names}
    named = [
        item
        for item in definitions
        if chunk.start <= item.start <= chunk.end and item.name.casefold() in folded
    ]
    return max(named, key=lambda item: query.text.rfind(item.name), default=None)


def _best_line(evidence: Evidence, chunk: ChunkRow) -> int:
    """The first of the lines that have the most of the query's terms, or 0 if none has any."""
    weights = evidence.query.terms
    scores = {
        number: sum(weights[term] for term in sorted(weights.keys() & terms(line).split()))
        for number, line in enumerate(evidence.text(chunk).split("\n"), chunk.start)
    }
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else 0

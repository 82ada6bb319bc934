"""The signals that rank the chunks within one file."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from math import log1p
from operator import attrgetter
from typing import NamedTuple

from indexer.search.retriever import Evidence, scaled
from indexer.store.catalog import ChunkRow

Scores = Mapping[ChunkRow, float]


class FileChunks(NamedTuple):
    id: int
    chunks: list[ChunkRow]  # In order.
    text: Scores  # BM25, against the best chunk of this file.
    names: Scores


Signal = Callable[[Evidence, FileChunks], Scores]


def read_files(evidence: Evidence, files: Sequence[int]) -> list[FileChunks]:
    """Each file's chunks and their keyword scores. A long query is slow to build, so the files share it."""
    in_order = attrgetter("file", "cell", "start")
    chunks = sorted(evidence.index.catalog.chunks_in(files), key=in_order)
    keywords = evidence.index.keywords.chunks
    text_hits = keywords.search("text", evidence.query.terms, len(chunks) + 1, files)
    name_hits = keywords.search("names", evidence.query.title.terms, len(chunks) + 1, files)
    found = []
    for file, group in groupby(chunks, key=attrgetter("file")):
        own = list(group)
        found.append(FileChunks(file, own, _among(own, text_hits), _among(own, name_hits)))
    return found


def _among(chunks: list[ChunkRow], hits: Mapping[int, float]) -> Scores:
    return scaled({chunk: hits.get(chunk.id, 0) for chunk in chunks})


def text(evidence: Evidence, file: FileChunks) -> Scores:
    return file.text


def names(evidence: Evidence, file: FileChunks) -> Scores:
    return file.names


def vector(evidence: Evidence, file: FileChunks) -> Scores:
    """A chunk that may still wait for its vector is as near as its words are."""
    hits = {chunk.id: near for chunk, near in evidence.vector_hits.items() if chunk.file == file.id}
    stand_ins = file.text if evidence.index.vectors.pending else {}
    best = max(hits.values(), default=0)
    return {chunk: hits.get(chunk.id, best * stand_ins.get(chunk, 0)) for chunk in file.chunks}


def defines(evidence: Evidence, file: FileChunks) -> Scores:
    """The chunk opens the definition of a name in the query. A larger definition counts for more."""
    best: dict[int, float] = defaultdict(float)
    rows = {row: weight for row, weight in evidence.definitions.items() if row.file == file.id}
    owners: set[str] = set()
    if evidence.query.kind == "symbol" and len(evidence.query.names) > 1:
        # `Cart.total` does not mean `Cart`.
        owners = {row.definition.qualified.rpartition(".")[0] for row in rows}
    for row, weight in rows.items():
        definition = row.definition
        if definition.qualified not in owners:
            best[row.chunk] = max(best[row.chunk], weight * log1p(1 + definition.end - definition.start))
    return scaled({chunk: best[chunk.id] for chunk in file.chunks})


def line(evidence: Evidence, file: FileChunks) -> Scores:
    """The chunk holds a line whose number the query gives."""
    lines = [place.line for place in evidence.places if place.file == file.id]
    return {chunk: 1.0 for chunk in file.chunks if any(chunk.start <= line <= chunk.end for line in lines)}


SIGNALS: dict[str, Signal] = {signal.__name__: signal for signal in (text, names, vector, defines, line)}

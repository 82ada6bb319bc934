"""What the stores say about one query. Each is asked once, and only if a signal needs it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from indexer.index import Index
from indexer.retrieval.query import Query
from indexer.store.catalog import ChunkRow, DefinitionRow

Key = TypeVar("Key")
DEPTH = 300  # Hits from each store, whatever the size of the index.
_REPORT_VECTORS = 1000  # Tests and docs crowd the nearest hits of a report.


@dataclass
class Evidence:
    index: Index
    query: Query
    files: set[int] | None = None  # The scope. None is every file.
    mode: str = "hybrid"
    depth: int = DEPTH
    _sections: dict[tuple[int, int], tuple[str, list[str]]] = field(default_factory=dict)

    @cached_property
    def text_hits(self) -> dict[ChunkRow, float]:
        scores = scaled(self.index.keywords.chunks.search("text", self.query.terms, self.depth, self.files))
        return {chunk: scores[chunk.id] for chunk in self.index.catalog.chunks(scores)}

    def file_hits(self, field: str, terms: Mapping[str, float]) -> dict[int, float]:
        return scaled(self.index.keywords.files.search(field, terms, self.depth, self.files))

    @cached_property
    def vector_hits(self) -> dict[ChunkRow, float]:
        """From 1 for the nearest chunk to 0 for the last hit, and less while few chunks have vectors."""
        if self.mode == "keyword":
            return {}
        catalog, vectors = self.index.catalog, self.index.vectors
        among = None if self.files is None else [chunk.card_id for chunk in catalog.chunks_in(self.files)]
        # Asking after the keyword hits tells a chunk with a distant vector from a chunk with none yet.
        also = (
            [chunk.card_id for chunk in self.text_hits] if vectors.pending and self.mode == "hybrid" else []
        )
        wait = self.mode == "vector" or vectors.existed
        depth = max(self.depth, _REPORT_VECTORS) if self.query.kind == "report" else self.depth
        similarity = vectors.search(self.query.sentence, depth, among, also, wait)
        nearest = sorted(similarity.values(), reverse=True)[:depth] or [0.0]
        high, low = nearest[0], nearest[-1] - 1e-6
        trust = 1 - vectors.pending / max(vectors.total, 1)
        return {
            chunk: trust * max(similarity[chunk.card_id] - low, 0) / (high - low)
            for chunk in catalog.chunks_with_cards(similarity)
            if self.covers(chunk.file)
        }

    @cached_property
    def definitions(self) -> dict[DefinitionRow, float]:
        """Of the query's names. One counts for less in another letter case, or if many files define it."""
        rows = self.index.catalog.definitions_named(self.query.names, self.depth)
        rows = [row for row in rows if row.definition.kind != "heading" and self.covers(row.file)]
        spread = Counter(name for name, _ in {(row.definition.name.lower(), row.file) for row in rows})
        return {
            row: (1 if name in self.query.names else 0.7) / spread[name.lower()] ** 0.5
            for row in rows
            for name in [row.definition.name]
        }

    @cached_property
    def places(self) -> list[tuple[int, int, float]]:
        """The file, line and certainty of each path in the query, which may be another machine's."""
        by_name = defaultdict(list)
        for written, line in self.query.places:
            by_name[written.rpartition("/")[2]].append((f"/{written}", line))
        matches = defaultdict(list)
        for file, path in self.index.catalog.paths.items() if by_name else ():
            for written, line in by_name.get(path.rpartition("/")[2], ()):
                installed = path.removeprefix("src/")
                if self.covers(file) and (written.endswith(f"/{installed}") or f"/{path}".endswith(written)):
                    matches[written, line].append(file)
        return [(file, line, 1 / len(files)) for (_, line), files in matches.items() for file in files]

    def section(self, file: int, cell: int) -> tuple[str, list[str]]:
        if (file, cell) not in self._sections:
            self._sections[file, cell] = self.index.catalog.section(file, cell)
        return self._sections[file, cell]

    def text(self, chunk: ChunkRow) -> str:
        return "\n".join(self.section(chunk.file, chunk.cell)[1][chunk.start - 1 : chunk.end])

    def covers(self, file: int) -> bool:
        return self.files is None or file in self.files


def scaled(scores: Mapping[Key, float]) -> dict[Key, float]:
    best = max(scores.values(), default=0) or 1
    return {key: score / best for key, score in scores.items()}

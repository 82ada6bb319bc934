"""What the stores say about one query. Each is asked once, and only if a signal needs it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from os.path import basename
from typing import NamedTuple, TypeVar

from indexer.api import Mode
from indexer.common.compat import cached_property
from indexer.common.file_types import FileRole, detect_role
from indexer.graph.graph import Graph, current_graph
from indexer.index import Index
from indexer.search.document import Page
from indexer.search.intent import roles_asked_for, roles_mentioned
from indexer.search.query import Mention, Query
from indexer.store.catalog import ChunkRow, DefinitionRow, SectionRow
from indexer.store.history import Changes

Key = TypeVar("Key")
DEPTH = 300  # Hits from each store, whatever the size of the index.
_REPORT_VECTORS = 1000  # Tests and docs crowd the nearest hits of a report.
_OTHER_CASE = 0.7  # What a definition counts for when the query has its name in another letter case.
_TESTS_IN_REPORT = 0.5  # "Fix it and add a test" is about the source first.
_ASKED_FOR = {"symbol": 3.0, "question": 3.0, "report": 2.0}  # The same lead over source, once weighted.


class Place(NamedTuple):
    """A file that the query mentions."""

    file: int
    line: int  # 0 where none is given.
    certainty: float  # Less than 1 where the mention fits several files.


@dataclass
class Evidence:
    index: Index
    query: Query
    files: set[int] | None = None  # The scope. None is every file.
    mode: Mode = "hybrid"
    depth: int = DEPTH
    _sections: dict[int, dict[int, SectionRow]] = field(default_factory=dict)
    _pages: dict[tuple[int, int], Page] = field(default_factory=dict)

    @cached_property
    def text_hits(self) -> dict[ChunkRow, float]:
        scores = scaled(self.index.keywords.chunks.search("text", self.query.terms, self.depth, self.files))
        return {chunk: scores[chunk.id] for chunk in self.index.catalog.chunks(scores)}

    def file_hits(self, field: str, terms: Mapping[str, float]) -> dict[int, float]:
        return scaled(self.index.keywords.files.search(field, terms, self.depth, self.files))

    @cached_property
    def vector_hits(self) -> dict[ChunkRow, float]:
        """Nearness, from 1 for the first hit to 0 for the last, and less while few chunks have vectors."""
        similarity = self._nearest_cards
        nearest = sorted(similarity.values(), reverse=True)[: self._vector_depth] or [0.0]
        high = nearest[0]
        low = nearest[-1] - 1e-6
        trust = 1 - self.index.vectors.pending / max(self.index.vectors.total, 1)
        return {
            chunk: trust * max(similarity[chunk.card_id] - low, 0) / (high - low)
            for chunk in self.index.catalog.chunks_with_cards(similarity)
            if self.covers(chunk.file)
        }

    @property
    def best_similarity(self) -> float:
        """The cosine of the nearest chunk, or 0 without vectors."""
        return max(self._nearest_cards.values(), default=0.0)

    @cached_property
    def definitions(self) -> dict[DefinitionRow, float]:
        """The definitions of the query's names. Each counts for less if many files define its name."""
        rows = self.index.catalog.definitions_named(self.query.names, self.depth)
        rows = [row for row in rows if row.definition.kind != "heading" and self.covers(row.file)]
        spread = Counter(name for name, _ in {(row.definition.name.lower(), row.file) for row in rows})
        weights = {}
        for row in rows:
            name = row.definition.name
            likeness = 1 if name in self.query.names else _OTHER_CASE
            weights[row] = likeness / spread[name.lower()] ** 0.5
        return weights

    @cached_property
    def places(self) -> list[Place]:
        """The files that the paths in the query stand for. The paths may be another machine's."""
        if not self.query.mentions:
            return []
        by_name = defaultdict(list)
        for mention in self.query.mentions:
            by_name[basename(mention.path)].append(mention)
        meant: dict[Mention, list[int]] = defaultdict(list)
        for file, path in self.index.catalog.paths.items():
            _, _, name = path.rpartition("/")
            for mention in by_name.get(name, ()):
                if self.covers(file) and _may_mean(mention.path, path):
                    meant[mention].append(file)
        return [
            Place(file, mention.line, 1 / len(files)) for mention, files in meant.items() for file in files
        ]

    @cached_property
    def history_scores(self) -> dict[str, float]:
        return self.index.history.search(self.query.terms)

    @cached_property
    def changes(self) -> Changes:
        return self.index.history.changes()

    @cached_property
    def graph(self) -> Graph:
        return current_graph(self.index)

    def role_value(self, file: int) -> float:
        """How much the query wants a file of this role. A file that the title names is level with source."""
        value = self._role_values.get(detect_role(self.path(file)), 0.0)
        return max(value, 1.0) if file in self._named_files else value

    def sections(self, file: int) -> dict[int, SectionRow]:
        """A file's text, by cell."""
        if file not in self._sections:
            self._sections[file] = self.index.catalog.sections(file)
        return self._sections[file]

    def section(self, chunk: ChunkRow) -> SectionRow:
        return self.sections(chunk.file)[chunk.cell]

    def page(self, file: int, cell: int = 0) -> Page:
        if (file, cell) not in self._pages:
            section = self.sections(file)[cell]
            own = [row.definition for row in self.index.catalog.definitions_in([file]) if row.cell == cell]
            self._pages[file, cell] = Page(self.path(file), cell, section.language, section.lines, own)
        return self._pages[file, cell]

    def chunk_at(self, path: str, cell: int, line: int) -> ChunkRow | None:
        """None for a blank line between chunks."""
        chunks = self.index.catalog.chunks_in([self.index.catalog.files[path].id])
        return next((item for item in chunks if item.cell == cell and item.start <= line <= item.end), None)

    def text(self, chunk: ChunkRow) -> str:
        return "\n".join(self.section(chunk).lines[chunk.start - 1 : chunk.end])

    def path(self, file: int) -> str:
        return self.index.catalog.paths[file]

    def covers(self, file: int) -> bool:
        return self.files is None or file in self.files

    @property
    def _vector_depth(self) -> int:
        return max(self.depth, _REPORT_VECTORS) if self.query.kind == "report" else self.depth

    @cached_property
    def _nearest_cards(self) -> dict[str, float]:
        if self.mode == "keyword":
            return {}
        vectors = self.index.vectors
        among = None
        if self.files is not None:
            among = [chunk.card_id for chunk in self.index.catalog.chunks_in(self.files)]
        also = []
        if vectors.pending and self.mode == "hybrid":
            # Asking after the keyword hits tells a chunk with a distant vector from a chunk with none yet.
            also = [chunk.card_id for chunk in self.text_hits]
        exact = self.mode == "vector"
        wait = exact or self.index.waits_for_vectors
        return vectors.search(self.query.sentence, self._vector_depth, among, also, wait, exact)

    @cached_property
    def _role_values(self) -> dict[FileRole, float]:
        asked = roles_asked_for(self.query.title.text)
        lead = _ASKED_FOR[self.query.kind]
        if "ci" in asked and self.query.kind == "question":  # Neither source nor tests say what CI does.
            return {"ci": lead}
        values: dict[FileRole, float] = {"source": 1.0}
        if self.query.is_brief:
            values |= dict.fromkeys(roles_mentioned(self.query.text), 1.0)
            if self.query.kind == "report" and "test" in values:
                values["test"] = _TESTS_IN_REPORT
        return values | dict.fromkeys(asked, lead)

    @cached_property
    def _named_files(self) -> set[int]:
        title = self.query.title.text
        return {place.file for place in self.places if basename(self.path(place.file)) in title}


def scaled(scores: Mapping[Key, float]) -> dict[Key, float]:
    """The scores as shares of the best one."""
    best = max(scores.values(), default=0) or 1
    return {key: score / best for key, score in scores.items()}


def _may_mean(written: str, path: str) -> bool:
    """Whether one path ends with the other. An installed package has lost its `src/`."""
    installed = path.removeprefix("src/")
    return f"/{written}".endswith(f"/{installed}") or f"/{path}".endswith(f"/{written}")

"""First-stage retrieval: one query's matches in the keyword index, the vectors, the catalog and git history."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache, partial
from itertools import islice
from math import sqrt
from os.path import basename
from typing import NamedTuple, TypeVar

from indexer.common.compat import cached_property
from indexer.common.file_types import FileRole, detect_role
from indexer.common.words import split_words
from indexer.protocol import SearchMode
from indexer.search.document import Document, Snippet, document_loader
from indexer.search.intent import mentioned_roles, requested_roles
from indexer.search.query import PathMention, Query
from indexer.storage.catalog import ChunkRow, DefinitionRow
from indexer.storage.snapshot import IndexSnapshot
from indexer.storage.terms import stem

Key = TypeVar("Key")

DEFAULT_TOP_K = 300  # Hits from each store.
_REPORT_VECTOR_TOP_K = 1000  # A report's nearest neighbours are mostly tests and docs.
_RELATED_TERMS_PER_WORD = 4
_UNKNOWN_WORD_BOOST = 2  # A word that the code lacks can match only through its related terms.
_CASE_MISMATCH_WEIGHT = 0.7
_MENTIONED_TEST_PRIOR = 0.5  # "Fix it and add a test" is about the source first.
_MARKUP_PRIOR_IN_REPORT = 0.6  # Set, because the reports that the weights are fitted on are about libraries.
_REQUESTED_ROLE_PRIOR = {"symbol": 3.0, "question": 2.0, "report": 2.0}  # About equal once weighted.


class FileMention(NamedTuple):
    """An indexed file that a path in the query may refer to."""

    file: int
    line: int  # 0 if none is given.
    confidence: float  # Below 1 if the path matches several files.


class Retriever:
    """Runs each lookup for a query at most once, and only when a signal needs it. Files are given by id."""

    def __init__(
        self,
        index: IndexSnapshot,
        query: Query,
        scope: set[int] | None = None,
        mode: SearchMode = "hybrid",
        top_k: int = DEFAULT_TOP_K,
    ) -> None:
        self.index = index
        self.catalog = index.catalog
        self.file_index = index.keywords.files
        self.chunk_index = index.keywords.chunks
        self.vectors = index.vectors
        self.query = query
        self.scope = scope  # None is every file.
        self.mode = mode
        self.top_k = top_k
        self.documents = cache(index.cached(document_loader))  # By file, then by notebook cell.

    # Keywords

    @cached_property
    def keyword_hits(self) -> dict[ChunkRow, float]:
        """The top chunks by BM25, normalized."""
        scores = normalize(self.chunk_index.search("text", self.query.terms, self.top_k, self.scope))
        return {chunk: scores[chunk.id] for chunk in self.catalog.chunks(scores)}

    def search_files(self, field: str, terms: Mapping[str, float]) -> dict[int, float]:
        """Return the top files by BM25 on one field, normalized."""
        return normalize(self.file_index.search(field, terms, self.top_k, self.scope))

    @cached_property
    def coverage_hits(self) -> dict[ChunkRow, float]:
        """The top chunks by the fraction of the query's terms that they contain."""
        scores = self.chunk_index.coverage("text", self.query.terms, self.top_k, self.scope)
        return {chunk: scores[chunk.id] for chunk in self.catalog.chunks(scores)}

    @property
    def max_coverage(self) -> float:
        return max(self.coverage_hits.values(), default=0.0)

    # Vectors

    @cached_property
    def vector_hits(self) -> dict[ChunkRow, float]:
        """The nearest chunks, min-max normalized, times the fraction of the index that is embedded."""
        similarities = self._similarities
        top = sorted(similarities.values(), reverse=True)[: self._vector_top_k] or [0.0]
        high = top[0]
        low = top[-1] - 1e-6
        embedded_fraction = 1 - self.vectors.pending / max(self.vectors.total, 1)
        return {
            chunk: embedded_fraction * max(similarities[chunk.card_id] - low, 0) / (high - low)
            for chunk in self.catalog.chunks_with_cards(similarities)
            if self.in_scope(chunk.file)
        }

    @cached_property
    def related_terms(self) -> dict[str, float]:
        """Query expansion: the weights of the indexed terms that are closest in meaning to the query's."""
        if not self._similarities:  # This also waits for the model.
            return {}
        weights: dict[str, float] = defaultdict(float)
        words = split_words(" ".join(self.query.content_words))
        is_indexed = partial(self.chunk_index.frequency, "text")
        for word, similar in self.vectors.similar_words(words).items():
            boost = 1 if is_indexed(stem(word)) else _UNKNOWN_WORD_BOOST
            terms: dict[str, float] = {}
            for other, similarity in similar.items():
                terms.setdefault(stem(other), similarity)
            new = (term for term in terms if term not in self.query.terms and is_indexed(term))
            for term in islice(new, _RELATED_TERMS_PER_WORD):
                weights[term] = max(weights[term], boost * terms[term] ** 2)
        return weights

    @property
    def max_similarity(self) -> float:
        """The cosine similarity of the nearest chunk, or 0 without vectors."""
        return max(self._similarities.values(), default=0.0)

    @property
    def _vector_top_k(self) -> int:
        return max(self.top_k, _REPORT_VECTOR_TOP_K) if self.query.kind == "report" else self.top_k

    @cached_property
    def _similarities(self) -> dict[str, float]:
        """The cosine similarity of the nearest vectors, by id."""
        if self.mode == "keyword":
            return {}
        allowed_ids = None
        if self.scope is not None:
            allowed_ids = [chunk.card_id for chunk in self.catalog.chunks_in(self.scope)]
        extra_ids = []
        if self.vectors.pending and self.mode == "hybrid":
            # Scoring the keyword hits too distinguishes a distant vector from one that does not exist yet.
            extra_ids = [chunk.card_id for chunk in self.keyword_hits]
        exact = self.mode == "vector"
        wait = exact or self.index.wait_for_vectors
        text = self.query.embedding_text
        return self.vectors.search(text, self._vector_top_k, allowed_ids, extra_ids, wait, exact)

    # Names and paths in the query

    @cached_property
    def definitions(self) -> dict[DefinitionRow, float]:
        """The definitions of the query's names. Each weighs less the more files define its name."""
        rows = self.catalog.definitions_named(self.query.names, self.top_k)
        rows = [row for row in rows if row.definition.kind != "heading" and self.in_scope(row.file)]
        file_counts = Counter(name for name, _ in {(row.definition.name.lower(), row.file) for row in rows})
        weights = {}
        for row in rows:
            name = row.definition.name
            case_weight = 1 if name in self.query.names else _CASE_MISMATCH_WEIGHT
            weights[row] = case_weight / file_counts[name.lower()] ** 0.5
        return weights

    @cached_property
    def file_mentions(self) -> list[FileMention]:
        """The files that the query's paths refer to. Those paths may come from another machine."""
        if not self.query.paths:
            return []
        by_name = defaultdict(list)
        for mention in self.query.paths:
            by_name[basename(mention.path)].append(mention)
        matches: dict[PathMention, list[int]] = defaultdict(list)
        for file, path in self.catalog.paths.items():
            _, _, name = path.rpartition("/")
            for mention in by_name.get(name, ()):
                if self.in_scope(file) and _may_be_same_file(mention.path, path):
                    matches[mention].append(file)
        return [
            FileMention(file, mention.line, 1 / len(files))
            for mention, files in matches.items()
            for file in files
        ]

    def mentioned_line(self, chunk: ChunkRow) -> int:
        """Return the first line of a chunk that the query gives after a path, or 0."""
        lines = (mention.line for mention in self.file_mentions if mention.file == chunk.file)
        return next((line for line in lines if chunk.start <= line <= chunk.end), 0)

    # File roles

    def role_prior(self, file: int) -> float:
        """Return how much the query favours the file's role. Source gets 1, as does a file in its first line."""
        prior = self._role_priors.get(self.role(file), 0.0)
        return max(prior, 1.0) if file in self._files_in_title else prior

    @cached_property
    def _role_priors(self) -> dict[FileRole, float]:
        requested = requested_roles(self.query.title.text)
        requested_prior = _REQUESTED_ROLE_PRIOR[self.query.kind]
        if "ci" in requested and self.query.kind == "question":  # Neither source nor tests say what CI does.
            return {"ci": requested_prior}
        priors: dict[FileRole, float] = {"source": 1.0}
        if self.query.kind == "report":
            priors["markup"] = _MARKUP_PRIOR_IN_REPORT
        if self.query.is_short:
            priors |= dict.fromkeys(mentioned_roles(self.query.text), 1.0)
            if "test" in priors:
                priors["test"] = _MENTIONED_TEST_PRIOR
        return priors | dict.fromkeys(requested, requested_prior)

    @cached_property
    def _files_in_title(self) -> set[int]:
        title = self.query.title.text
        return {mention.file for mention in self.file_mentions if basename(self.path(mention.file)) in title}

    # Git history

    @cached_property
    def commit_scores(self) -> dict[str, float]:
        """The BM25 score of each path's commit messages."""
        return self.index.history.search(self.query.terms)

    def changed_with(self, top_files: Mapping[int, float]) -> dict[int, float]:
        """Score every indexed file by how often it changed in the same commit as some probable files."""
        cochanges = self.index.history.co_changes()
        totals: dict[int, float] = defaultdict(float)
        for top_file, probability in top_files.items():
            for path, frequency in cochanges.changed_with(self.path(top_file)).items():
                if path in self.catalog.files:
                    totals[self.file_id(path)] += probability * frequency
        return {file: sqrt(total) for file, total in totals.items()}

    # File contents

    def in_scope(self, file: int) -> bool:
        return self.scope is None or file in self.scope

    def path(self, file: int) -> str:
        return self.catalog.paths[file]

    def file_id(self, path: str) -> int:
        return self.catalog.files[path].id

    def file_size(self, file: int) -> int:
        return self.catalog.files[self.path(file)].size

    def role(self, file: int) -> FileRole:
        return detect_role(self.path(file))

    def document_at(self, path: str, cell: int) -> Document:
        return self.documents(self.file_id(path))[cell]

    def snippet(self, chunk: ChunkRow, score: float = 0.0, reason: str = "") -> Snippet:
        document = self.documents(chunk.file)[chunk.cell]
        return Snippet(document, chunk.start, chunk.end, chunk.symbol, score, reason)

    def chunk_at(self, path: str, cell: int, line: int) -> ChunkRow | None:
        """Return the chunk that contains a line, or None if it is out of scope or between chunks."""
        chunks = self.catalog.chunks_in(filter(self.in_scope, [self.file_id(path)]))
        return next(
            (chunk for chunk in chunks if chunk.cell == cell and chunk.start <= line <= chunk.end), None
        )


def parse_masked_query(index: IndexSnapshot, text: str) -> Query:
    """Parse a query with its secrets masked, as they are in the index."""
    return Query.parse(index.parse_options.masker.mask(text))


def normalize(scores: Mapping[Key, float]) -> dict[Key, float]:
    """Divide the scores by their maximum."""
    best = max(scores.values(), default=0) or 1
    return {key: score / best for key, score in scores.items()}


def _may_be_same_file(mentioned: str, indexed: str) -> bool:
    """Return whether one path ends with the other. An installed package has no `src/` prefix."""
    installed = indexed.removeprefix("src/")
    return f"/{mentioned}".endswith(f"/{installed}") or f"/{indexed}".endswith(f"/{mentioned}")

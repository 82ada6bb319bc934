"""The signals that rank chunks, across the top files. Each is a method with the name that `weights` has for it.

For a context, chunks are first split between their definitions, so that it includes only the functions that
it needs. A split chunk keeps the id of the indexed chunk that it came from.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from math import log1p, sqrt
from operator import attrgetter

from indexer.common.compat import cached_property
from indexer.common.words import tokenize
from indexer.parsing.cards import IMPORT_LINE
from indexer.search.document import Document, Snippet
from indexer.search.file_signals import FileScores, RerankSignals, max_by_file
from indexer.search.retriever import Retriever, normalize
from indexer.storage.catalog import ChunkRow
from indexer.storage.records import Definition
from indexer.storage.terms import bm25_tf, terms

ChunkScores = Mapping[ChunkRow, float]

_MIN_SPLIT_CHARS = 120  # A smaller part stays with its neighbour, unless it has imports.
_AVERAGE_SPLIT_TERMS = 150  # BM25's average document length.
_TOP_LEVEL_IMPORT = re.compile(r"^(import|from \S+ import|use|#include|require)\b", re.M)
_BRANCH = re.compile(r"\n[ \t]*(?:if|elif|else|for|while|return|try|raise|throw|switch|case|match)\b")


class Candidates:
    """The chunks of some scored files, in source order, with what several signals need to know of them."""

    def __init__(self, retriever: Retriever, files: FileScores, split: bool) -> None:
        self.retriever = retriever
        self.query = retriever.query
        self.files = files
        self.is_split = split
        self.chunks = [chunk for file in files for chunk in chunks_of(retriever, file, split)]

    @cached_property
    def texts(self) -> dict[ChunkRow, str]:
        return {chunk: self.retriever.snippet(chunk).text for chunk in self.chunks}

    @cached_property
    def definitions(self) -> dict[ChunkRow, list[Definition]]:
        """The functions that overlap each chunk, or else the definitions that start in it."""
        return {
            chunk: snippet.functions or [item for item in snippet.definitions if item.start >= chunk.start]
            for chunk, snippet in zip(self.chunks, map(self.retriever.snippet, self.chunks), strict=True)
        }

    @cached_property
    def defined_names(self) -> dict[ChunkRow, set[str]]:
        return {chunk: {item.name for item in defined} for chunk, defined in self.definitions.items()}

    @cached_property
    def term_weights(self) -> dict[str, float]:
        """The weight of each query term that is in the index, times its IDF. They add up to 1."""
        index = self.retriever.chunk_index
        known = {term: weight for term, weight in self.query.terms.items() if index.frequency("text", term)}
        weights = {term: weight * index.idf("text", term) for term, weight in known.items()}
        total = sum(weights.values())
        return {term: weight / total for term, weight in weights.items()}

    @cached_property
    def bm25(self) -> ChunkScores:
        """Normalized. The keyword index has only whole chunks, so split chunks are scored here."""
        if not self.is_split:
            return self.search("text", self.query.terms)
        return normalize({chunk: _bm25(self.term_weights, text) for chunk, text in self.texts.items()})

    def search(self, field: str, weights: Mapping[str, float]) -> ChunkScores:
        hits = self.retriever.chunk_index.search(field, weights, len(self.chunks) + 1, self.files)
        return normalize({chunk: hits.get(chunk.id, 0) for chunk in self.chunks})

    def weight_of(self, *texts: str) -> float:
        """Return the share of the query's terms that occur in any of the texts."""
        matching = {term for text in texts for term in self.term_weights.keys() & _term_counts(text).keys()}
        return sum(self.term_weights[term] for term in sorted(matching))

    def from_files(self, scores: FileScores) -> ChunkScores:
        return {chunk: scores.get(chunk.file, 0) for chunk in self.chunks}

    def from_hits(self, hits: ChunkScores) -> ChunkScores:
        """Give each split chunk the score of the chunk that it came from."""
        by_id = {chunk.id: score for chunk, score in hits.items()}
        return {chunk: by_id[chunk.id] for chunk in self.chunks if chunk.id in by_id}


class ChunkSignals(Candidates):
    def file(self) -> ChunkScores:
        return self.from_files({file: score / 5 for file, score in self.files.items()})

    def role(self) -> ChunkScores:
        return self.from_files(RerankSignals(self.retriever, self.files).role())

    def supporting(self) -> ChunkScores:
        return self.from_files(RerankSignals(self.retriever, self.files).supporting())

    def siblings(self) -> ChunkScores:
        """Count the chunks that share the file's score, as a penalty."""
        counts = Counter(chunk.file for chunk in self.chunks)
        return self.from_files({file: log1p(count) / 3 for file, count in counts.items()})

    def text(self) -> ChunkScores:
        return _relative_to_file(self.bm25)

    def whole_chunk(self) -> ChunkScores:
        return self.from_hits(self.retriever.keyword_hits)

    def same_symbol(self) -> ChunkScores:
        """Give every chunk of a long definition the BM25 score of its best chunk."""
        scores = self.bm25
        best = {(chunk.file, chunk.symbol): scores[chunk] for chunk in sorted(scores, key=scores.__getitem__)}
        return {chunk: best[chunk.file, chunk.symbol] if chunk.symbol else scores[chunk] for chunk in scores}

    def coverage(self) -> ChunkScores:
        """Score the share of the query that is in a chunk or in its path."""
        path = self.retriever.path
        return {chunk: self.weight_of(text, path(chunk.file)) for chunk, text in self.texts.items()}

    def names(self) -> ChunkScores:
        """Score the query's terms in the names that a chunk defines. Fewer other words score more."""
        joined = ((chunk, " ".join(sorted(names))) for chunk, names in self.defined_names.items() if names)
        scores = {chunk: self.weight_of(text) / sqrt(len(_term_counts(text)) or 1) for chunk, text in joined}
        return normalize(scores)

    def indexed_names(self) -> ChunkScores:
        return _relative_to_file(self.search("names", self.query.terms))

    def related(self) -> ChunkScores:
        return self.search("text", self.retriever.related_terms)

    def vector(self) -> ChunkScores:
        """Score similarity. While embedding is unfinished, estimate a missing one from the keyword score."""
        scores = self.from_hits(self.retriever.vector_hits)
        if not self.retriever.vectors.pending:
            return scores
        best = max(scores.values(), default=0)
        return {chunk: scores.get(chunk, best * bm25) for chunk, bm25 in self.bm25.items()}

    def defines(self) -> ChunkScores:
        """Score the chunks where a definition of a name in the query starts. A larger one scores more."""
        rows = self.retriever.definitions
        owners: set[tuple[int, str]] = set()
        if self.query.kind == "symbol" and len(self.query.names) > 1:  # `Cart.total` does not ask for `Cart`.
            owners = {(row.file, row.definition.qualified.rpartition(".")[0]) for row in rows}
        best: dict[int, float] = defaultdict(float)
        for (chunk_id, file, _, definition), weight in rows.items():
            if (file, definition.qualified) not in owners:
                best[chunk_id] = max(best[chunk_id], weight * log1p(1 + definition.end - definition.start))
        return _relative_to_file({chunk: best[chunk.id] for chunk in self.chunks})

    def named(self) -> ChunkScores:
        """Score every chunk of a definition that the query names."""
        named = {(row.file, row.definition): weight for row, weight in self.retriever.definitions.items()}
        return {
            chunk: max((named.get((chunk.file, item), 0) for item in defined), default=0)
            for chunk, defined in self.definitions.items()
        }

    def owner(self) -> ChunkScores:
        """Mark the members of a type that the query names."""
        rows = (row for row in self.retriever.definitions if row.definition.kind != "function")
        types = {(row.file, row.definition.name) for row in rows}
        return {
            chunk: any((chunk.file, name) in types for name in chunk.symbol.split("."))
            for chunk in self.chunks
        }

    def line(self) -> ChunkScores:
        return {chunk: 1.0 for chunk in self.chunks if self.retriever.mentioned_line(chunk)}

    def quoted(self) -> ChunkScores:
        """Mark the chunks that contain a message that the query quotes, or a line that its traceback shows."""
        return {
            chunk: any(quote in text for quote in self.query.quotes)
            or not self.query.long_lines.isdisjoint(map(str.strip, text.split("\n")))
            for chunk, text in self.texts.items()
        }

    def logic(self) -> ChunkScores:
        """Favour control flow, where answers and bugs are more common than in comments or tables."""
        return {chunk: log1p(len(_BRANCH.findall(text))) / 3 for chunk, text in self.texts.items()}

    def code(self) -> ChunkScores:
        return {chunk: log1p(self.retriever.snippet(chunk).code_length / 30) / 4 for chunk in self.chunks}

    def size(self) -> ChunkScores:
        return {chunk: log1p(len(text) / 30) / 4 for chunk, text in self.texts.items()}

    def imports(self) -> ChunkScores:
        """Mark a file's imports. A fix often adds one, but they answer no question."""
        return {chunk: 1.0 for chunk, text in self.texts.items() if _TOP_LEVEL_IMPORT.search(text)}


@dataclass
class ChunkLinkSignals:
    """These score chunks by the names that they share with the top chunks, given with their probabilities."""

    candidates: Candidates
    top: ChunkScores

    def callee(self) -> ChunkScores:
        """Score what the best matches call. A request describes an effect, whose cause is often deeper."""
        defined = self.candidates.defined_names
        called = {
            caller: set(tokenize(self.candidates.texts[caller])) - defined[caller] for caller in self.top
        }
        return self._score(lambda caller, chunk: called[caller] & defined[chunk])

    def caller(self) -> ChunkScores:
        defined = self.candidates.defined_names

        def shared_names(callee: ChunkRow, chunk: ChunkRow) -> set[str]:
            text = self.candidates.texts[chunk]
            names = {name for name in defined[callee] - defined[chunk] if name in text}
            return names and names.intersection(tokenize(text))

        return self._score(shared_names)

    def _score(self, shared_names: Callable[[ChunkRow, ChunkRow], set[str]]) -> ChunkScores:
        """A link counts for less the more chunks define its name."""
        counts = Counter(name for names in self.candidates.defined_names.values() for name in names)
        totals: dict[ChunkRow, float] = defaultdict(float)
        for top_chunk, probability in self.top.items():
            for chunk in self.candidates.chunks:
                if names := shared_names(top_chunk, chunk):
                    totals[chunk] += probability / min(counts[name] for name in names)
        return {chunk: sqrt(total) for chunk, total in totals.items()}


@lru_cache(maxsize=4000)
def _term_counts(text: str) -> Counter[str]:
    return Counter(terms(text).split())


def _bm25(weights: Mapping[str, float], text: str) -> float:
    counts = _term_counts(text)
    length = counts.total() / _AVERAGE_SPLIT_TERMS
    return sum(
        weights[term] * bm25_tf(counts[term], length) for term in sorted(weights.keys() & counts.keys())
    )


def _relative_to_file(scores: ChunkScores) -> ChunkScores:
    best = max_by_file(scores)
    return {chunk: score / best[chunk.file] for chunk, score in scores.items() if score}


def chunks_of(retriever: Retriever, file: int, split: bool) -> list[ChunkRow]:
    chunks = sorted(retriever.catalog.chunks_in([file]), key=attrgetter("cell", "start"))
    if not split:
        return chunks
    documents = retriever.documents(file)
    starts = {cell: _definition_starts(document) for cell, document in documents.items()}
    return [part for chunk in chunks for part in _split(documents[chunk.cell], chunk, starts[chunk.cell])]


def _definition_starts(document: Document) -> list[int]:
    """Return the first line of each function or type that is not nested in a function."""
    starts = set()
    function_end = 0
    for definition in document.definitions:
        if definition.start > function_end and definition.kind in ("function", "type", "extension"):
            starts.add(document.snippet_of(definition).start)
        if definition.kind == "function":
            function_end = max(function_end, definition.end)
    return sorted(starts)


def _split(document: Document, chunk: ChunkRow, split_lines: list[int]) -> Iterator[ChunkRow]:
    start = chunk.start
    for line in split_lines[bisect_right(split_lines, chunk.start) : bisect_right(split_lines, chunk.end)]:
        above = document.text(start, line - 1).strip()
        below = document.text(line, chunk.end)
        if min(len(above), len(below)) >= _MIN_SPLIT_CHARS or IMPORT_LINE.search(above):
            yield _subchunk(document, chunk, start, line - 1)
            start = line
    yield chunk if start == chunk.start else _subchunk(document, chunk, start, chunk.end)


def _subchunk(document: Document, chunk: ChunkRow, start: int, end: int) -> ChunkRow:
    """Name a part after its longest function, or else after its last definition."""
    while not document.lines[end - 1].strip():
        end -= 1
    part = Snippet(document, start, end)
    main = max(part.functions or part.definitions[-1:], key=lambda item: item.end - item.start, default=None)
    return chunk._replace(start=start, end=end, symbol=main.qualified if main else "")

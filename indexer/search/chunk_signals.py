"""The signals that rank chunks, across the top files. The tables at the end give their names.

For a context, chunks are first split between their definitions, so that it includes only the functions that
it needs. A split chunk keeps the id of the indexed chunk that it came from.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from math import log1p, sqrt
from operator import attrgetter

from indexer.common.compat import cached_property
from indexer.common.words import tokenize
from indexer.parsing.cards import IMPORT_LINE
from indexer.search.document import Document, Excerpt
from indexer.search.file_signals import FileScores, is_supporting_file, max_by_file, role_prior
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
        self._split = split
        self.chunks = [chunk for file in files for chunk in _chunks_of(retriever, file, split)]

    @cached_property
    def texts(self) -> dict[ChunkRow, str]:
        return {chunk: self.retriever.text(chunk) for chunk in self.chunks}

    @cached_property
    def definitions(self) -> dict[ChunkRow, list[Definition]]:
        return {chunk: _definitions_in(self.retriever, chunk) for chunk in self.chunks}

    @cached_property
    def names(self) -> dict[ChunkRow, set[str]]:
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
        if not self._split:
            return self.search("text")
        return normalize({chunk: _bm25(self.term_weights, text) for chunk, text in self.texts.items()})

    def search(self, field: str) -> ChunkScores:
        hits = self.retriever.chunk_index.search(field, self.query.terms, len(self.chunks) + 1, self.files)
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


def _definitions_in(retriever: Retriever, chunk: ChunkRow) -> list[Definition]:
    """Return the functions that overlap a chunk, or else the definitions that start in it."""
    overlapping = retriever.document(chunk.file, chunk.cell).overlapping(Excerpt(chunk.start, chunk.end))
    functions = [item for item in overlapping if item.kind == "function"]
    return functions or [item for item in overlapping if item.start >= chunk.start]


# Splitting


def _chunks_of(retriever: Retriever, file: int, split: bool) -> list[ChunkRow]:
    chunks = sorted(retriever.catalog.chunks_in([file]), key=attrgetter("cell", "start"))
    if not split:
        return chunks
    cells = {chunk.cell for chunk in chunks}
    split_lines = {cell: _definition_starts(retriever.document(file, cell)) for cell in cells}
    return [
        part
        for chunk in chunks
        for part in _split(retriever.document(file, chunk.cell), chunk, split_lines[chunk.cell])
    ]


def _definition_starts(document: Document) -> list[int]:
    """Return the first line of each function or type that is not nested in a function."""
    starts = set()
    function_end = 0
    for definition in document.definitions:
        if definition.start > function_end and definition.kind in ("function", "type", "extension"):
            starts.add(document.excerpt_of(definition).start)
        if definition.kind == "function":
            function_end = max(function_end, definition.end)
    return sorted(starts)


def _split(document: Document, chunk: ChunkRow, split_lines: list[int]) -> Iterator[ChunkRow]:
    start = chunk.start
    for line in split_lines[bisect_right(split_lines, chunk.start) : bisect_right(split_lines, chunk.end)]:
        above = document.text(start, line - 1).strip()
        if min(len(above), len(document.text(line, chunk.end))) >= _MIN_SPLIT_CHARS or IMPORT_LINE.search(
            above
        ):
            yield _subchunk(document, chunk, start, line - 1)
            start = line
    yield chunk if start == chunk.start else _subchunk(document, chunk, start, chunk.end)


def _subchunk(document: Document, chunk: ChunkRow, start: int, end: int) -> ChunkRow:
    while not document.lines[end - 1].strip():
        end -= 1
    overlapping = document.overlapping(Excerpt(start, end))
    functions = [item for item in overlapping if item.kind == "function"]
    last = overlapping[-1] if overlapping else None
    main = max(functions, key=lambda item: item.end - item.start, default=last)
    return chunk._replace(start=start, end=end, symbol=main.qualified if main else "")


# Signals


def query_coverage(candidates: Candidates) -> ChunkScores:
    """Score the share of the query that is in a chunk or in its path."""
    path = candidates.retriever.path
    return {chunk: candidates.weight_of(text, path(chunk.file)) for chunk, text in candidates.texts.items()}


def name_match(candidates: Candidates) -> ChunkScores:
    """Score the query's terms in the names that a chunk defines. Fewer other words score more."""
    joined = {chunk: " ".join(sorted(names)) for chunk, names in candidates.names.items() if names}
    scores = {
        chunk: candidates.weight_of(names) / sqrt(len(_term_counts(names)) or 1)
        for chunk, names in joined.items()
    }
    return normalize(scores)


def vector_similarity(candidates: Candidates) -> ChunkScores:
    """Score vector similarity. While embedding is unfinished, estimate a missing one from the keyword score."""
    scores = candidates.from_hits(candidates.retriever.vector_hits)
    if not candidates.retriever.vectors.pending:
        return scores
    best = max(scores.values(), default=0)
    return {chunk: scores.get(chunk, best * bm25) for chunk, bm25 in candidates.bm25.items()}


def best_bm25_of_symbol(candidates: Candidates) -> ChunkScores:
    """Give every chunk of a long definition the score of its best chunk."""
    best: dict[tuple[int, str], float] = defaultdict(float)
    for chunk, score in candidates.bm25.items():
        best[chunk.file, chunk.symbol] = max(best[chunk.file, chunk.symbol], score)
    return {
        chunk: best[chunk.file, chunk.symbol] if chunk.symbol else score
        for chunk, score in candidates.bm25.items()
    }


def starts_named_definition(candidates: Candidates) -> ChunkScores:
    """Score the chunks where a name in the query is defined. A larger definition scores more."""
    best: dict[int, float] = defaultdict(float)
    rows = candidates.retriever.definitions
    owners: set[tuple[int, str]] = set()
    if candidates.query.kind == "symbol" and len(candidates.query.names) > 1:
        # `Cart.total` does not ask for `Cart`.
        owners = {(row.file, row.definition.qualified.rpartition(".")[0]) for row in rows}
    for row, weight in rows.items():
        definition = row.definition
        if (row.file, definition.qualified) not in owners:
            best[row.chunk] = max(best[row.chunk], weight * log1p(1 + definition.end - definition.start))
    return _relative_to_file({chunk: best[chunk.id] for chunk in candidates.chunks})


def in_named_definition(candidates: Candidates) -> ChunkScores:
    named = {(row.file, row.definition): weight for row, weight in candidates.retriever.definitions.items()}
    return {
        chunk: max((named.get((chunk.file, item), 0) for item in defined), default=0)
        for chunk, defined in candidates.definitions.items()
    }


def in_named_type(candidates: Candidates) -> ChunkScores:
    rows = (row for row in candidates.retriever.definitions if row.definition.kind != "function")
    types = {(row.file, row.definition.name) for row in rows}
    return {
        chunk: 1.0
        for chunk in candidates.chunks
        if any((chunk.file, name) in types for name in chunk.symbol.split("."))
    }


def has_mentioned_line(candidates: Candidates) -> ChunkScores:
    return {
        chunk: 1.0
        for mention in candidates.retriever.file_mentions
        for chunk in candidates.chunks
        if chunk.file == mention.file and chunk.start <= mention.line <= chunk.end
    }


def has_quote(candidates: Candidates) -> ChunkScores:
    """Mark the chunks that contain a message that the query quotes, or a line that its traceback shows."""
    query = candidates.query

    def is_quoted(text: str) -> bool:
        lines = map(str.strip, text.split("\n"))
        return any(quote in text for quote in query.quotes) or not query.long_lines.isdisjoint(lines)

    return {chunk: 1.0 for chunk, text in candidates.texts.items() if is_quoted(text)}


def chunks_in_file(candidates: Candidates) -> ChunkScores:
    """Count the chunks that share the file's score, as a penalty."""
    counts = Counter(chunk.file for chunk in candidates.chunks)
    return candidates.from_files({file: log1p(count) / 3 for file, count in counts.items()})


def branch_count(candidates: Candidates) -> ChunkScores:
    """Favour control flow, where answers and bugs are more common than in comments or tables."""
    return {chunk: log1p(len(_BRANCH.findall(text))) / 3 for chunk, text in candidates.texts.items()}


def code_length(candidates: Candidates) -> ChunkScores:
    """Measure the characters outside comments."""
    document = candidates.retriever.document
    return {
        chunk: log1p(document(chunk.file, chunk.cell).code_length(chunk.start, chunk.end) / 30) / 4
        for chunk in candidates.chunks
    }


def total_length(candidates: Candidates) -> ChunkScores:
    return {chunk: log1p(len(text) / 30) / 4 for chunk, text in candidates.texts.items()}


def has_imports(candidates: Candidates) -> ChunkScores:
    """Mark a file's imports. A fix often adds one, but they answer no question."""
    return {chunk: 1.0 for chunk, text in candidates.texts.items() if _TOP_LEVEL_IMPORT.search(text)}


# Link signals score chunks by the names that they share with the top chunks, given with their probabilities.


def called_by_top_chunks(candidates: Candidates, top: ChunkScores) -> ChunkScores:
    """Score what the best matches call. A request describes an effect, whose cause is often deeper."""
    called = {caller: set(tokenize(candidates.texts[caller])) - candidates.names[caller] for caller in top}
    return _link_scores(candidates, top, lambda caller, chunk: called[caller] & candidates.names[chunk])


def calls_top_chunks(candidates: Candidates, top: ChunkScores) -> ChunkScores:
    def shared_names(callee: ChunkRow, chunk: ChunkRow) -> set[str]:
        text = candidates.texts[chunk]
        names = {name for name in candidates.names[callee] - candidates.names[chunk] if name in text}
        return names and names.intersection(tokenize(text))

    return _link_scores(candidates, top, shared_names)


def _link_scores(
    candidates: Candidates, top: ChunkScores, shared_names: Callable[[ChunkRow, ChunkRow], set[str]]
) -> ChunkScores:
    """A link counts for less the more chunks define its name."""
    counts = Counter(name for names in candidates.names.values() for name in names)
    totals: dict[ChunkRow, float] = defaultdict(float)
    for top_chunk, probability in top.items():
        for chunk in candidates.chunks:
            if names := shared_names(top_chunk, chunk):
                totals[chunk] += probability / min(counts[name] for name in names)
    return {chunk: sqrt(total) for chunk, total in totals.items()}


CHUNK_SIGNALS: dict[str, Callable[[Candidates], ChunkScores]] = {
    "file": lambda candidates: candidates.from_files(
        {file: score / 5 for file, score in candidates.files.items()}
    ),
    "role": lambda candidates: candidates.from_files(role_prior(candidates.retriever, candidates.files)),
    "supporting": lambda candidates: candidates.from_files(
        is_supporting_file(candidates.retriever, candidates.files)
    ),
    "siblings": chunks_in_file,
    "text": lambda candidates: _relative_to_file(candidates.bm25),
    "whole_chunk": lambda candidates: candidates.from_hits(candidates.retriever.keyword_hits),
    "same_symbol": best_bm25_of_symbol,
    "coverage": query_coverage,
    "names": name_match,
    "indexed_names": lambda candidates: _relative_to_file(candidates.search("names")),
    "vector": vector_similarity,
    "defines": starts_named_definition,
    "named": in_named_definition,
    "owner": in_named_type,
    "line": has_mentioned_line,
    "quoted": has_quote,
    "logic": branch_count,
    "code": code_length,
    "size": total_length,
    "imports": has_imports,
}
CHUNK_LINK_SIGNALS: dict[str, Callable[[Candidates, ChunkScores], ChunkScores]] = {
    "callee": called_by_top_chunks,
    "caller": calls_top_chunks,
}

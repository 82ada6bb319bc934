"""The signals that rank the chunks of one file. The table at the end gives their names.

For a report, chunks are first split between their definitions, so that a context includes only the functions
that it needs. A split chunk keeps the id of the indexed chunk that it came from.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from math import log1p, sqrt
from operator import attrgetter
from typing import NamedTuple

from indexer.common.words import tokenize
from indexer.parsing.cards import IMPORT_LINE
from indexer.search.document import Document, Excerpt, code_lengths
from indexer.search.retriever import Retriever, normalize
from indexer.storage.catalog import ChunkRow
from indexer.storage.records import Definition
from indexer.storage.terms import bm25_tf, terms

ChunkScores = Mapping[ChunkRow, float]

_MIN_SPLIT_CHARS = 120  # A smaller part stays with its neighbour, unless it has imports.
_AVERAGE_SPLIT_TERMS = 150  # BM25's average document length.
_TOP_CALLERS = 4
_TOP_LEVEL_IMPORT = re.compile(r"^(import|from \S+ import|use|#include|require)\b", re.M)
_BRANCH = re.compile(r"\n[ \t]*(?:if|elif|else|for|while|return|try|raise|throw|switch|case|match)\b")


class FileChunks(NamedTuple):
    """A file's chunks in source order, with keyword scores that are normalized within the file."""

    id: int
    chunks: list[ChunkRow]
    text_scores: ChunkScores
    name_scores: ChunkScores


def load_chunks(retriever: Retriever, files: Sequence[int]) -> list[FileChunks]:
    if retriever.query.kind == "report":
        return _load_split_chunks(retriever, files)
    return _load_indexed_chunks(retriever, files)


def _load_indexed_chunks(retriever: Retriever, files: Sequence[int]) -> list[FileChunks]:
    chunks = sorted(retriever.catalog.chunks_in(files), key=attrgetter("file", "cell", "start"))
    # One search covers all the files, because a long query is slow to build.
    text_hits = retriever.chunk_index.search("text", retriever.query.terms, len(chunks) + 1, files)
    name_hits = retriever.chunk_index.search("names", retriever.query.title.terms, len(chunks) + 1, files)
    loaded = []
    for file, group in groupby(chunks, key=attrgetter("file")):
        file_chunks = list(group)
        text_scores = {chunk: text_hits.get(chunk.id, 0) for chunk in file_chunks}
        name_scores = {chunk: name_hits.get(chunk.id, 0) for chunk in file_chunks}
        loaded.append(FileChunks(file, file_chunks, normalize(text_scores), normalize(name_scores)))
    return loaded


def _load_split_chunks(retriever: Retriever, files: Sequence[int]) -> list[FileChunks]:
    """Compute the keyword scores here, because the keyword index has only whole chunks."""
    query_terms = retriever.query.terms
    weights = {term: weight * retriever.chunk_index.idf("text", term) for term, weight in query_terms.items()}
    loaded = []
    for file in files:
        chunks = split_chunks(retriever, file)
        text_scores = {chunk: _bm25(weights, terms(retriever.text(chunk)).split()) for chunk in chunks}
        name_scores = {chunk: _name_score(weights, _definitions_in(retriever, chunk)) for chunk in chunks}
        loaded.append(FileChunks(file, chunks, normalize(text_scores), normalize(name_scores)))
    return loaded


def _bm25(weights: Mapping[str, float], text_terms: list[str]) -> float:
    counts = Counter(term for term in text_terms if term in weights)
    relative_length = len(text_terms) / _AVERAGE_SPLIT_TERMS
    return sum(weights[term] * bm25_tf(count, relative_length) for term, count in counts.items())


def _name_score(weights: Mapping[str, float], definitions: list[Definition]) -> float:
    name_terms = sorted(set(terms(" ".join(definition.name for definition in definitions)).split()))
    return sum(weights.get(term, 0) for term in name_terms) / sqrt(len(name_terms) or 1)


def _definitions_in(retriever: Retriever, chunk: ChunkRow) -> list[Definition]:
    """Return the functions that overlap a chunk, or else the definitions that start in it."""
    overlapping = retriever.document(chunk.file, chunk.cell).overlapping(Excerpt(chunk.start, chunk.end))
    functions = [item for item in overlapping if item.kind == "function"]
    return functions or [item for item in overlapping if item.start >= chunk.start]


# Splitting


def split_chunks(retriever: Retriever, file: int) -> list[ChunkRow]:
    """Return a file's chunks in source order, split between definitions."""
    chunks = sorted(retriever.catalog.chunks_in([file]), key=attrgetter("cell", "start"))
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


def vector_similarity(retriever: Retriever, file: FileChunks) -> ChunkScores:
    """Score vector similarity. While embedding is unfinished, estimate a missing one from the keyword score."""
    hits = {chunk.id: score for chunk, score in retriever.vector_hits.items() if chunk.file == file.id}
    fallback = file.text_scores if retriever.vectors.pending else {}
    best = max(hits.values(), default=0)
    return {chunk: hits.get(chunk.id, best * fallback.get(chunk, 0)) for chunk in file.chunks}


def starts_named_definition(retriever: Retriever, file: FileChunks) -> ChunkScores:
    """Score the chunks where a name in the query is defined. A larger definition scores more."""
    best: dict[int, float] = defaultdict(float)
    rows = {row: weight for row, weight in retriever.definitions.items() if row.file == file.id}
    owners: set[str] = set()
    if retriever.query.kind == "symbol" and len(retriever.query.names) > 1:
        # `Cart.total` does not ask for `Cart`.
        owners = {row.definition.qualified.rpartition(".")[0] for row in rows}
    for row, weight in rows.items():
        definition = row.definition
        if definition.qualified not in owners:
            best[row.chunk] = max(best[row.chunk], weight * log1p(1 + definition.end - definition.start))
    return normalize({chunk: best[chunk.id] for chunk in file.chunks})


def has_mentioned_line(retriever: Retriever, file: FileChunks) -> ChunkScores:
    lines = [mention.line for mention in retriever.file_mentions if mention.file == file.id]
    return {chunk: 1.0 for chunk in file.chunks if any(chunk.start <= line <= chunk.end for line in lines)}


def unsplit_bm25(retriever: Retriever, file: FileChunks) -> ChunkScores:
    """Give each split chunk the score of the chunk that it came from, normalized across all files."""
    hits = {chunk.id: score for chunk, score in retriever.keyword_hits.items() if chunk.file == file.id}
    return {chunk: hits.get(chunk.id, 0) for chunk in file.chunks}


def in_named_definition(retriever: Retriever, file: FileChunks) -> ChunkScores:
    named = {row.definition for row in retriever.definitions if row.file == file.id}
    return {chunk: 1.0 for chunk in file.chunks if not named.isdisjoint(_definitions_in(retriever, chunk))}


def in_named_type(retriever: Retriever, file: FileChunks) -> ChunkScores:
    types = [
        row for row in retriever.definitions if row.file == file.id and row.definition.kind != "function"
    ]
    return {
        chunk: 1.0
        for chunk in file.chunks
        for row in types
        if row.cell == chunk.cell and row.definition.start <= chunk.end and chunk.start <= row.definition.end
    }


def called_by_top_chunks(retriever: Retriever, file: FileChunks) -> ChunkScores:
    """Score the callees of the best matches. A report describes a symptom, whose cause is often deeper."""
    scores = {chunk: file.text_scores[chunk] + file.name_scores[chunk] for chunk in file.chunks}
    defined = {chunk: {item.name for item in _definitions_in(retriever, chunk)} for chunk in file.chunks}
    totals: dict[ChunkRow, float] = defaultdict(float)
    for caller in sorted(scores, key=scores.__getitem__)[-_TOP_CALLERS:]:
        used = set(tokenize(retriever.text(caller))) - defined[caller]
        callees = [chunk for chunk in file.chunks if not used.isdisjoint(defined[chunk])]
        for callee in callees:
            totals[callee] += scores[caller] ** 2 / (_TOP_CALLERS * sqrt(len(callees)))
    return {chunk: sqrt(total) for chunk, total in totals.items()}


def best_bm25_of_symbol(retriever: Retriever, file: FileChunks) -> ChunkScores:
    """Give every chunk of a long function the score of its best chunk."""
    best: dict[str, float] = defaultdict(float)
    for chunk, score in file.text_scores.items():
        best[chunk.symbol] = max(best[chunk.symbol], score)
    return {chunk: best[chunk.symbol] for chunk in file.chunks}


def has_quote(retriever: Retriever, file: FileChunks) -> ChunkScores:
    """Mark the chunks that contain a message that the query quotes, or a line that its traceback shows."""
    query = retriever.query

    def is_quoted(text: str) -> bool:
        lines = map(str.strip, text.split("\n"))
        return any(quote in text for quote in query.quotes) or not query.long_lines.isdisjoint(lines)

    return {chunk: 1.0 for chunk in file.chunks if is_quoted(retriever.text(chunk))}


def branch_count(retriever: Retriever, file: FileChunks) -> ChunkScores:
    """Favour control flow, where bugs are more common than in comments or tables."""
    return {chunk: log1p(len(_BRANCH.findall(retriever.text(chunk)))) / 3 for chunk in file.chunks}


def code_length(retriever: Retriever, file: FileChunks) -> ChunkScores:
    """Measure the characters outside comments."""
    sections = retriever.sections(file.id)
    lengths = {cell: code_lengths(section.text.removesuffix("\n")) for cell, section in sections.items()}
    return {
        chunk: log1p(sum(lengths[chunk.cell][chunk.start - 1 : chunk.end]) / 30) / 4 for chunk in file.chunks
    }


def total_length(retriever: Retriever, file: FileChunks) -> ChunkScores:
    """Measure all characters, as a penalty: a long chunk matches any report better."""
    return {chunk: log1p(len(retriever.text(chunk)) / 30) / 4 for chunk in file.chunks}


def has_imports(retriever: Retriever, file: FileChunks) -> ChunkScores:
    """Mark the imports, because a fix often adds one."""
    return {chunk: 1.0 for chunk in file.chunks if _TOP_LEVEL_IMPORT.search(retriever.text(chunk))}


CHUNK_SIGNALS: dict[str, Callable[[Retriever, FileChunks], ChunkScores]] = {
    "text": lambda _, file: file.text_scores,
    "names": lambda _, file: file.name_scores,
    "vector": vector_similarity,
    "defines": starts_named_definition,
    "line": has_mentioned_line,
    "whole_chunk": unsplit_bm25,
    "named": in_named_definition,
    "owner": in_named_type,
    "called": called_by_top_chunks,
    "same_symbol": best_bm25_of_symbol,
    "quoted": has_quote,
    "logic": branch_count,
    "code": code_length,
    "size": total_length,
    "imports": has_imports,
}

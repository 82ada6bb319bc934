"""The signals that tell which pieces of a file a change lies in. They add to those for chunks."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from math import log1p, sqrt

from indexer.common.words import tokenize
from indexer.search import chunk_signals
from indexer.search.chunk_signals import FileChunks, Scores, Signal
from indexer.search.comments import code_lengths
from indexer.search.document import Excerpt
from indexer.search.pieces import pieces_of
from indexer.search.retriever import Evidence, scaled
from indexer.store.catalog import ChunkRow
from indexer.store.records import Definition
from indexer.store.terms import saturated, terms

_CALLERS = 4  # The best-matching pieces, whose calls are followed.
_USUAL_TERMS = 150  # Of a piece.
_TOP_LEVEL_IMPORT = re.compile(r"^(import|from \S+ import|use|#include|require)\b", re.M)
_BRANCH = re.compile(r"\n[ \t]*(?:if|elif|else|for|while|return|try|raise|throw|switch|case|match)\b")


def read_files(evidence: Evidence, files: Sequence[int]) -> list[FileChunks]:
    """The keyword index knows only chunks, so the pieces are scored here."""
    keywords = evidence.index.keywords.chunks
    weights = {term: weight * keywords.rarity("text", term) for term, weight in evidence.query.terms.items()}
    found = []
    for file in files:
        pieces = pieces_of(evidence, file)
        by_text = {piece: _bm25(weights, terms(evidence.text(piece)).split()) for piece in pieces}
        by_names = {piece: _name_score(weights, _own_definitions(evidence, piece)) for piece in pieces}
        found.append(FileChunks(file, pieces, scaled(by_text), scaled(by_names)))
    return found


def _bm25(weights: Mapping[str, float], document: list[str]) -> float:
    counts = Counter(term for term in document if term in weights)
    length = len(document) / _USUAL_TERMS
    return sum(weights[term] * saturated(count, length) for term, count in counts.items())


def _name_score(weights: Mapping[str, float], definitions: list[Definition]) -> float:
    own = sorted(set(terms(" ".join(item.name for item in definitions)).split()))
    return sum(weights.get(term, 0) for term in own) / sqrt(len(own) or 1)


def _own_definitions(evidence: Evidence, piece: ChunkRow) -> list[Definition]:
    """The functions that a piece has lines of, or else what starts in it."""
    touched = evidence.page(piece.file, piece.cell).overlapping(Excerpt(piece.start, piece.end))
    functions = [item for item in touched if item.kind == "function"]
    return functions or [item for item in touched if item.start >= piece.start]


def whole_chunk(evidence: Evidence, file: FileChunks) -> Scores:
    """How well the chunk around a piece matches, against the best chunk of any file."""
    hits = {chunk.id: score for chunk, score in evidence.text_hits.items() if chunk.file == file.id}
    return {piece: hits.get(piece.id, 0) for piece in file.chunks}


def named(evidence: Evidence, file: FileChunks) -> Scores:
    """The piece is part of a definition that the report names."""
    wanted = {row.definition for row in evidence.definitions if row.file == file.id}
    return {piece: 1.0 for piece in file.chunks if not wanted.isdisjoint(_own_definitions(evidence, piece))}


def owner(evidence: Evidence, file: FileChunks) -> Scores:
    """The piece lies in a type that the report names."""
    named = [row for row in evidence.definitions if row.file == file.id and row.definition.kind != "function"]
    return {
        piece: 1.0
        for piece in file.chunks
        for row in named
        if row.cell == piece.cell and row.definition.start <= piece.end and piece.start <= row.definition.end
    }


def called(evidence: Evidence, file: FileChunks) -> Scores:
    """A piece that matches well calls this one. A report describes the symptom, and the cause lies deeper."""
    match = {piece: file.text[piece] + file.names[piece] for piece in file.chunks}
    own = {piece: {item.name for item in _own_definitions(evidence, piece)} for piece in file.chunks}
    totals: dict[ChunkRow, float] = defaultdict(float)
    for caller in sorted(match, key=match.__getitem__)[-_CALLERS:]:
        used = set(tokenize(evidence.text(caller))) - own[caller]
        callees = [piece for piece in file.chunks if not used.isdisjoint(own[piece])]
        for piece in callees:
            totals[piece] += match[caller] ** 2 / (_CALLERS * sqrt(len(callees)))
    return {piece: sqrt(total) for piece, total in totals.items()}


def same_symbol(evidence: Evidence, file: FileChunks) -> Scores:
    """Where one part of a long function matches, its other parts are wanted too."""
    best: dict[str, float] = defaultdict(float)
    for chunk, score in file.text.items():
        best[chunk.symbol] = max(best[chunk.symbol], score)
    return {chunk: best[chunk.symbol] for chunk in file.chunks}


def quoted(evidence: Evidence, file: FileChunks) -> Scores:
    """The chunk holds a message that the query quotes, or a line that a traceback shows."""
    query = evidence.query

    def is_quoted(body: str) -> bool:
        lines = map(str.strip, body.split("\n"))
        return any(quote in body for quote in query.quotes) or not query.lines.isdisjoint(lines)

    return {chunk: 1.0 for chunk in file.chunks if is_quoted(evidence.text(chunk))}


def logic(evidence: Evidence, file: FileChunks) -> Scores:
    """Bugs live among branches, not in comments or tables."""
    return {chunk: log1p(len(_BRANCH.findall(evidence.text(chunk)))) / 3 for chunk in file.chunks}


def code(evidence: Evidence, file: FileChunks) -> Scores:
    """The more code, the more room for the bug."""
    sections = evidence.sections(file.id)
    lengths = {cell: code_lengths(section.text.removesuffix("\n")) for cell, section in sections.items()}
    return {
        chunk: log1p(sum(lengths[chunk.cell][chunk.start - 1 : chunk.end]) / 30) / 4 for chunk in file.chunks
    }


def size(evidence: Evidence, file: FileChunks) -> Scores:
    """A long piece shares more words with any report."""
    return {chunk: log1p(len(evidence.text(chunk)) / 30) / 4 for chunk in file.chunks}


def imports(evidence: Evidence, file: FileChunks) -> Scores:
    """A fix often needs another import."""
    return {chunk: 1.0 for chunk in file.chunks if _TOP_LEVEL_IMPORT.search(evidence.text(chunk))}


SIGNALS: dict[str, Signal] = chunk_signals.SIGNALS | {
    signal.__name__: signal
    for signal in (whole_chunk, named, owner, called, same_symbol, quoted, logic, code, size, imports)
}

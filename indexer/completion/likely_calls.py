"""Packs the signatures of the likeliest definitions into a budget, file by file."""

from collections.abc import Iterator
from functools import lru_cache

from indexer.api import FindLikelyCalls, LikelyCalls, Signatures
from indexer.common.file_types import detect_language
from indexer.completion.cursor import read_cursor
from indexer.completion.ranking import Ranking
from indexer.graph.declarations import Declaration
from indexer.graph.graph import current_graph
from indexer.graph.languages import RULES
from indexer.index import Index

_SIGNATURE_LINES = 30
_LONGEST_SIGNATURE = 200
_LONGEST_RECORD = 400  # Characters in a type without methods that is shown with its fields.
_INDENT = "  "
_KEPT_FILES = 200
_KEPT_SYMBOLS = 10_000


class SignatureReader:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._lines = lru_cache(_KEPT_FILES)(self._read_lines)
        self.rows = lru_cache(_KEPT_SYMBOLS)(lambda symbol: list(self._rows_of(symbol)))  # With their lines.

    def _rows_of(self, symbol: Declaration) -> Iterator[tuple[int, str]]:
        """A definition below the line that opens its type, and a type above its constructor or its fields."""
        graph = current_graph(self._index)
        definition = symbol.definition
        around = graph.symbols_around(symbol.path, symbol.binding.line)
        owners = [other for other in around if other.binding.line < symbol.binding.line]
        for depth, shown in enumerate([*owners, symbol]):
            yield shown.binding.line, _INDENT * depth + self._signature(shown)
        if definition.kind != "type":
            return
        indent = _INDENT * (len(owners) + 1)
        body = range(symbol.binding.line + 1, definition.end + 1)
        members = [other for other in graph.symbols_in(symbol.path) if other.binding.line in body]
        for constructor in list(filter(graph.hierarchy.is_constructor, members))[:1]:
            yield constructor.binding.line, indent + self._signature(constructor)
        fields = self._lines(symbol.path)[body.start - 1 : body.stop - 1]
        if not any(member.is_function for member in members) and sum(map(len, fields)) <= _LONGEST_RECORD:
            for line, text in zip(body, fields, strict=False):
                if text.strip(" \t};"):
                    yield line, indent + " ".join(text.split())

    def _signature(self, symbol: Declaration) -> str:
        """The line that names a definition, joined with those that its parameters run on to."""
        signature = ""
        for line in self._lines(symbol.path)[symbol.binding.line - 1 :][:_SIGNATURE_LINES]:
            signature += f" {line}"
            if signature.count("(") <= signature.count(")"):
                break
        signature = " ".join(signature.split()).replace("( ", "(").replace(", )", ")").replace(" )", ")")
        return signature.removesuffix("{").rstrip()[:_LONGEST_SIGNATURE]

    def _read_lines(self, path: str) -> list[str]:
        return self._index.facts.source(self._index.catalog.files[path].id).text.split("\n")


_LINE_COST = 4  # Bytes for a line's end, and for the mark that makes it a comment.
_MOST_MISFITS = 5


def find_likely_calls(index: Index, request: FindLikelyCalls) -> LikelyCalls:
    language = detect_language(request.path, request.before)
    if language not in RULES:
        return LikelyCalls(files=[])
    graph = current_graph(index)
    index.facts.plan_backlog(graph.sources.has_facts)
    outline = _Outline(index.derive(SignatureReader), request.size)
    misfits = 0
    for symbol in Ranking(index, graph, read_cursor(index, request, language)).ranked():
        if not outline.add(symbol):
            misfits += 1
        if misfits == _MOST_MISFITS:
            break
    return LikelyCalls(files=outline.files())


class _Outline:
    def __init__(self, reader: SignatureReader, size: int) -> None:
        self._reader = reader
        self._room = size
        self._rows: dict[str, dict[int, str]] = {}  # By path, then by line.

    def add(self, symbol: Declaration) -> bool:
        """Whether it fits."""
        known = self._rows.get(symbol.path, {})
        new = {line: text for line, text in self._reader.rows(symbol) if line not in known}
        texts = [*new.values()] if known else [symbol.path, "", *new.values()]
        size = sum(len(text.encode()) + _LINE_COST for text in texts)
        if size > self._room:
            return False
        self._room -= size
        self._rows[symbol.path] = known | new
        return True

    def files(self) -> list[Signatures]:
        return [
            Signatures(path=path, text="\n".join(rows[line] for line in sorted(rows)))
            for path, rows in self._rows.items()
        ]

"""Packs the signatures of the likely calls into a size budget, grouped by file."""

from collections.abc import Iterator
from functools import lru_cache

from indexer.common.file_types import detect_language
from indexer.completion.cursor import read_cursor
from indexer.completion.ranking import CallRanker
from indexer.graph.declarations import Declaration
from indexer.graph.graph import current_graph, start_prefetch_and_get_graph
from indexer.graph.languages import LANGUAGE_RULES
from indexer.parsing.names import MAX_SIGNATURE_LENGTH, join_signature
from indexer.protocol import FileSignatures, FindLikelyCalls, LikelyCalls
from indexer.storage.snapshot import IndexSnapshot

_LINE_OVERHEAD = 4  # Bytes for a line's comment marker and newline.
_MAX_SKIPPED = 5  # Packing stops once this many symbols did not fit.
_MAX_SIGNATURE_LINES = 30
_MAX_FIELD_CHARS = 400  # A type without methods is shown with its fields, if they fit in this.
_INDENT = "  "
_CACHED_FILES = 200
_CACHED_SYMBOLS = 10_000


def find_likely_calls(index: IndexSnapshot, request: FindLikelyCalls) -> LikelyCalls:
    language = detect_language(request.path, request.before)
    if language not in LANGUAGE_RULES:
        return LikelyCalls(files=[])
    ranker = CallRanker(index, start_prefetch_and_get_graph(index), read_cursor(index, request, language))
    packed: dict[str, dict[int, str]] = {}  # By path, then by line number.
    remaining = request.size
    skipped = 0
    for symbol in ranker.rank():
        known = packed.get(symbol.path, {})
        new = {line: text for line, text in index.cached(_StubBuilder).stub(symbol) if line not in known}
        heading = [] if known else [symbol.path, ""]
        size = sum(len(text.encode()) + _LINE_OVERHEAD for text in [*heading, *new.values()])
        if size <= remaining:
            remaining -= size
            packed[symbol.path] = known | new
        elif (skipped := skipped + 1) == _MAX_SKIPPED:
            break
    texts = {path: "\n".join(lines[number] for number in sorted(lines)) for path, lines in packed.items()}
    return LikelyCalls(files=[FileSignatures(path=path, text=text) for path, text in texts.items()])


class _StubBuilder:
    """Builds and caches a symbol's stub: the few lines that represent it in a prompt, with their numbers."""

    def __init__(self, index: IndexSnapshot) -> None:
        self._index = index
        self._lines = lru_cache(_CACHED_FILES)(lambda path: index.facts.source(path).text.split("\n"))
        self.stub = lru_cache(_CACHED_SYMBOLS)(lambda symbol: list(self._build(symbol)))

    def _build(self, symbol: Declaration) -> Iterator[tuple[int, str]]:
        """Yield the signatures of a symbol's owners, then its own, then a type's constructor or fields."""
        graph = current_graph(self._index)
        enclosing = graph.enclosing_symbols(symbol.path, symbol.binding.line)
        owners = [other for other in enclosing if other.binding.line < symbol.binding.line]
        for depth, shown in enumerate([*owners, symbol]):
            yield shown.binding.line, _INDENT * depth + self._signature(shown)
        if symbol.definition.kind != "type":
            return
        indent = _INDENT * (len(owners) + 1)
        body = range(symbol.binding.line + 1, symbol.definition.end + 1)
        members = [other for other in graph.symbols_in(symbol.path) if other.binding.line in body]
        if constructor := next(filter(graph.hierarchy.is_constructor, members), None):
            yield constructor.binding.line, indent + self._signature(constructor)
        fields = self._lines(symbol.path)[body.start - 1 : body.stop - 1]
        if not any(member.is_function for member in members) and sum(map(len, fields)) <= _MAX_FIELD_CHARS:
            for line, text in zip(body, fields, strict=False):
                if text.strip(" \t};"):
                    yield line, indent + " ".join(text.split())

    def _signature(self, symbol: Declaration) -> str:
        lines = self._lines(symbol.path)[symbol.binding.line - 1 :][:_MAX_SIGNATURE_LINES]
        compact = " ".join(join_signature(filter(str.strip, lines)).split()).replace(" )", ")")
        return compact.removesuffix("{").rstrip()[:MAX_SIGNATURE_LENGTH]

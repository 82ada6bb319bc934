"""Packs the signatures of the likeliest definitions into a budget, file by file."""

from indexer.api import FindLikelyCalls, LikelyCalls, Signatures
from indexer.base.languages import detect_language
from indexer.completion.cursor import read_cursor
from indexer.completion.ranking import Ranking
from indexer.completion.signatures import SignatureReader
from indexer.graph.graph import current_graph
from indexer.graph.languages import RULES
from indexer.graph.values import Declared
from indexer.index import Index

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

    def add(self, symbol: Declared) -> bool:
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

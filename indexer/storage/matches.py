"""Read lines from the catalog as the `Match` rows that grep, symbol and reference lookups return."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from indexer.common.file_types import detect_role
from indexer.protocol import LineMatch
from indexer.storage.snapshot import IndexSnapshot

MAX_PATTERN_CHARS = 2000  # Also the limit for a name to look up.
_MAX_LINE_CHARS = 500
_CHARS_BEFORE_MATCH = 60  # Kept when a long line is truncated.


class LineRef(NamedTuple):
    file: int
    cell: int
    number: int


def file_order(index: IndexSnapshot, file: int) -> tuple[bool, str]:
    """Return a sort key that puts source files first, and then orders by path."""
    path = index.catalog.paths[file]
    return detect_role(path) != "source", path


class MatchReader:
    """Builds matches, and reads each file only once."""

    def __init__(self, index: IndexSnapshot, columns: bool = False, context: int = 0) -> None:
        self._paths = index.catalog.paths
        self.sections = cache(index.catalog.sections)
        self._symbols_by_line = cache(lambda file: _innermost_symbols(index, file))
        self._columns = columns
        self._context = context

    def match(self, line: LineRef, offset: int) -> LineMatch:
        """Build the match that starts `offset` characters into a line."""
        lines = self.sections(line.file)[line.cell].lines
        row = line.number - 1
        text = lines[row]
        symbol = self._symbols_by_line(line.file).get((line.cell, line.number), "")
        match = LineMatch(path=self._paths[line.file], line=line.number, symbol=symbol, text=text)
        if len(text) > _MAX_LINE_CHARS:
            start = max(offset - _CHARS_BEFORE_MATCH, 0)
            match["text"] = text[start : start + _MAX_LINE_CHARS]
            match["cut"] = True
        if line.cell:
            match["cell"] = line.cell
        if self._columns:
            match["column"] = len(text[:offset].encode()) + 1
        if self._context:
            match["before"] = _truncate(lines[max(row - self._context, 0) : row])
            match["after"] = _truncate(lines[row + 1 : row + 1 + self._context])
        return match


def _innermost_symbols(index: IndexSnapshot, file: int) -> dict[tuple[int, int], str]:
    """Map each cell and line inside a definition to its name. An inner definition comes later, and so wins."""
    return {
        (row.cell, number): row.definition.qualified
        for row in index.catalog.definitions_in([file])
        for number in range(row.definition.start, row.definition.end + 1)
    }


def _truncate(lines: Iterable[str]) -> list[str]:
    return [line[:_MAX_LINE_CHARS] for line in lines]

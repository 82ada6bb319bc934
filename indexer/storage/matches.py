"""Every line that matches a pattern, and what is shown of each."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, partial
from typing import NamedTuple

from indexer.api import Match
from indexer.common.batching import batches_by_size
from indexer.common.errors import McError
from indexer.common.file_types import detect_role
from indexer.common.worker import WorkerDied
from indexer.index import Index, raise_if_abandoned
from indexer.search.scanning import SCAN_SECONDS

MAX_PATTERN_CHARS = 2000
_SCAN_BYTES = 4_000_000  # For one call to a worker.
_LONGEST_LINE = 500
_BEFORE_MATCH = 60  # Characters that are kept of a line which is cut.

Patterns = Mapping[int, re.Pattern[str]]  # What to look for in each file.


class LineRef(NamedTuple):
    file: int
    cell: int
    number: int


def scan(index: Index, patterns: Patterns) -> dict[LineRef, int]:
    """The lines that match, in `file_order`, each with the offset of its first match."""
    scanners = index.workers.scanners
    texts = (
        (file, cell, data, patterns[file])
        for file in sorted(patterns)
        for cell, data in index.catalog.encoded_sections(file)
    )
    batches = batches_by_size(texts, lambda text: len(text[2]), _SCAN_BYTES)
    found = []
    try:
        for rows in scanners.map(partial(scanners.call, "matching_lines"), batches):
            raise_if_abandoned(index.abandoned)
            found += rows
    except WorkerDied:
        raise McError(f"The pattern took over {SCAN_SECONDS} s. Simplify it, or narrow the path.") from None
    orders = {file: file_order(index, file) for file in {row[0] for row in found}}
    found.sort(key=lambda row: orders[row[0]])
    return {LineRef(file, cell, number): offset for file, cell, number, offset in found}


def file_order(index: Index, file: int) -> tuple[bool, str]:
    """Source comes first, then all else, each by path."""
    path = index.catalog.paths[file]
    return detect_role(path) != "source", path


class MatchReader:
    """Turns lines into matches, and reads each file once."""

    def __init__(self, index: Index, columns: bool = False, context: int = 0) -> None:
        self._paths = index.catalog.paths
        self.sections = cache(index.catalog.sections)
        self._definitions = cache(lambda file: index.catalog.definitions_in([file]))
        self._columns = columns
        self._context = context

    def match(self, line: LineRef, offset: int) -> Match:
        """`offset` is where in the line the match starts."""
        lines = self.sections(line.file)[line.cell].lines
        row = line.number - 1
        text = lines[row]
        match = Match(path=self._paths[line.file], line=line.number, symbol=self._symbol(line), text=text)
        if len(text) > _LONGEST_LINE:
            start = max(offset - _BEFORE_MATCH, 0)
            match["text"] = text[start : start + _LONGEST_LINE]
            match["cut"] = True
        if line.cell:
            match["cell"] = line.cell
        if self._columns:
            match["column"] = len(text[:offset].encode()) + 1
        if self._context:
            match["before"] = _shortened(lines[max(row - self._context, 0) : row])
            match["after"] = _shortened(lines[row + 1 : row + 1 + self._context])
        return match

    def _symbol(self, line: LineRef) -> str:
        """The innermost definition around a line."""
        for row in reversed(self._definitions(line.file)):
            if row.cell == line.cell and row.definition.start <= line.number <= row.definition.end:
                return row.definition.qualified
        return ""


def _shortened(lines: Iterable[str]) -> list[str]:
    return [line[:_LONGEST_LINE] for line in lines]

"""Complete answers that ranking cannot give: every use of a name, every line that matches."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from indexer.api import DefinitionMatch, FindSymbol, Grep, GrepPage, Match, SymbolPage
from indexer.base.errors import McError, UsageError
from indexer.base.text import encodable, split_lines
from indexer.base.worker import Worker, WorkerDied, cpu_limit
from indexer.index import Index
from indexer.retrieval.roles import role_of
from indexer.retrieval.scope import files_in_scope
from indexer.store.catalog import DefinitionRow, read_sections
from indexer.store.records import Definition

_SCAN_SECONDS = 10
_LONGEST_LINE = 500
_BEFORE_MATCH = 60  # Characters that are kept of a line which is cut.
_LONGEST_PATTERN = 2000


class Line(NamedTuple):
    file: int
    cell: int
    number: int


def grep(index: Index, request: Grep) -> GrepPage:
    pattern = _compile(request.pattern)
    files = files_in_scope(index, request.path)
    if files == set():
        known = index.catalog.files.get(request.path)
        why = known.skipped if known else "it is missing or ignored"
        raise UsageError(f"No indexed file matches {request.path} ({why}), so nothing was searched.")
    lines = _scan(index, pattern, files)
    matches = [_describe(index, line, pattern) for line in lines[request.offset :][: request.limit]]
    return {"matches": matches, "total": len(lines), "files": len({line.file for line in lines})}


def find_symbol(index: Index, request: FindSymbol) -> SymbolPage:
    """Definitions, then uses. A use is any other line that holds the name as a whole word."""
    name = request.name
    *owners, last = re.split(r"::|->|[.#\\]", encodable(name).strip().removesuffix("()"))
    if not last or len(name) > _LONGEST_PATTERN:
        raise UsageError("Give a name, such as parse_config or Cart.total.")
    word = re.compile(rf"{re.escape(last)}(?<!\w{re.escape(last)})(?!\w)")  # A leading literal scans fast.
    lines = _scan(index, word, index.catalog.files_containing(last))
    defining = _defining_lines(index, last, set(lines))
    suffix = "." + ".".join([*owners, last])
    # An owner may also be a module, which is no part of a qualified name.
    wanted = [line for line in defining if f".{defining[line].qualified}".endswith(suffix)] or list(defining)
    wanted.sort(key=lambda line: (defining[line].kind == "extension", _order(index, line.file), line))
    uses = [line for line in lines if line not in defining]
    shown = {
        line: _describe(index, line, word) for line in (wanted + uses)[request.offset :][: request.limit]
    }
    return {
        "definitions": [_as_definition(shown[line], defining[line]) for line in shown if line in defining],
        "uses": [shown[line] for line in shown if line not in defining],
        "total_definitions": len(wanted),
        "total_uses": len(uses),
        "total": len(wanted) + len(uses),
    }


def matching_lines(catalog: Path, files: list[int], pattern: re.Pattern[str]) -> list[Line]:
    """The lines that match. A worker runs this, as a regular expression cannot be interrupted."""
    with cpu_limit(_SCAN_SECONDS):
        return [
            Line(file, cell, number)
            for file, cell, text in read_sections(catalog, files)
            if pattern.search(text)
            for number, line in enumerate(split_lines(text), 1)
            if pattern.search(line)
        ]


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        if not 0 < len(pattern) <= _LONGEST_PATTERN:
            raise re.error(f"it must have 1 to {_LONGEST_PATTERN} characters")
        return re.compile(pattern, re.M)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"The pattern is not a valid regular expression: {error}.") from None


def _scan(index: Index, pattern: re.Pattern[str], files: Collection[int] | None) -> list[Line]:
    ordered = sorted(index.catalog.paths if files is None else files, key=lambda file: _order(index, file))
    worker = Worker(__name__)
    try:
        return list(worker.call("matching_lines", index.catalog.path, ordered, pattern))
    except WorkerDied:
        raise McError(f"The pattern took over {_SCAN_SECONDS} s. Simplify it, or narrow the path.") from None
    finally:
        worker.stop()


def _order(index: Index, file: int) -> tuple[bool, str]:
    """Source comes first, then all else, each by path."""
    path = index.catalog.paths[file]
    return role_of(path) != "source", path


def _defining_lines(index: Index, name: str, mentions: set[Line]) -> dict[Line, Definition]:
    return {
        _line_with_name(row, mentions): row.definition
        for row in index.catalog.definitions_named([name])
        if row.definition.name == name and row.definition.kind != "heading"
    }


def _line_with_name(row: DefinitionRow, mentions: set[Line]) -> Line:
    """The line that names a definition, which can open with annotations."""
    lines = [
        Line(row.file, row.cell, number) for number in range(row.definition.start, row.definition.end + 1)
    ]
    return next((line for line in lines if line in mentions), lines[0])


def _describe(index: Index, line: Line, pattern: re.Pattern[str]) -> Match:
    text = index.catalog.sections(line.file)[line.cell].lines[line.number - 1]
    around = [
        row.definition
        for row in index.catalog.definitions_in([line.file])
        if row.cell == line.cell and row.definition.start <= line.number <= row.definition.end
    ]
    symbol = around[-1].qualified if around else ""
    match = Match(path=index.catalog.paths[line.file], line=line.number, symbol=symbol, text=text)
    if len(text) > _LONGEST_LINE:
        found = pattern.search(text)
        start = max(found.start() - _BEFORE_MATCH, 0) if found else 0
        match["text"] = text[start : start + _LONGEST_LINE]
        match["cut"] = True
    if line.cell:
        match["cell"] = line.cell
    return match


def _as_definition(match: Match, definition: Definition) -> DefinitionMatch:
    return {
        **match,
        "symbol": definition.qualified,
        "kind": definition.kind,
        "start_line": definition.start,
        "end_line": definition.end,
    }

"""Complete answers that ranking cannot give: every use of a name, every line that matches."""

import re
from collections.abc import Collection
from pathlib import Path

from indexer.api import FindSymbol, Grep, GrepPage, Match, SymbolPage
from indexer.base.errors import McError, UsageError
from indexer.base.text import encodable, split_lines
from indexer.base.worker import Worker, WorkerDied, cpu_limit
from indexer.index import Index
from indexer.retrieval.roles import role_of
from indexer.retrieval.scope import files_in_scope
from indexer.store.catalog import DefinitionRow, read_sections

_SCAN_SECONDS = 10
_LONGEST_LINE = 500
_LONGEST_PATTERN = 2000

Line = tuple[int, int, int]  # A file, a cell and a line's number.


def grep(index: Index, request: Grep) -> GrepPage:
    pattern = request.pattern
    path = request.path
    try:
        if not 0 < len(pattern) <= _LONGEST_PATTERN:
            raise re.error(f"it must have 1 to {_LONGEST_PATTERN} characters")
        compiled = re.compile(pattern, re.M)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"The pattern is not a valid regular expression: {error}.") from None
    files = files_in_scope(index, path)
    if files == set():
        known = index.catalog.files.get(path)
        why = known.skipped if known else "it is missing or ignored"
        raise UsageError(f"No indexed file matches {path} ({why}), so nothing was searched.")
    lines = _scan(index, compiled, files)
    matches = [
        _describe(index, line, compiled) for line in lines[request.offset : request.offset + request.limit]
    ]
    return {"matches": matches, "total": len(lines), "files": len({file for file, _, _ in lines})}


def find_symbol(index: Index, request: FindSymbol) -> SymbolPage:
    """Definitions, then uses. A use is any other line that holds the name as a whole word."""
    *owners, last = re.split(r"::|->|[.#\\]", encodable(request.name).strip().removesuffix("()"))
    if not last or len(request.name) > _LONGEST_PATTERN:
        raise UsageError("Give a name, such as parse_config or Cart.total.")
    word = re.compile(rf"{re.escape(last)}(?<!\w{re.escape(last)})(?!\w)")  # A leading literal scans fast.
    lines = _scan(index, word, index.catalog.files_containing(last))
    named = [row for row in index.catalog.definitions_named([last]) if row.definition.name == last]
    mentions = set(lines)
    defining = {
        _line_with_name(row, mentions): row.definition for row in named if row.definition.kind != "heading"
    }
    suffix = "." + ".".join([*owners, last])
    # An owner may also be a module, which is no part of a qualified name.
    wanted = [line for line in defining if f".{defining[line].qualified}".endswith(suffix)] or list(defining)
    wanted.sort(key=lambda line: (defining[line].kind == "extension", _order(index, line[0]), line))
    uses = [line for line in lines if line not in defining]
    page = [
        (line, _describe(index, line, word))
        for line in (wanted + uses)[request.offset : request.offset + request.limit]
    ]
    return {
        "definitions": [
            {
                **match,
                "symbol": found.qualified,
                "kind": found.kind,
                "start_line": found.start,
                "end_line": found.end,
            }
            for line, match in page
            if (found := defining.get(line))
        ],
        "uses": [match for line, match in page if line not in defining],
        "total_definitions": len(wanted),
        "total_uses": len(uses),
        "total": len(wanted) + len(uses),
    }


def matching_lines(catalog: Path, files: list[int], pattern: re.Pattern[str]) -> list[Line]:
    """Runs in a worker: a regular expression can take forever, and cannot be interrupted."""
    with cpu_limit(_SCAN_SECONDS):
        return [
            (file, cell, number)
            for file, cell, text in read_sections(catalog, files)
            if pattern.search(text)
            for number, line in enumerate(split_lines(text), 1)
            if pattern.search(line)
        ]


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
    return role_of(index.catalog.paths[file]) != "source", index.catalog.paths[file]


def _line_with_name(row: DefinitionRow, mentions: set[Line]) -> Line:
    """A definition can open with annotations."""
    lines = ((row.file, row.cell, number) for number in range(row.definition.start, row.definition.end + 1))
    return next((line for line in lines if line in mentions), (row.file, row.cell, row.definition.start))


def _describe(index: Index, line: Line, pattern: re.Pattern[str]) -> Match:
    file, cell, number = line
    text = index.catalog.section(file, cell)[1][number - 1]
    around = [
        row.definition
        for row in index.catalog.definitions_in([file])
        if row.cell == cell and row.definition.start <= number <= row.definition.end
    ]
    symbol = around[-1].qualified if around else ""
    match: Match = {
        "path": index.catalog.paths[file],
        "line": number,
        "symbol": symbol,
        "text": text,
    }
    if len(text) > _LONGEST_LINE:
        start = max((found.start() if (found := pattern.search(text)) else 0) - 60, 0)
        match |= {"text": text[start : start + _LONGEST_LINE], "cut": True}
    if cell:
        match["cell"] = cell
    return match

"""Exact search: find every line that matches a regular expression or a literal text."""

import re
from collections.abc import Iterable, Mapping
from functools import partial
from re import _constants as opcodes  # type: ignore[attr-defined]
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from indexer.common.batching import batches_by_size
from indexer.common.errors import OnlySkippedFilesError, UsageError
from indexer.protocol import Grep, GrepPage
from indexer.search.notices import add_scope_notice
from indexer.search.scanning import SCAN_BATCH_BYTES, as_whole_word, compile_pattern, report_scan_timeout
from indexer.storage.gaps import add_notices, encoding_notice, skipped_files, skipped_notice
from indexer.storage.keywords import TermIndex
from indexer.storage.matches import MAX_PATTERN_CHARS, LineRef, MatchReader, file_order
from indexer.storage.scope import files_in_scope
from indexer.storage.snapshot import IndexSnapshot

FileSet = set[int] | None  # File ids. None is every file.

_WORD_BOUNDARIES = (opcodes.AT_BOUNDARY, opcodes.AT_BEGINNING, opcodes.AT_END)
_REPEATS = (opcodes.MAX_REPEAT, opcodes.MIN_REPEAT, opcodes.POSSESSIVE_REPEAT)


def grep(index: IndexSnapshot, request: Grep) -> GrepPage:
    if not 0 < len(request.pattern) <= MAX_PATTERN_CHARS:
        raise UsageError(f"The pattern must have 1 to {MAX_PATTERN_CHARS:,} characters.")
    plain_pattern = compile_pattern(request.pattern, request.fixed, request.ignore_case)
    pattern = as_whole_word(plain_pattern) if request.whole_word else plain_pattern

    files = files_in_scope(index, request.scope)
    skipped = skipped_files(index, request.scope)
    if files == set():
        filters = " or ".join(request.scope.paths) or "the filters"
        reason = skipped_notice(skipped) or "What it names is missing, ignored or excluded."
        error_type = OnlySkippedFilesError if skipped else UsageError
        raise error_type(f"No indexed file matches {filters}, so nothing was searched. {reason}")
    files = intersect(files, prefilter(index.keywords.files, plain_pattern, request.whole_word))

    offsets = scan_files(index, dict.fromkeys(index.catalog.paths if files is None else files, pattern))
    reader = MatchReader(index, request.columns, request.context)
    page = GrepPage(
        matches=[
            reader.match(line, offsets[line]) for line in list(offsets)[request.offset :][: request.limit]
        ],
        total=len(offsets),
        files=len({line.file for line in offsets}),
        skipped=skipped,
    )
    add_notices(page, encoding_notice(index, request.scope), skipped_notice(skipped))
    add_scope_notice(index, request.scope, page)
    return page


def scan_files(index: IndexSnapshot, patterns: Mapping[int, re.Pattern[str]]) -> dict[LineRef, int]:
    """Scan each file with its pattern. Return the matching lines in `file_order`, with each match's offset."""
    scanners = index.workers.scanners
    items = (
        (file, cell, data, patterns[file])
        for file in sorted(patterns)
        for cell, data in index.catalog.encoded_sections(file)
    )
    batches = batches_by_size(items, lambda item: len(item[2]), SCAN_BATCH_BYTES)
    rows = []
    with report_scan_timeout():
        for batch_rows in scanners.map(partial(scanners.call, "matching_lines"), batches):
            index.raise_if_cancelled()
            rows += batch_rows
    order = {file: file_order(index, file) for file in {row[0] for row in rows}}
    rows.sort(key=lambda row: order[row[0]])
    return {LineRef(file, cell, number): offset for file, cell, number, offset in rows}


def intersect(one: FileSet, other: FileSet) -> FileSet:
    if one is None or other is None:
        return other if one is None else one
    return one & other


def prefilter(file_index: TermIndex, pattern: re.Pattern[str], whole_word: bool) -> FileSet:
    """Return the files that contain the literal text which every match of the pattern must have."""
    if pattern.flags & re.ASCII:  # Its word boundaries differ from the index's.
        return None
    nodes = _parser.parse(pattern.pattern, pattern.flags)
    return _prefilter_sequence(file_index, nodes, boundary=" " if whole_word else "")


def _prefilter_sequence(
    file_index: TermIndex, nodes: Iterable[tuple[Any, Any]], boundary: str = ""
) -> FileSet:
    """Look up each run of literal characters. A space in it marks a word boundary."""
    files: FileSet = None
    literal = boundary
    for opcode, argument in nodes:
        if opcode is opcodes.LITERAL:
            literal += chr(argument)
        elif opcode is opcodes.AT and argument in _WORD_BOUNDARIES:
            literal += " "
        else:
            files = intersect(files, file_index.may_contain(literal))
            files = intersect(files, _prefilter_node(file_index, opcode, argument))
            literal = ""
    return intersect(files, file_index.may_contain(literal + boundary))


def _prefilter_node(file_index: TermIndex, opcode: Any, argument: Any) -> FileSet:
    if opcode is opcodes.SUBPATTERN:
        _, added_flags, _, inner = argument
        return None if added_flags & re.ASCII else _prefilter_sequence(file_index, inner)
    if opcode in _REPEATS:
        min_count, _, inner = argument
        return _prefilter_sequence(file_index, inner) if min_count else None
    if opcode is opcodes.BRANCH:
        union: set[int] = set()
        for branch in argument[1]:
            files = _prefilter_sequence(file_index, branch)
            if files is None:
                return None
            union |= files
        return union
    return None

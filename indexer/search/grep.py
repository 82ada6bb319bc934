"""Exact search: every line that matches a regular expression or a plain text."""

import re
from collections.abc import Iterable
from re import _constants as opcodes  # type: ignore[attr-defined]
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from indexer.api import Grep, GrepPage, Scope
from indexer.common.errors import UsageError
from indexer.index import Index
from indexer.search.notices import skipped_files, skipped_notice
from indexer.storage.matches import MAX_PATTERN_CHARS, MatchReader, scan
from indexer.storage.scope import add_scope_notice, files_in_scope
from indexer.store.keywords import TermIndex

_WORD_EDGES = (opcodes.AT_BOUNDARY, opcodes.AT_BEGINNING, opcodes.AT_END)
_REPEATS = (opcodes.MAX_REPEAT, opcodes.MIN_REPEAT, opcodes.POSSESSIVE_REPEAT)

Files = set[int] | None  # None is every file.


def candidates(files: TermIndex, source: str, flags: int, whole_word: bool) -> Files:
    if flags & re.ASCII:  # Its words end at other letters than ours.
        return None
    edge = " " if whole_word else ""
    return _of_sequence(files, _parser.parse(source, flags), edge)


def both(one: Files, other: Files) -> Files:
    if one is None or other is None:
        return other if one is None else one
    return one & other


def _of_sequence(files: TermIndex, parts: Iterable[tuple[Any, Any]], edge: str = "") -> Files:
    """A space stands for the edge of a word."""
    found: Files = None
    text = edge
    for opcode, argument in parts:
        if opcode is opcodes.LITERAL:
            text += chr(argument)
        elif opcode is opcodes.AT and argument in _WORD_EDGES:
            text += " "
        else:
            found = both(both(found, files.may_hold(text)), _of_part(files, opcode, argument))
            text = ""
    return both(found, files.may_hold(text + edge))


def _of_part(files: TermIndex, opcode: Any, argument: Any) -> Files:
    if opcode is opcodes.SUBPATTERN:
        _, added_flags, _, inner = argument
        return None if added_flags & re.ASCII else _of_sequence(files, inner)
    if opcode in _REPEATS:
        least, _, inner = argument
        return _of_sequence(files, inner) if least else None
    if opcode is opcodes.BRANCH:
        found: set[int] = set()
        for branch in argument[1]:
            own = _of_sequence(files, branch)
            if own is None:
                return None
            found |= own
        return found
    return None


_LEADING_FLAGS = re.compile(r"^(\(\?[aimsux]+\))+")
_POSIX_CLASS = re.compile(r"\[:(alpha|digit|alnum|upper|lower|space|blank|punct|xdigit):\]")


def grep(index: Index, request: Grep) -> GrepPage:
    source = _source(request)
    pattern = _compile(source, request)
    files = files_in_scope(index, request.scope)
    skipped = skipped_files(index, request.scope)
    if files == set():
        raise UsageError(_why_nothing_is_searched(request.scope, skipped_notice(skipped)))
    files = both(files, candidates(index.keywords.files, source, pattern.flags, request.whole_word))
    lines = scan(index, dict.fromkeys(index.catalog.paths if files is None else files, pattern))
    reader = MatchReader(index, request.columns, request.context)
    shown = list(lines)[request.offset :][: request.limit]
    page = GrepPage(
        matches=[reader.match(line, lines[line]) for line in shown],
        total=len(lines),
        files=len({line.file for line in lines}),
        skipped=skipped,
    )
    if skipped:
        page["notice"] = skipped_notice(skipped)
    add_scope_notice(index, request.scope, page)
    return page


def _source(request: Grep) -> str:
    if not 0 < len(request.pattern) <= MAX_PATTERN_CHARS:
        raise UsageError(f"The pattern must have 1 to {MAX_PATTERN_CHARS:,} characters.")
    if "\n" in request.pattern.rstrip("\n"):
        raise UsageError("The pattern has a line break, but each line is matched alone. Give one line.")
    source = request.pattern.rstrip("\r\n") or request.pattern
    if request.fixed:
        return re.escape(source)
    if _POSIX_CLASS.search(source):
        raise UsageError(r"Python's regular expressions lack classes such as [:digit:]. Use \d, \s or [a-z].")
    return source


def _compile(source: str, request: Grep) -> re.Pattern[str]:
    try:
        pattern = re.compile(source, re.M | re.I if request.ignore_case else re.M)
        if request.whole_word:
            return re.compile(rf"(?<!\w)(?:{_LEADING_FLAGS.sub('', source)})(?!\w)", pattern.flags)
        return pattern
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(
            f"The pattern is not a valid regular expression: {error}. "
            "For plain text, put \\ before each special character, or use `mc grep -F`."
        ) from None


def _why_nothing_is_searched(scope: Scope, skipped: str) -> str:
    wanted = " or ".join(scope.paths) or "the filters"
    why = skipped or "What it names is missing, ignored or excluded."
    return f"No indexed file matches {wanted}, so nothing was searched. {why}"

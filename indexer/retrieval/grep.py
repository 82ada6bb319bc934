"""Exact search: every line that matches a regular expression or a plain text."""

import re

from indexer.api import Grep, GrepPage, Scope
from indexer.base.errors import UsageError
from indexer.index import Index
from indexer.retrieval.candidates import both, candidates
from indexer.retrieval.lines import LONGEST_PATTERN, LineReader, scan
from indexer.retrieval.notices import skipped_files, skipped_notice
from indexer.retrieval.scope import add_scope_notice, files_in_scope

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
    reader = LineReader(index, request.columns, request.context)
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
    if not 0 < len(request.pattern) <= LONGEST_PATTERN:
        raise UsageError(f"The pattern must have 1 to {LONGEST_PATTERN:,} characters.")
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

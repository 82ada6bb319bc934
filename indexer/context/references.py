"""Show the references to a named definition, as compactly as their number requires."""

from collections import Counter
from itertools import islice

from indexer.common.file_types import detect_role
from indexer.common.text import pluralize
from indexer.context.packing import Packer
from indexer.passages import MAX_MATCH_CHARS
from indexer.protocol import LineMatch
from indexer.search.document import Snippet
from indexer.search.evidence import NamedDefinitions, References, asks_for_references, references_to
from indexer.search.retriever import Retriever

_MAX_NAMES = 2
_MAX_PASSAGES = 10
_MIN_NOTICE_CHARS = 200
_LINES_ABOVE = 2
_LINES_BELOW = 7
# By whether the request asks for the references.
_MAX_LISTED_LINES = {True: 40, False: 8}
_MAX_COUNTED_FILES = {True: 60, False: 8}


def pack_references(retriever: Retriever, named: NamedDefinitions, packer: Packer) -> None:
    for name, definitions in islice(named.items(), _MAX_NAMES):
        references = references_to(retriever, name, definitions)
        if references.lines or definitions:
            packer.add_notice(_pack(retriever, references, packer))


def _pack(retriever: Retriever, references: References, packer: Packer) -> str:
    """Pack a few references as passages, and more as pointers. Return a notice that counts the others."""
    name = references.name
    is_requested = asks_for_references(retriever, name)
    reserve = max(packer.remaining // 4, _MIN_NOTICE_CHARS)
    lines = [_line(retriever, references, match) for match in references.lines]
    if is_requested:
        for line in _those_that_fit(lines, _MAX_PASSAGES):
            packer.add_if_new(line if references.is_textual else _with_nearby_lines(line), reserve)
    unshown = [line for line in lines if not packer.covers(line)]
    listed = _those_that_fit(unshown, _MAX_LISTED_LINES[is_requested])
    pointers = {line: line.pointer(line.reason, line.text.strip()[:MAX_MATCH_CHARS]) for line in listed}
    added = packer.add_pointers(pointers.values(), len(pointers), reserve)
    if omitted := [line for line in unshown if pointers.get(line) not in added]:
        max_chars = packer.remaining - len(references.gaps) - 1
        return f"{_count_by_file(name, omitted, _MAX_COUNTED_FILES[is_requested], max_chars)} {references.gaps}".strip()
    if references.gaps:
        return f"Other files may use `{name}` too. {references.gaps}"
    if references.is_textual:
        return f"That is every line of the repository that has `{name}` as a whole word."
    return f"That is every reference to `{name}`, with imports and tests. Comments and docs do not count."


def _line(retriever: Retriever, references: References, match: LineMatch) -> Snippet:
    document = retriever.document_at(match["path"], match.get("cell", 0))
    reason = f"{'uses' if match.get('certain', references.is_textual) else 'may use'} {references.name}"
    return Snippet(document, match["line"], match["line"], match["symbol"], 1.0, reason)


def _with_nearby_lines(line: Snippet) -> Snippet:
    """In source, add some lines of the enclosing definition."""
    enclosing = line.document.enclosing(line.start)
    if not enclosing or detect_role(line.document.path) != "source":
        return line
    start = max(line.start - _LINES_ABOVE, enclosing[-1].start)
    return line._replace(start=start, end=min(line.end + _LINES_BELOW, enclosing[-1].end))


def _those_that_fit(lines: list[Snippet], limit: int) -> list[Snippet]:
    """Return all the lines, or else those in source files, or else none. A sample would mislead."""
    in_source = [line for line in lines if detect_role(line.document.path) == "source"]
    return next((chosen for chosen in (lines, in_source) if len(chosen) <= limit), [])


def _count_by_file(name: str, lines: list[Snippet], max_files: int, max_chars: int) -> str:
    counts = Counter(line.document.path for line in lines)  # Source files come first.
    total = f"Not shown: {pluralize(len(lines), 'line')} with `{name}` in {pluralize(len(counts), 'file')}"
    entries = [f"{path} ({count})" for path, count in counts.items()][:max_files]
    while True:
        more = ["and others"] if len(entries) < len(counts) else []
        notice = f"{total}: {', '.join(entries + more) if entries else 'too many to list'}. find_symbol lists them all."
        if len(notice) < max_chars or not entries:
            return notice
        entries.pop()

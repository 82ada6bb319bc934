"""Show the references to a named definition, as compactly as their number requires."""

from collections import Counter
from collections.abc import Sequence

from indexer.common.file_types import detect_role
from indexer.common.text import pluralize
from indexer.context.packing import Packer, Snippet
from indexer.passages import MAX_MATCH_CHARS
from indexer.protocol import LineMatch, Pointer
from indexer.search.document import Excerpt
from indexer.search.evidence import References
from indexer.search.retriever import Retriever

_MAX_PASSAGES = 10
_MIN_NOTICE_CHARS = 200
_LINES_ABOVE = 2
_LINES_BELOW = 7
# By whether the request asks for the references.
_MAX_LISTED_LINES = {True: 40, False: 8}
_MAX_COUNTED_FILES = {True: 60, False: 8}


def pack_references(retriever: Retriever, references: References, packer: Packer, is_requested: bool) -> str:
    """Pack a few references as passages, and more as pointers. Return a notice that counts the others."""
    name = references.name
    reserve = max(packer.remaining // 4, _MIN_NOTICE_CHARS)
    if is_requested:
        for match in _those_that_fit(references.lines, _MAX_PASSAGES):
            packer.add_if_new(_snippet(retriever, references, match), reserve)
    unshown = [match for match in references.lines if not packer.covers(_line(retriever, match))]
    listed = _those_that_fit(unshown, _MAX_LISTED_LINES[is_requested])
    pointers = [_pointer(match, _reason(references, match)) for match in listed]
    added = packer.add_pointers(pointers, len(pointers), reserve)
    listed = [match for match, pointer in zip(listed, pointers, strict=True) if pointer in added]
    if omitted := [match for match in unshown if match not in listed]:
        max_chars = packer.remaining - len(references.gaps) - 1
        return f"{_count_by_file(name, omitted, _MAX_COUNTED_FILES[is_requested], max_chars)} {references.gaps}".strip()
    if references.gaps:
        return f"Other files may use `{name}` too. {references.gaps}"
    if references.is_textual:
        return f"That is every line of the repository that has `{name}` as a whole word."
    return f"That is every reference to `{name}`, with imports and tests. Comments and docs do not count."


def _those_that_fit(matches: Sequence[LineMatch], limit: int) -> Sequence[LineMatch]:
    """Return all the matches, or else those in source files, or else none. A sample would mislead."""
    in_source = [match for match in matches if detect_role(match["path"]) == "source"]
    return next((chosen for chosen in (matches, in_source) if len(chosen) <= limit), [])


def _count_by_file(name: str, matches: list[LineMatch], max_files: int, max_chars: int) -> str:
    counts = Counter(match["path"] for match in matches)  # Source files come first.
    total = f"Not shown: {pluralize(len(matches), 'line')} with `{name}` in {pluralize(len(counts), 'file')}"
    entries = [f"{path} ({count})" for path, count in counts.items()][:max_files]
    while True:
        more = ["and others"] if len(entries) < len(counts) else []
        notice = f"{total}: {', '.join(entries + more) if entries else 'too many to list'}. find_symbol lists them all."
        if len(notice) < max_chars or not entries:
            return notice
        entries.pop()


def _reason(references: References, match: LineMatch) -> str:
    return f"{'uses' if match.get('certain', references.is_textual) else 'may use'} {references.name}"


def _pointer(match: LineMatch, reason: str) -> Pointer:
    line = match["line"]
    pointer = Pointer(path=match["path"], start_line=line, end_line=line, symbol=match["symbol"])
    if "cell" in match:
        pointer["cell"] = match["cell"]
    return {**pointer, "signature": match["text"].strip()[:MAX_MATCH_CHARS], "reason": reason}


def _snippet(retriever: Retriever, references: References, match: LineMatch) -> Snippet:
    """Return a match's line. A resolved reference in source comes with nearby lines of its definition."""
    document, excerpt = _line(retriever, match)
    line = excerpt.start
    enclosing = document.enclosing(line)
    if enclosing and not references.is_textual and detect_role(document.path) == "source":
        start = max(line - _LINES_ABOVE, enclosing[-1].start)
        excerpt = excerpt._replace(start=start, end=min(line + _LINES_BELOW, enclosing[-1].end))
    return Snippet(document, excerpt._replace(reason=_reason(references, match)))


def _line(retriever: Retriever, match: LineMatch) -> Snippet:
    document = retriever.document(retriever.file_id(match["path"]), match.get("cell", 0))
    return Snippet(document, Excerpt(match["line"], match["line"], match["symbol"], 1.0))

"""Pack the context for a request about a name's usages: its definition, and each line that uses it."""

from indexer.common.file_types import detect_role
from indexer.common.text import pluralize
from indexer.context.packing import Packer, Snippet
from indexer.protocol import LineMatch
from indexer.search.document import Document, Excerpt
from indexer.search.retriever import Retriever
from indexer.search.usages import RequestedUsages

_MAX_USAGES_WITH_NEIGHBOURS = 10  # With more in source files, each is shown as a single line.
_LINES_ABOVE = 2
_LINES_BELOW = 7
_MAX_DEFINITIONS = 3
_MAX_DEFINITION_CHARS = 3000  # A longer one is shown like a usage.


def pack_usages(retriever: Retriever, usages: RequestedUsages, packer: Packer, reserve: int) -> str:
    """Pack the definitions and usages. Return a notice that says whether they all fitted."""
    for match in usages.definitions[:_MAX_DEFINITIONS]:
        reason = f"defines {usages.name}"
        whole = _definition_snippet(retriever, match, reason)
        is_too_long = len(whole.text) > min(_MAX_DEFINITION_CHARS, packer.remaining // 3)
        if is_too_long or not packer.add_if_new(whole, reserve):
            packer.add_if_new(_line_snippet(retriever, match, reason, with_neighbours=True), reserve)

    in_source = [match for match in usages.lines if detect_role(match["path"]) == "source"]
    show_neighbours = len(in_source) <= _MAX_USAGES_WITH_NEIGHBOURS and not usages.is_rename
    omitted = usages.total - len(usages.lines) + len(usages.definitions[_MAX_DEFINITIONS:])
    for match in usages.lines:
        reason = f"{'uses' if match.get('certain', True) else 'may use'} {usages.name}"
        snippet = _line_snippet(retriever, match, reason, show_neighbours and match in in_source)
        if not packer.add_if_new(snippet, reserve):
            omitted += 1
    return _completeness_notice(usages, omitted)


def _completeness_notice(usages: RequestedUsages, omitted: int) -> str:
    name = usages.name
    if omitted:
        return f"{pluralize(omitted, 'more line')} with `{name}` did not fit. find_symbol lists them all."
    if usages.is_textual:
        return f"That is every line of the repository that has `{name}` as a whole word."
    return f"That is every reference to `{name}`, with imports and tests. Comments and docs do not count."


def _definition_snippet(retriever: Retriever, match: LineMatch, reason: str) -> Snippet:
    document = _document_of(retriever, match)
    named = [item for item in document.enclosing(match["line"]) if item.qualified == match["symbol"]]
    if not named:
        return _line_snippet(retriever, match, reason, with_neighbours=False)
    return Snippet(document, document.excerpt_of(named[-1], 1.0, reason))


def _line_snippet(retriever: Retriever, match: LineMatch, reason: str, with_neighbours: bool) -> Snippet:
    """Return a match's line, optionally with nearby lines of the same definition."""
    document = _document_of(retriever, match)
    line = match["line"]
    enclosing = document.enclosing(line) if with_neighbours else []
    start = max(line - _LINES_ABOVE, enclosing[-1].start) if enclosing else line
    end = min(line + _LINES_BELOW, enclosing[-1].end) if enclosing else line
    return Snippet(document, Excerpt(start, end, match["symbol"], 1.0, reason))


def _document_of(retriever: Retriever, match: LineMatch) -> Document:
    return retriever.document(retriever.file_id(match["path"]), match.get("cell", 0))

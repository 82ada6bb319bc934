"""Find the usages of the name that a query is about, as in "who calls total?" or "rename total to sum"."""

from collections.abc import Sequence
from typing import NamedTuple

from indexer.graph.references import find_references
from indexer.protocol import FindReferences, FindSymbol, LineMatch
from indexer.search.intent import usage_target
from indexer.search.query import looks_like_code
from indexer.search.retriever import Retriever
from indexer.search.symbols import find_symbol

_MAX_USAGES = 300
_MAX_DEFINITIONS = 5  # A plain word with more definitions is not meant as a name.
_PRONOUNS = {"it", "this", "that", "them", "these", "those"}


class RequestedUsages(NamedTuple):
    name: str
    definitions: Sequence[LineMatch]
    lines: Sequence[LineMatch]
    total: int  # `lines` may be truncated.
    is_rename: bool
    is_textual: bool  # Whole-word matches, including comments and docs, instead of resolved references.


def find_requested_usages(retriever: Retriever) -> RequestedUsages | None:
    """Return None unless the query's title asks for the usages of a name that is in the code."""
    title = retriever.query.title
    target = usage_target(title.text)
    if target is None:
        return None
    name, is_rename = target
    if name.lower() in _PRONOUNS:
        # A follow-up's query ends with the identifiers of the earlier request.
        defined = {row.definition.name for row in retriever.definitions} & title.identifiers
        name = min(defined, key=title.text.index, default="")
    if not name:
        return None
    definitions = [row for row in retriever.catalog.definitions_named([name]) if row.definition.name == name]
    if is_rename and looks_like_code(name) and len(definitions) == 1:
        return _textual_usages(retriever, name, is_rename)
    page = find_references(retriever.index, FindReferences(name, limit=_MAX_USAGES))
    if not page["definitions"]:
        return _textual_usages(retriever, name, is_rename) if is_rename or looks_like_code(name) else None
    if not looks_like_code(name) and len(page["definitions"]) > _MAX_DEFINITIONS:
        return None
    return RequestedUsages(
        name, page["definitions"], page["references"], page["total"], is_rename, is_textual=False
    )


def _textual_usages(retriever: Retriever, name: str, is_rename: bool) -> RequestedUsages | None:
    page = find_symbol(retriever.index, FindSymbol(name, limit=_MAX_USAGES))
    if not page["total"]:
        return None
    return RequestedUsages(
        name, page["definitions"], page["uses"], page["total_uses"], is_rename, is_textual=True
    )

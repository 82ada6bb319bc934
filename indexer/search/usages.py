"""The uses of the name that a request is about, as in "who calls total?" or "rename total to sum"."""

from collections.abc import Sequence
from typing import NamedTuple

from indexer.api import FindReferences, FindSymbol, Match
from indexer.graph.references import find_references
from indexer.search.intent import subject_of_uses
from indexer.search.query import looks_like_code
from indexer.search.retriever import Evidence
from indexer.search.symbols import find_symbol

_MOST_USES = 300
_MOST_DEFINITIONS = 5  # A plain word with more is not meant as one thing's name.
_PRONOUNS = {"it", "this", "that", "them", "these", "those"}


class Uses(NamedTuple):
    name: str
    definitions: Sequence[Match]
    lines: Sequence[Match]
    total: int  # With those that `lines` has no room for.
    is_renamed: bool
    is_every_mention: bool  # Comments, strings and docs count too, not only what resolves to a definition.


def asked_uses(evidence: Evidence) -> Uses | None:
    """None unless the request's title asks for the uses of something that the code has."""
    subject = subject_of_uses(evidence.query.title.text)
    if subject is None:
        return None
    name, is_renamed = subject
    if name.lower() in _PRONOUNS:
        name = _antecedent(evidence)
    if not name:
        return None
    namesakes = [
        row for row in evidence.index.catalog.definitions_named([name]) if row.definition.name == name
    ]
    if is_renamed and looks_like_code(name) and len(namesakes) == 1:
        return _mentions(evidence, name, is_renamed)
    page = find_references(evidence.index, FindReferences(name, limit=_MOST_USES))
    if page["definitions"]:
        if not looks_like_code(name) and len(page["definitions"]) > _MOST_DEFINITIONS:
            return None
        return Uses(
            name, page["definitions"], page["references"], page["total"], is_renamed, is_every_mention=False
        )
    return _mentions(evidence, name, is_renamed) if is_renamed or looks_like_code(name) else None


def _antecedent(evidence: Evidence) -> str:
    """What "it" stands for. A follow-up's query ends with the names that it leans on."""
    title = evidence.query.title
    defined = {row.definition.name for row in evidence.definitions} & title.identifiers
    return min(defined, key=title.text.index, default="")


def _mentions(evidence: Evidence, name: str, is_renamed: bool) -> Uses | None:
    page = find_symbol(evidence.index, FindSymbol(name, limit=_MOST_USES))
    if not page["total"]:
        return None
    return Uses(
        name, page["definitions"], page["uses"], page["total_uses"], is_renamed, is_every_mention=True
    )

"""What a syntax tree defines.

A file in `queries/` captures a definition as @function, @type, @value, @module or @extension (a block
that adds to a type defined elsewhere), its name as @name, and any owner outside the tree as @scope.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from tree_sitter import Node, Parser, Query, QueryCursor

from indexer.common.file_types import known_languages
from indexer.parsing.embedded import Embedded
from indexer.parsing.grammars import QUERIES, grammar, query_source
from indexer.store.records import Definition

_KINDS = ("function", "type", "extension", "module", "value")
_KIND_PATTERNS = {
    "function": re.compile(
        r"(function|method|procedure|subroutine|macro|fun)_?(def|decl|item|statement|sig|$)"
    ),
    "type": re.compile(
        r"(class|struct|interface|trait|enum|contract|type|message|module)_?(def|decl|item|$)"
    ),
}
_LONGEST_NAME = 200
_SEPARATOR = re.compile(r"::|[.:]")
_TYPE_SYNTAX = re.compile(r"(?<!operator)[<\[].*[>\]]|^[&*(\s]+(?:mut |dyn )?|\)$", re.S)


class Match(NamedTuple):
    """Where a definition is in the tree."""

    node: Node
    kind: str
    name: Node
    name_parts: list[str]  # As written there: more than one in `Cart::total`.


class _Enclosing(NamedTuple):
    node: Node
    qualified_parts: list[str]


def parse(language: str, text: str) -> Node | None:
    if language == "text" or language not in known_languages():
        return None
    return Parser(grammar(language)).parse(text.encode()).root_node


def last_row(node: Node) -> int:
    """The row of a node's last character. Some grammars count the line break after a node as part of it."""
    row, column = node.end_point
    return row - 1 if column == 0 and row > node.start_point.row else row


def find_definitions(language: str, root: Node, embedded: Sequence[Embedded] = ()) -> list[Definition]:
    """The definitions in source order, each qualified by the definitions around it."""
    return [definition for definition, _ in match_definitions(language, root, embedded)]


def match_definitions(
    language: str, root: Node, embedded: Sequence[Embedded] = ()
) -> list[tuple[Definition, Match]]:
    matches = list(_matches(language, root))
    for tree in embedded:
        matches += _matches(tree.language, tree.root)
    matches.sort(key=_precedence)
    definitions = []
    enclosing: list[_Enclosing] = []
    for match in matches:
        node, kind, _, parts = match
        while enclosing and enclosing[-1].node.end_byte <= node.start_byte:
            enclosing.pop()
        if enclosing:
            if enclosing[-1].node == node:  # A second pattern for the same node.
                continue
            parts = enclosing[-1].qualified_parts + parts
        enclosing.append(_Enclosing(node, parts))
        start = node.start_point.row + 1
        definitions.append((Definition(parts[-1], ".".join(parts), kind, start, last_row(node) + 1), match))
    return definitions


def _precedence(match: Match) -> tuple[int, int, int, int]:
    """Outer nodes come first. Of two patterns for one node, the one that says more does."""
    return match.node.start_byte, -match.node.end_byte, _KINDS.index(match.kind), -len(match.name_parts)


def _matches(language: str, root: Node) -> Iterator[Match]:
    query = _query(language)
    if query is None:
        return
    for _, captures in QueryCursor(query).matches(root):
        if "any" in captures:
            node = captures["any"][0]
            kind = _guess_kind(node)
        else:
            kind = next(kind for kind in _KINDS if kind in captures)
            node = captures[kind][0]
        if not kind:
            continue
        parts = _name_parts(captures.get("scope", []) + captures["name"][:1])
        if parts:
            yield Match(node, kind, captures["name"][0], parts)


def _guess_kind(node: Node) -> str:
    """The kind that a node's type suggests, in a language that has no query of its own."""
    return next((kind for kind, pattern in _KIND_PATTERNS.items() if pattern.match(node.type)), "")


def _name_parts(nodes: list[Node]) -> list[str]:
    parts: list[str] = []
    for node in nodes:
        while node.type.endswith("declarator") and node.named_children:  # C wraps a name in its type.
            node = node.child_by_field_name("declarator") or node.named_children[-1]
        if node.has_error and any(child.is_missing for child in node.children):
            node = node.child_by_field_name("name") or node  # A macro before it was taken for its owner.
        name = _TYPE_SYNTAX.sub("", (node.text or b"").decode()[:_LONGEST_NAME])
        parts += filter(None, (" ".join(part.split()) for part in _SEPARATOR.split(name)))
    return parts


@cache
def _query(language: str) -> Query | None:
    source = query_source(QUERIES, language)
    if source:
        return Query(grammar(language), source)
    if grammar(language).field_id_for_name("name"):
        return Query(grammar(language), "(_ name: (_) @name) @any")
    return None

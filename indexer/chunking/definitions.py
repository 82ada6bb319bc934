"""What a syntax tree defines.

A file in `queries/` captures a definition as @function, @type, @value, @module or @extension (a block
that adds to a type defined elsewhere), its name as @name, and any owner outside the tree as @scope.
"""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple, cast

from tree_sitter import Language, Node, Parser, Query, QueryCursor
from tree_sitter_language_pack import SupportedLanguage, get_language

from indexer.base.languages import known_languages
from indexer.store.records import Definition

_QUERIES = Path(__file__).with_name("queries")
_KINDS = ("function", "type", "extension", "module", "value")
_GENERIC = {
    "function": re.compile(
        r"(function|method|procedure|subroutine|macro|fun)_?(def|decl|item|statement|sig|$)"
    ),
    "type": re.compile(
        r"(class|struct|interface|trait|enum|contract|type|message|module)_?(def|decl|item|$)"
    ),
}
_SEPARATOR = re.compile(r"::|[.:]")
_GENERICS = re.compile(r"(?<!operator)[<\[].*[>\]]|^[&*(\s]+(?:mut |dyn )?|\)$", re.S)


class _Found(NamedTuple):
    node: Node
    kind: str
    parts: list[str]


def parse(language: str, text: str) -> Node | None:
    if language == "text" or language not in known_languages():
        return None
    return Parser(grammar(language)).parse(text.encode()).root_node


@cache
def grammar(language: str) -> Language:
    return get_language(cast(SupportedLanguage, language))


def last_row(node: Node) -> int:
    """Some grammars count the line break after a node as part of it."""
    row, column = node.end_point
    return row - 1 if column == 0 and row > node.start_point[0] else row


def find_definitions(language: str, root: Node) -> list[Definition]:
    """In source order, each qualified by the definitions around it."""
    found = sorted(
        _matches(language, root),
        key=lambda item: (item.node.start_byte, -item.node.end_byte, _KINDS.index(item.kind)),
    )
    definitions: list[Definition] = []
    around: list[tuple[Node, list[str]]] = []
    for node, kind, parts in found:
        while around and around[-1][0].end_byte <= node.start_byte:
            around.pop()
        if around and around[-1][0] == node:  # A second pattern for the same node.
            continue
        path = (around[-1][1] if around else []) + parts
        around.append((node, path))
        definitions.append(
            Definition(path[-1], ".".join(path), kind, node.start_point[0] + 1, last_row(node) + 1)
        )
    return definitions


def _matches(language: str, root: Node) -> Iterator[_Found]:
    query = _query(language)
    for _, captures in QueryCursor(query).matches(root) if query else ():
        if "any" in captures:
            node = captures["any"][0]
            kind = next((kind for kind, pattern in _GENERIC.items() if pattern.match(node.type)), "")
        else:
            kind = next(kind for kind in _KINDS if kind in captures)
            node = captures[kind][0]
        if kind and (parts := _name_parts(captures.get("scope", []) + captures["name"][:1])):
            yield _Found(node, kind, parts)


def _name_parts(nodes: list[Node]) -> list[str]:
    parts: list[str] = []
    for node in nodes:
        while node.type.endswith("declarator") and node.named_children:  # C wraps a name in its type.
            node = node.child_by_field_name("declarator") or node.named_children[-1]
        name = _GENERICS.sub("", (node.text or b"").decode()[:200])
        parts += filter(None, (" ".join(part.split()) for part in _SEPARATOR.split(name)))
    return parts


@cache
def _query(language: str) -> Query | None:
    if (_QUERIES / f"{language}.scm").exists():
        return Query(grammar(language), _query_source(language))
    if grammar(language).field_id_for_name("name"):
        return Query(grammar(language), "(_ name: (_) @name) @any")
    return None


def _query_source(name: str) -> str:
    source = (_QUERIES / f"{name}.scm").read_text(encoding="utf-8")
    return re.sub(r"; inherits: (\w+)", lambda match: _query_source(match[1]), source)

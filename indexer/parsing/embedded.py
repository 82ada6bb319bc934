"""Code that a grammar leaves unparsed: a component's script, or the items inside a macro.

A file in `queries/embedded/` captures each such node under the name of the language that it holds.
"""

from functools import cache
from typing import NamedTuple

from tree_sitter import Node, Parser, Query, QueryCursor, Range

from indexer.parsing.grammars import QUERIES, grammar, query_source

_DEEPEST = 4  # Macros within macros.
_OPENERS = ("{", "(", "[")


class Embedded(NamedTuple):
    host: Node  # The unparsed node.
    language: str
    root: Node  # Its positions are those of the whole file.


def find_embedded(language: str, root: Node, source: bytes, depth: int = 0) -> list[Embedded]:
    """The trees inside a tree, and those inside them."""
    query = _query(language)
    if query is None or depth == _DEEPEST:
        return []
    found = []
    for inner_language, hosts in QueryCursor(query).captures(root).items():
        if inner_language.startswith("_"):
            continue
        for host in hosts:
            parser = Parser(grammar(inner_language), included_ranges=[_inside(host)])
            inner = parser.parse(source).root_node
            found.append(Embedded(host, inner_language, inner))
            found += find_embedded(inner_language, inner, source, depth + 1)
    return found


def _inside(node: Node) -> Range:
    """A node's range, less any brackets around it."""
    if node.child_count < 2 or node.children[0].type not in _OPENERS:
        return node.range
    opener = node.children[0]
    closer = node.children[-1]
    return Range(opener.end_point, closer.start_point, opener.end_byte, closer.start_byte)


@cache
def _query(language: str) -> Query | None:
    source = query_source(QUERIES / "injections", language)
    return Query(grammar(language), source) if source else None

"""Runs a language's reference query, and sorts what it captures. queries/README.md has the vocabulary."""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node, Query, QueryCursor

from indexer.chunking.grammars import grammar, query_source

_QUERIES = Path(__file__).with_name("queries")
_FORMS = frozenset(
    {"member", "call", "new", "instance", "same", "container", "element"}
    | {"self", "super", "module", "builtin", "nothing", "unknown"}
)
_RELATIONS = frozenset({"implements", "assigned", "attached", "counted"})
_DECLARATIONS = frozenset({"variable", "local", "field", "alias", "type_parameter"})


class Match(NamedTuple):
    """One match of a pattern, seen from the capture that says what it is."""

    role: str
    node: Node
    pattern: int
    nodes: dict[str, list[Node]]
    settings: dict[str, str | None]

    def first(self, capture: str) -> Node | None:
        return self.nodes[capture][0] if capture in self.nodes else None

    def name_of(self, node: Node) -> str:
        """The node's text, unless the pattern sets a `name`, or a regular expression to `extract` it."""
        text = self.settings.get("name") or text_of(node)
        extract = self.settings.get("extract")
        found = re.search(extract, text) if extract else None
        return found[1] if found else text


class Captures:
    """Where two patterns say different things of one node, the later pattern wins."""

    def __init__(self) -> None:
        self.forms: dict[int, Match] = {}  # What kind of expression a node is, by its id.
        self.declarations: dict[tuple[int, str], Match] = {}  # By the id and the text of the name.
        self.relations: dict[str, list[Match]] = defaultdict(list)  # Each ties its node to another capture.
        self.marked: dict[str, list[Node]] = defaultdict(list)  # All other captures.

    def add(self, language: str, root: Node) -> None:
        query = _query(language)
        for pattern, nodes in QueryCursor(query).matches(root):
            for role, captured in nodes.items():
                if role in _FORMS:
                    self._add_form(Match(role, captured[0], pattern, nodes, query.pattern_settings(pattern)))
                elif role in _DECLARATIONS:
                    settings = query.pattern_settings(pattern)
                    self._add_declaration(Match(role, captured[0], pattern, nodes, settings))
                elif role in _RELATIONS:
                    self.relations[role].append(Match(role, captured[0], pattern, nodes, {}))
                else:
                    self.marked[role] += captured

    def ids(self, *captures: str) -> set[int]:
        return {node.id for capture in captures for node in self.marked[capture]}

    def _add_form(self, match: Match) -> None:
        known = self.forms.get(match.node.id)
        if known is None or known.pattern < match.pattern:
            self.forms[match.node.id] = match
        elif known.pattern == match.pattern and match.role == "same":  # Such as each side of a union.
            known.nodes["of"] += match.nodes["of"]

    def _add_declaration(self, match: Match) -> None:
        key = (match.node.id, match.name_of(match.node))
        if key not in self.declarations or self.declarations[key].pattern < match.pattern:
            self.declarations[key] = match


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


@cache
def _query(language: str) -> Query:
    return Query(grammar(language), query_source(_QUERIES, language))

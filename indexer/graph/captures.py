"""Runs a language's reference query, and sorts what it captures. queries/README.md has the vocabulary."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Hashable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node, Query, QueryCursor

from indexer.graph.facts import (
    FILE_SCOPE,
    Block,
    Builtin,
    Call,
    Container,
    Either,
    Element,
    Expression,
    Import,
    Instance,
    Member,
    Name,
    Scope,
    ScopeKind,
    Self,
    Super,
    Unknown,
)
from indexer.parsing.grammars import grammar, query_source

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


class Range(NamedTuple):
    """Bytes in which a scope holds."""

    key: Hashable
    start: int
    end: int | None  # None for the rest of the scope around it.
    kind: ScopeKind
    looks_outside: bool = False  # Its names skip the scope around it, as a default argument's do.


class _Open(NamedTuple):
    scope: int
    end: int


class ScopeTree:
    def __init__(self, ranges: list[Range], size: int) -> None:
        self.scopes = [Scope("module", parent=None)]
        self.by_key: dict[Hashable, int] = {}
        self._owners = [FILE_SCOPE]  # For each scope, the one that takes what is declared in it.
        self._starts = [0]  # Where the innermost scope changes,
        self._innermost = [FILE_SCOPE]  # and what it changes to.
        stack = [_Open(FILE_SCOPE, size + 1)]
        for item in sorted(
            ranges, key=lambda item: (item.start, -(item.end or size), not item.looks_outside)
        ):
            self._close(stack, item.start)
            if item.key not in self.by_key:
                stack.append(_Open(self._add(item, stack[-1].scope), item.end or stack[-1].end))
                self._mark(item.start, stack[-1].scope)
        self._close(stack, size)

    def at(self, byte: int) -> int:
        """The scope in which a name at this position is looked up."""
        return self._innermost[bisect_right(self._starts, byte) - 1]

    def declaring(self, byte: int) -> int:
        """The scope that takes a declaration at this position."""
        return self._owners[self.at(byte)]

    def around(self, scope: int | None, kinds: Collection[ScopeKind]) -> int | None:
        """The scope itself or the nearest one around it that has one of these kinds."""
        while scope is not None and self.scopes[scope].kind not in kinds:
            scope = self.scopes[scope].parent
        return scope

    def insert_above(self, scope: int, new: Scope) -> int:
        self.scopes[scope].parent = len(self.scopes)
        self.scopes.append(new)
        return len(self.scopes) - 1

    def _add(self, item: Range, outer: int) -> int:
        scope = len(self.scopes)
        self.by_key[item.key] = scope
        if item.looks_outside:
            self.scopes.append(Scope(item.kind, self.scopes[outer].parent or FILE_SCOPE))
            self._owners.append(self._owners[outer])
        else:
            self.scopes.append(Scope(item.kind, outer))
            self._owners.append(scope)
        return scope

    def _close(self, stack: list[_Open], byte: int) -> None:
        while stack[-1].end <= byte:
            closed = stack.pop()
            self._mark(closed.end, stack[-1].scope)

    def _mark(self, byte: int, scope: int) -> None:
        self._starts.append(max(byte, self._starts[-1]))
        self._innermost.append(scope)


_MOST_STEPS = 24  # The start of a longer chain is unknown.


class ExpressionReader:
    def __init__(self, captures: Captures, tree: ScopeTree) -> None:
        self._forms = captures.forms
        self._names = captures.ids("name")
        self._type_names = captures.ids("type_name")
        self._blocks = captures.ids("function", "object")
        self._tree = tree

    def read(self, node: Node, steps: int = 0) -> Expression:
        if steps > _MOST_STEPS:
            return Unknown()
        if node.id in self._forms:
            return self._read_form(self._forms[node.id], steps + 1)
        if node.id in self._type_names or node.id in self._names:
            return Name(text_of(node), self._tree.at(node.start_byte), is_type=node.id in self._type_names)
        if node.id in self._blocks:
            return Block(self._tree.by_key[node.id])
        return Unknown()

    def core(self, node: Node) -> Node:
        """The name in something like `(await Cart<T>)`."""
        form = self._forms.get(node.id)
        while form and form.role in ("same", "container") and "of" in form.nodes:
            node = form.nodes["of"][0]
            form = self._forms.get(node.id)
        return node

    def _read_form(self, form: Match, steps: int) -> Expression:
        operands = [self.read(node, steps) for node in form.nodes.get("of", [])]
        scope = self._tree.at(form.node.start_byte)
        match form.role:
            case "member":
                receiver = operands[0] if operands else Unknown()
                return Member(receiver, form.name_of(form.first("key") or form.node))
            case "call":
                return Call(operands[0])
            case "new" | "instance":
                return Instance(operands[0])
            case "same":
                return operands[0] if len(operands) == 1 else Either(tuple(operands))
            case "container":
                container = Container(self.read(form.nodes["item"][0], steps))
                return Either((operands[0], container)) if operands else container
            case "element":
                return Element(operands[0])
            case "self":
                return Self(scope)
            case "super":
                return Super(scope)
            case "module":
                nested = self._tree.around(scope, ["module"]) != FILE_SCOPE
                return Import(form.name_of(form.node), nested)
            case "builtin":
                return Builtin()
            case "nothing":
                return Either(())
        return Unknown()

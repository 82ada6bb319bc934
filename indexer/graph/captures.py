"""Runs a language's reference query, and turns the captured nodes into scopes and expressions."""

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
    LexicalScope,
    Member,
    Name,
    ScopeKind,
    SelfRef,
    Super,
    Unknown,
)
from indexer.graph.spellings import respell
from indexer.parsing.grammars import load_grammar, node_text, read_query

_QUERY_FOLDER = Path(__file__).with_name("queries")
_EXPRESSION_CAPTURES = frozenset(
    {"member", "call", "new", "instance", "any_of", "container", "element"}
    | {"self", "named", "super", "module", "builtin", "null", "unknown"}
)
_RELATION_CAPTURES = frozenset({"implements", "assigned", "attached_method", "arity", "part", "shorthand"})
_DECLARATION_CAPTURES = frozenset({"variable", "local", "field", "alias", "type_parameter"})
_MAIN_CAPTURES = _EXPRESSION_CAPTURES | _RELATION_CAPTURES | _DECLARATION_CAPTURES
_MAX_EXPRESSION_DEPTH = 24


class CaptureMatch(NamedTuple):
    """One match of a query pattern. `capture` and `node` are the name and the node of its main capture."""

    capture: str
    node: Node
    pattern: int
    nodes: dict[str, list[Node]]  # All captures of the match, by name.
    settings: dict[str, str | None]

    def first(self, capture: str) -> Node | None:
        return self.nodes[capture][0] if capture in self.nodes else None

    def name_of(self, node: Node) -> str:
        """Return the node's text, after applying the pattern's `name`, `case` and `extract` settings."""
        text = self.settings.get("name") or node_text(node)
        if case := self.settings.get("case"):
            return respell(f"{{{case}}}", text)
        extract = self.settings.get("extract")
        found = re.search(extract, text) if extract else None
        return found[1] if found else text


class Captures:
    """The query's matches in one file, grouped by capture. If two patterns match a node, the later one wins."""

    def __init__(self, roots: list[tuple[str, Node]]) -> None:
        self.expressions: dict[int, CaptureMatch] = {}  # By node id.
        self.declarations: dict[tuple[int, str], CaptureMatch] = {}  # By node id and declared name.
        self.relations: dict[str, list[CaptureMatch]] = defaultdict(list)  # Matches that link two nodes.
        self.nodes: dict[str, list[Node]] = defaultdict(list)  # All other captures, by name.
        for language, root in roots:
            self._run_query(_reference_query(language), root)

    def ids(self, *captures: str) -> set[int]:
        return {node.id for capture in captures for node in self.nodes[capture]}

    def _run_query(self, query: Query, root: Node) -> None:
        for pattern, nodes in QueryCursor(query).matches(root):
            for capture, captured in nodes.items():
                if capture not in _MAIN_CAPTURES:
                    self.nodes[capture] += captured
                    continue
                match = CaptureMatch(capture, captured[0], pattern, nodes, query.pattern_settings(pattern))
                if capture in _EXPRESSION_CAPTURES:
                    self._add_expression(match)
                elif capture in _DECLARATION_CAPTURES:
                    self._add_declaration(match)
                else:
                    self.relations[capture].append(match)

    def _add_expression(self, match: CaptureMatch) -> None:
        known = self.expressions.get(match.node.id)
        if known is None or known.pattern < match.pattern:
            self.expressions[match.node.id] = match
        elif known.pattern == match.pattern and match.capture == "any_of":
            known.nodes["of"] += match.nodes["of"]  # Each side of a union is one match.

    def _add_declaration(self, match: CaptureMatch) -> None:
        key = (match.node.id, match.name_of(match.node))
        if key not in self.declarations or self.declarations[key].pattern < match.pattern:
            self.declarations[key] = match


@cache
def _reference_query(language: str) -> Query:
    return Query(load_grammar(language), read_query(_QUERY_FOLDER, language))


class ScopeRange(NamedTuple):
    """The bytes that a scope covers."""

    key: Hashable
    start: int
    end: int | None  # None if it runs to the end of the enclosing scope.
    kind: ScopeKind
    skips_parent: bool = False  # Lookups skip the enclosing scope, as they do in a default argument.


class _OpenScope(NamedTuple):
    scope: int
    end: int


class ScopeTree:
    """Nests a file's scope ranges, numbers them, and finds the scope at a byte offset."""

    def __init__(self, ranges: list[ScopeRange], size: int) -> None:
        self.scopes = [LexicalScope("module", parent=None)]
        self.by_key: dict[Hashable, int] = {}
        self._declaration_scopes = [FILE_SCOPE]  # For each scope, the one that receives its declarations.
        self._boundaries = [0]  # The offsets at which the innermost scope changes.
        self._innermost = [FILE_SCOPE]  # The innermost scope after each boundary.
        stack = [_OpenScope(FILE_SCOPE, size + 1)]
        for item in sorted(ranges, key=lambda item: (item.start, -(item.end or size), not item.skips_parent)):
            self._close_scopes(stack, item.start)
            if item.key not in self.by_key:
                stack.append(_OpenScope(self._add(item, stack[-1].scope), item.end or stack[-1].end))
                self._add_boundary(item.start, stack[-1].scope)
        self._close_scopes(stack, size)

    def scope_at(self, byte: int) -> int:
        """Return the scope in which a name at this offset is looked up."""
        return self._innermost[bisect_right(self._boundaries, byte) - 1]

    def declaration_scope_at(self, byte: int) -> int:
        """Return the scope that receives a declaration at this offset."""
        return self._declaration_scopes[self.scope_at(byte)]

    def nearest(self, scope: int | None, kinds: Collection[ScopeKind]) -> int | None:
        """Return the scope itself, or its nearest ancestor, that has one of these kinds."""
        while scope is not None and self.scopes[scope].kind not in kinds:
            scope = self.scopes[scope].parent
        return scope

    def insert_parent(self, scope: int, parent: LexicalScope) -> int:
        self.scopes[scope].parent = len(self.scopes)
        self.scopes.append(parent)
        return len(self.scopes) - 1

    def _add(self, item: ScopeRange, outer: int) -> int:
        scope = len(self.scopes)
        self.by_key[item.key] = scope
        if item.skips_parent:
            self.scopes.append(LexicalScope(item.kind, self.scopes[outer].parent or FILE_SCOPE))
            self._declaration_scopes.append(self._declaration_scopes[outer])
        else:
            self.scopes.append(LexicalScope(item.kind, outer))
            self._declaration_scopes.append(scope)
        return scope

    def _close_scopes(self, stack: list[_OpenScope], byte: int) -> None:
        while stack[-1].end <= byte:
            closed = stack.pop()
            self._add_boundary(closed.end, stack[-1].scope)

    def _add_boundary(self, byte: int, scope: int) -> None:
        self._boundaries.append(max(byte, self._boundaries[-1]))
        self._innermost.append(scope)


class ExpressionBuilder:
    """Converts syntax nodes to the expressions that facts store."""

    def __init__(self, captures: Captures, scope_tree: ScopeTree) -> None:
        self._matches = captures.expressions
        self._names = captures.ids("name")
        self._type_names = captures.ids("type_name")
        self._blocks = captures.ids("function", "object")
        self._scope_tree = scope_tree

    def build(self, node: Node, depth: int = 0) -> Expression:
        if depth > _MAX_EXPRESSION_DEPTH:
            return Unknown()
        if node.id in self._matches:
            return self._build_match(self._matches[node.id], depth + 1)
        if node.id in self._type_names or node.id in self._names:
            scope = self._scope_tree.scope_at(node.start_byte)
            return Name(node_text(node), scope, is_type=node.id in self._type_names)
        if node.id in self._blocks:
            return Block(self._scope_tree.by_key[node.id])
        return Unknown()

    def unwrap(self, node: Node) -> Node:
        """Return the name inside an expression such as `(await Cart<T>)`."""
        match = self._matches.get(node.id)
        while match and match.capture in ("any_of", "container") and "of" in match.nodes:
            node = match.nodes["of"][0]
            match = self._matches.get(node.id)
        return node

    def _build_match(self, captured: CaptureMatch, depth: int) -> Expression:
        operands = [self.build(node, depth) for node in captured.nodes.get("of", [])]
        scope = self._scope_tree.scope_at(captured.node.start_byte)
        match captured.capture:
            case "member":
                receiver = operands[0] if operands else Unknown()
                name = captured.name_of(captured.first("key") or captured.node)
                return Member(receiver, name, is_keyword="keyword" in captured.nodes)
            case "named":
                return Name(captured.name_of(captured.node), scope)
            case "call":
                return Call(operands[0])
            case "new" | "instance":
                return Instance(operands[0])
            case "any_of":
                return operands[0] if len(operands) == 1 else Either(tuple(operands))
            case "container":
                container = Container(self.build(captured.nodes["item"][0], depth))
                return Either((operands[0], container)) if operands else container
            case "element":
                return Element(operands[0])
            case "self":
                return SelfRef(scope)
            case "super":
                return Super(scope)
            case "module":
                nested = self._scope_tree.nearest(scope, ["module"]) != FILE_SCOPE
                return Import(captured.name_of(captured.node), nested)
            case "builtin":
                return Builtin()
            case "null":
                return Either(())
        return Unknown()

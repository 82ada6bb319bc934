"""Finds the definitions in source code, the headings in Markdown and the objects that SQL creates.

A query in `queries/` captures a definition as @function, @type, @value, @module or @extension (a block that
adds members to a type defined elsewhere). It captures the name as @name, and an owner that does not enclose
the definition, such as a Go receiver, as @scope or with `(#set! scope "NAME")`. If the definition goes on in
later nodes, as a Dart function does in its body, the last of them is @end.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from tree_sitter import Node, Query, QueryCursor

from indexer.parsing.grammars import (
    QUERY_FOLDER,
    SyntaxTree,
    blank_out,
    load_grammar,
    node_text,
    read_query,
)
from indexer.storage.records import Definition

# Source code

_KINDS = ("function", "type", "extension", "module", "value")
# For a language without a query, the kind is guessed from the node's type.
_KIND_BY_NODE_TYPE = {
    "function": re.compile(
        r"(function|method|procedure|subroutine|macro|fun)_?(def|decl|item|statement|sig|$)"
    ),
    "type": re.compile(
        r"(class|struct|interface|trait|enum|contract|type|message|module)_?(def|decl|item|$)"
    ),
}
_MAX_NAME_LENGTH = 200
_OWNER_SEPARATOR = re.compile(r"::|[.:]")
_GENERICS_AND_POINTERS = re.compile(r"(?<!operator)[<\[].*[>\]]|^[&*(\s]+(?:mut |dyn )?|\)$", re.S)


class DefinitionNode(NamedTuple):
    """The place of a definition in the syntax tree."""

    node: Node
    kind: str
    name: Node
    name_parts: list[str]  # As written at the definition: `Cart::total` has two.
    end: Node  # Its last node, which is usually `node` itself.


class _Enclosing(NamedTuple):
    node: Node
    end_byte: int
    qualified_parts: list[str]


def find_definitions(tree: SyntaxTree) -> list[tuple[Definition, DefinitionNode]]:
    """Return the definitions in source order, each qualified by the definitions that enclose it."""
    matches = [match for language, root in tree.roots() for match in _run_query(language, root)]
    matches.sort(key=_precedence)
    definitions = []
    enclosing: list[_Enclosing] = []
    for match in matches:
        node, kind, _, parts, end = match
        while enclosing and enclosing[-1].end_byte <= node.start_byte:
            enclosing.pop()
        if enclosing:
            if enclosing[-1].node == node:  # A second pattern matched the same node.
                continue
            parts = enclosing[-1].qualified_parts + parts
        enclosing.append(_Enclosing(node, end.end_byte, parts))
        start = node.start_point.row + 1
        definitions.append((Definition(parts[-1], ".".join(parts), kind, start, _last_line(end)), match))
    return definitions


def _last_line(node: Node) -> int:
    """Return the last line that is not blank. An indented block runs up to the next token."""
    return node.start_point.row + (node.text or b"").rstrip().count(b"\n") + 1


def _precedence(match: DefinitionNode) -> tuple[int, int, int, int]:
    """Sort outer nodes first, and of two matches for one node the more specific."""
    return match.node.start_byte, -match.end.end_byte, _KINDS.index(match.kind), -len(match.name_parts)


def _run_query(language: str, root: Node) -> Iterator[DefinitionNode]:
    query = _definition_query(language)
    if query is None:
        return
    scopes = _fixed_scopes(query)
    for pattern, captures in QueryCursor(query).matches(root):
        if "any" in captures:
            node = captures["any"][0]
            kind = _guess_kind(node)
            node = _with_body(node) if kind else node
        else:
            kind = next(kind for kind in _KINDS if kind in captures)
            node = captures[kind][0]
        if kind and (parts := _read_name_parts(captures.get("scope", []) + captures["name"][:1])):
            end = captures["end"][-1] if "end" in captures else node
            yield DefinitionNode(node, kind, captures["name"][0], scopes[pattern] + parts, end)


@cache
def _fixed_scopes(query: Query) -> list[list[str]]:
    """Return the owners that each pattern sets."""
    return [
        (query.pattern_settings(pattern).get("scope") or "").split() for pattern in range(query.pattern_count)
    ]


def _guess_kind(node: Node) -> str:
    return next((kind for kind, pattern in _KIND_BY_NODE_TYPE.items() if pattern.match(node.type)), "")


def _with_body(node: Node) -> Node:
    """Return the parent of a node that is only a header, as `function_statement` is in Fortran's `function`."""
    parent = node.parent
    if parent and parent.named_children[0] == node and parent.type.split("_")[0] == node.type.split("_")[0]:
        return parent
    return node


def _read_name_parts(nodes: list[Node]) -> list[str]:
    parts: list[str] = []
    for node in nodes:
        while node.type.endswith("declarator") and node.named_children:  # C nests a name inside its type.
            node = node.child_by_field_name("declarator") or node.named_children[-1]
        if node.has_error and any(child.is_missing for child in node.children):
            node = node.child_by_field_name("name") or node  # A preceding macro was parsed as the owner.
        name = node_text(node)[:_MAX_NAME_LENGTH]
        if name.isidentifier():  # Most names, which need none of the rest.
            parts.append(name)
            continue
        name = _GENERICS_AND_POINTERS.sub("", name)
        parts += filter(None, (" ".join(part.split()) for part in _OWNER_SEPARATOR.split(name)))
    return parts


@cache
def _definition_query(language: str) -> Query | None:
    grammar = load_grammar(language)
    if source := read_query(QUERY_FOLDER, language):
        return Query(grammar, source)
    return Query(grammar, "(_ name: (_) @name) @any") if grammar.field_id_for_name("name") else None


# Markdown

_HEADING_QUERY = """
(atx_heading . (_) @level heading_content: (_) @title)
(setext_heading heading_content: (_) @title (_) @level .)
"""
_MAX_TITLE_LENGTH = 80


def find_headings(root: Node, line_count: int) -> list[Definition]:
    """Return each heading as a definition that runs to the next one, qualified by its parent headings."""
    headings: list[Definition] = []
    title_by_level: dict[str, str] = {}
    for _, captures in QueryCursor(_heading_query()).matches(root):
        node = captures["title"][0]
        title = " ".join(node_text(node).split())[:_MAX_TITLE_LENGTH]
        _, level, _ = captures["level"][0].type.split("_")  # Such as atx_h2_marker.
        title_by_level = {parent: name for parent, name in title_by_level.items() if parent < level}
        title_by_level[level] = title
        line = node.start_point.row + 1
        if headings:
            headings[-1] = headings[-1]._replace(end=line - 1)
        headings.append(Definition(title, " > ".join(title_by_level.values()), "heading", line, line_count))
    return headings


@cache
def _heading_query() -> Query:
    return Query(load_grammar("markdown"), _HEADING_QUERY)


# SQL. No grammar parses every dialect, so `CREATE` statements are found with regular expressions.

_SQL_KINDS = {
    **dict.fromkeys(["table", "view", "type", "domain"], "type"),
    **dict.fromkeys(["function", "procedure", "proc", "trigger", "macro", "aggregate"], "function"),
    **dict.fromkeys(["index", "sequence", "policy"], "value"),
    **dict.fromkeys(["schema", "package"], "module"),
}
_SQL_COMMENT_OR_STRING = re.compile(
    r"(?:--|^#)[^\n]*|/\*.*?(?:\*/|\Z)"
    r"|'(?:\\\\|\\'(?![,);])|[^'])*+'"  # Not every dialect escapes quotes, so `\',` ends a string.
    r"|(?<=\s)(\$\w*\$).*?\1",
    re.S | re.M,
)
_SQL_DELIMITER = re.compile(r"^delimiter[ \t]+(\S+)", re.I | re.M)
_SQL_NAME = re.compile(r'"[^"\n]+"|`[^`\n]+`|\[[^\]\n]+\]|\w+(?:\$\w+)*')
_SQL_CREATE = re.compile(
    r"\bcreate\s+(?:(?:or|replace|alter|global|local|temp|temporary|unlogged|unique|clustered|nonclustered"
    r"|fulltext|spatial|materialized|recursive|virtual|foreign|external|constraint|editionable|force|secure"
    r"|transient|sql\s+security\s+\w+|(?:definer|algorithm)\s*=\s*\S+(?:\s+@\s*)?)\s+)*"
    rf"(?P<object>{'|'.join(_SQL_KINDS)})\s+(?:(?:concurrently|body|if\s+not\s+exists)\s+)*+(?!(?:on|to)\b)"
    rf"(?P<name>(?:{_SQL_NAME.pattern})(?:\.(?:{_SQL_NAME.pattern}))*)",
    re.I,
)
_SQL_BOUNDARY = re.compile(
    r"\bend\s+(?:if|loop|while|repeat)\b|\bbegin\s+tran|(?P<open>\b(?:begin|case)\b)"
    r"|(?P<close>\bend(?:\s+case)?\b)|(?P<semicolon>;)|(?P<batch>^(?:go|/|delimiter .*)$)",
    re.I | re.M,
)


def find_sql_definitions(text: str) -> list[Definition]:
    """Return each table, view, routine or other object that the text creates, qualified by its schema."""
    code = _blank_comments_and_strings(text)
    line_starts = [0, *accumulate(len(line) + 1 for line in code.split("\n"))]
    statements = list(_SQL_CREATE.finditer(code))
    limits = [statement.start() for statement in statements[1:]] + [len(code)]
    definitions = []
    for statement, limit in zip(statements, limits, strict=False):
        parts = [part.strip('"`[]') for part in _SQL_NAME.findall(statement["name"])]
        kind = _SQL_KINDS[statement["object"].lower()]
        start = bisect_right(line_starts, statement.start())
        end = bisect_right(line_starts, _statement_end(code, statement.end(), limit))
        definitions.append(Definition(parts[-1], ".".join(parts), kind, start, end))
    return definitions


def _blank_comments_and_strings(text: str) -> str:
    """Blank out comments, strings and dollar-quoted bodies, and turn MySQL's custom delimiters into `;`."""
    for delimiter in set(_SQL_DELIMITER.findall(text)):
        text = re.sub(rf"{re.escape(delimiter)}[ \t]*$", ";", text, flags=re.M)
    return _SQL_COMMENT_OR_STRING.sub(lambda match: blank_out(match[0]), text)


def _statement_end(code: str, start: int, limit: int) -> int:
    """Return the offset of the first `;` outside a block, or else of the last character before `limit`."""
    depth = 0
    for boundary in _SQL_BOUNDARY.finditer(code, start, limit):
        if boundary["open"]:
            depth += 1
        elif boundary["close"]:
            depth -= 1
        elif boundary["semicolon"] and depth <= 0:
            return boundary.start()
        elif boundary["batch"]:
            limit = boundary.start()
            break
    return start + len(code[start:limit].rstrip()) - 1

"""Parses the code in a component's markup. Only the graph needs it, so a build does not pay for it.

A query in `queries/templates/` captures an @expression, a @pattern that declares variables, or a node with
@parts: there, the groups `expression` and `pattern` of the regular expression in `(#set! parts "...")`.
"""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node, Parser, Point, Query, QueryCursor, Range

from indexer.parsing.grammars import SyntaxTree, load_grammar, read_query

LANGUAGE = "typescript"
_QUERY_FOLDER = Path(__file__).with_name("queries") / "templates"
# What makes each kind of code a program, in the order to try. An event handler may be statements.
_BRACKETS = {"expression": [(b"(", b")"), (b"[", b"]"), (b"{", b"}")], "pattern": [(b"[", b"]=0")]}


class TextSpan(NamedTuple):
    """Part of a node's text."""

    text: bytes
    start_byte: int
    start_point: Point

    @classmethod
    def of(cls, node: Node) -> "TextSpan":
        return cls(node.text or b"", node.start_byte, node.start_point)

    def slice(self, start: int, end: int) -> "TextSpan":
        return TextSpan(self.text[start:end], self.start_byte + start, self.point_at(start))

    def point_at(self, offset: int) -> Point:
        row, column = self.start_point
        line_start = self.text.rfind(b"\n", 0, offset) + 1
        return Point(row + self.text.count(b"\n", 0, offset), offset + (-line_start or column))


class TemplateCode(NamedTuple):
    roots: list[Node]  # Their positions are relative to the whole file.
    unparsed: list[TextSpan]


def parse_template_code(tree: SyntaxTree, text: str) -> TemplateCode:
    code = TemplateCode([], [])
    whole = TextSpan(text.encode(), 0, Point(0, 0))
    end = whole.point_at(len(whole.text))
    # The brackets replace the file's first byte and follow its last, so that the code keeps its position.
    bracketed = cache(lambda opening, closing: opening + whole.text[1:] + closing)
    for kind, span in _find_code(tree):
        size = len(span.text)
        for opening, closing in _BRACKETS[kind]:
            ranges = [
                Range((0, 0), (0, 1), 0, 1),
                Range(span.start_point, span.point_at(size), span.start_byte, span.start_byte + size),
                Range(
                    end, (end.row, end.column + len(closing)), len(whole.text), len(whole.text) + len(closing)
                ),
            ]
            parser = Parser(load_grammar(LANGUAGE), included_ranges=ranges)
            root = parser.parse(bracketed(opening, closing)).root_node
            if not root.has_error:
                code.roots.append(root)
                break
        else:
            code.unparsed.append(span)
    return code


def _find_code(tree: SyntaxTree) -> Iterator[tuple[str, TextSpan]]:
    query = _template_query(tree.language)
    for pattern, captures in QueryCursor(query).matches(tree.root):
        for kind in _BRACKETS.keys() & captures:
            yield kind, TextSpan.of(captures[kind][0])
        for span in map(TextSpan.of, captures.get("parts", [])):
            for match in re.finditer(str(query.pattern_settings(pattern)["parts"]).encode(), span.text):
                yield from (
                    (kind, span.slice(*match.span(kind))) for kind, text in match.groupdict().items() if text
                )


@cache
def _template_query(language: str) -> Query:
    return Query(load_grammar(language), read_query(_QUERY_FOLDER, language))

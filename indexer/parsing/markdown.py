"""Markdown's headings, as definitions."""

from functools import cache
from typing import NamedTuple

from tree_sitter import Node, Query, QueryCursor

from indexer.parsing.grammars import grammar
from indexer.store.records import Definition

_HEADINGS = """
(atx_heading . (_) @level heading_content: (_) @title)
(setext_heading heading_content: (_) @title (_) @level .)
"""
_LONGEST_TITLE = 80


class _Heading(NamedTuple):
    line: int
    titles: list[str]  # Its own comes last, after those of the higher headings above it.


@cache
def _query() -> Query:
    return Query(grammar("markdown"), _HEADINGS)


def find_headings(root: Node, line_count: int) -> list[Definition]:
    """Each heading runs to the next one, and is qualified by the higher headings above it."""
    headings = []
    titles_by_level: dict[str, str] = {}
    for _, captures in QueryCursor(_query()).matches(root):
        title = captures["title"][0]
        _, level, _ = captures["level"][0].type.split("_")  # Such as atx_h2_marker.
        titles_by_level = {higher: name for higher, name in titles_by_level.items() if higher < level}
        titles_by_level[level] = " ".join((title.text or b"").decode().split())[:_LONGEST_TITLE]
        headings.append(_Heading(title.start_point.row + 1, list(titles_by_level.values())))
    ends = [heading.line - 1 for heading in headings[1:]] + [line_count]
    return [
        Definition(heading.titles[-1], " > ".join(heading.titles), "heading", heading.line, end)
        for heading, end in zip(headings, ends, strict=False)
    ]

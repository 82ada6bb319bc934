"""Markdown's headings, as definitions."""

from functools import cache

from tree_sitter import Node, Query, QueryCursor

from indexer.chunking.definitions import grammar
from indexer.store.records import Definition

_HEADINGS = """
(atx_heading . (_) @level heading_content: (_) @title)
(setext_heading heading_content: (_) @title (_) @level .)
"""


@cache
def _query() -> Query:
    return Query(grammar("markdown"), _HEADINGS)


def find_headings(root: Node, line_count: int) -> list[Definition]:
    """Each heading runs to the next one, and is qualified by the higher headings above it."""
    titled: list[tuple[int, list[str]]] = []
    above: dict[str, str] = {}
    for _, captures in QueryCursor(_query()).matches(root):
        title, level = captures["title"][0], captures["level"][0].type.split("_")[1]
        above = {higher: name for higher, name in above.items() if higher < level}
        above[level] = " ".join((title.text or b"").decode().split())[:80]
        titled.append((title.start_point[0] + 1, list(above.values())))
    ends = [start - 1 for start, _ in titled[1:]] + [line_count]
    return [
        Definition(path[-1], " > ".join(path), "heading", start, end)
        for (start, path), end in zip(titled, ends, strict=False)
    ]

"""Lists of code lines in a tool's result or a check's report."""

from collections.abc import Iterable

from agent.context.citations import format_line
from indexer.common.text import byte_size
from indexer.protocol import LineMatch

LINE_WIDTH = 160  # A row truncates a line of code to this many characters.


def match_row(match: LineMatch) -> str:
    return f"{format_line(match)}: {match['text'].strip()[:LINE_WIDTH]}"


def rows_that_fit(rows: Iterable[str], limit: int) -> list[str]:
    """Return the first rows that fit in `limit` bytes, and at least one."""
    kept: list[str] = []
    for row in rows:
        limit -= byte_size(row) + 1
        if limit < 0 and kept:
            break
        kept.append(row)
    return kept

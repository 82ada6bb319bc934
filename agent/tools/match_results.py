"""A page of matching lines, as the model reads it."""

from collections.abc import Sequence

from agent.conversation.quotes import Quote
from agent.sizes import size_of
from agent.tools.base import Result, ToolContext
from agent.workspace.files import Files
from indexer.api import Match
from indexer.base.passages import MATCH_WIDTH, render_match

PAGE_SIZE = 50
_FRAME_SIZE = 150  # Bytes for the heading and the last line.


def match_result(
    heading: str,
    matches: Sequence[Match],
    offset: int,
    total: int,
    context: ToolContext,
    notice: str | None = None,
) -> Result:
    """As many of the matches as fit. They start at `offset` among all `total`."""
    rows = [f"{heading}. {notice}" if notice else f"{heading}."]
    quotes: list[Quote] = []
    room = context.limit - _FRAME_SIZE - size_of(notice or "")
    for match in matches:
        row = render_match(match)
        room -= size_of(row) + 1
        if room < 0 and quotes:
            break
        rows.append(row)
        quotes.append(_quote(match, context.files))
    next_offset = offset + len(quotes)
    if next_offset < total:
        rows.append(f"[{total - next_offset} more. Call again with offset={next_offset}.]")
    return Result("\n".join(rows), heading, quotes)


def _quote(match: Match, files: Files) -> Quote:
    cell = match.get("cell", 0)
    line = match["text"]
    if match.get("cut"):  # The ledger needs the whole line, to see whether it changes.
        lines = files.lines(match["path"], cell) or []
        on_disk = "".join(lines[match["line"] - 1 : match["line"]])
        if line in on_disk:
            line = on_disk
    return Quote(match["path"], match["line"], [line], cell, cut=len(line.strip()) > MATCH_WIDTH)

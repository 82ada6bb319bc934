"""A page of matching lines, as the model reads it."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import contains

from agent.conversation.quotes import Quote
from agent.sizes import byte_size
from agent.tools.base import Result, ToolContext
from agent.workspace.files import Files
from indexer.api import Match
from indexer.base.passages import MATCH_WIDTH, render_match
from indexer.base.runs import Run, render_run, runs_of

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
    room = context.limit - _FRAME_SIZE - byte_size(notice or "")
    too_many = bisect_right(
        range(len(matches) + 1), room, key=lambda number: byte_size(_render(matches[:number]))
    )
    shown = matches[: max(too_many - 1, 1)]
    rows = [f"{heading}. {notice}" if notice else f"{heading}.", _render(shown)]
    next_offset = offset + len(shown)
    if next_offset < total:
        rows.append(f"[{total - next_offset} more. Call again with offset={next_offset}.]")
    is_intact = len(shown) < too_many or not _has_context(shown)  # The executor cuts what is too long.
    return Result("\n".join(filter(None, rows)), heading, _quotes(shown, context.files) if is_intact else [])


def _has_context(matches: Sequence[Match]) -> bool:
    return any("before" in match for match in matches)


def _render(matches: Sequence[Match]) -> str:
    return "\n".join(
        map(render_run, runs_of(matches)) if _has_context(matches) else map(render_match, matches)
    )


def _quotes(matches: Sequence[Match], files: Files) -> list[Quote]:
    if _has_context(matches):
        return [_quote_run(run, files) for run in runs_of(matches)]
    return [_quote(match, files) for match in matches]


def _quote_run(run: Run, files: Files) -> Quote:
    """The index cuts very long lines. The ledger needs them whole, to see whether they change."""
    on_disk = (files.lines(run.path, run.cell) or [])[run.start - 1 : run.end]
    is_current = len(on_disk) == len(run.lines) and all(map(contains, on_disk, run.lines))
    lines = on_disk if is_current else run.lines
    return Quote(run.path, run.start, lines, run.cell, cut=lines != run.lines)


def _quote(match: Match, files: Files) -> Quote:
    cell = match.get("cell", 0)
    line = match["text"]
    if match.get("cut"):  # The ledger needs the whole line, to see whether it changes.
        lines = files.lines(match["path"], cell) or []
        on_disk = "".join(lines[match["line"] - 1 : match["line"]])
        if line in on_disk:
            line = on_disk
    return Quote(match["path"], match["line"], [line], cell, cut=len(line.strip()) > MATCH_WIDTH)

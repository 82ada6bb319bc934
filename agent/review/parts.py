"""Renders a diff as numbered rows, and splits it into parts that each fit in one request.

Rows carry the line numbers of the new version, so that the model can cite them.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from agent.conversation.quotes import Cells, Quote
from agent.review.diff import ReviewFile
from indexer.common.line_diff import diff_hunks
from indexer.common.text import byte_size
from indexer.passages import code_fence

_MAX_ROW_BYTES = 600  # A longer line is wrapped, so that it can be split between parts.

_EXCERPT_OVERHEAD_BYTES = 60  # The code fence and the note in the heading.
_CELL_MARKER_BYTES = 12


class DiffRow(NamedTuple):
    mark: Literal["+", "-", " "]
    cell: int
    line: int  # For a removed row this is the old number, which is not shown.
    text: str
    follows_gap: bool = False
    is_continuation: bool = False

    @property
    def rendered(self) -> str:
        number = "" if self.mark == "-" else self.line
        gap = "...\n" if self.follows_gap else ""
        return f"{gap}{self.mark}{number}\t{'[continued]' if self.is_continuation else ''}{self.text}"


def _diff_rows(before: Cells, after: Cells, context: int) -> list[DiffRow]:
    """Return the changed lines, with `context` lines around each."""
    old, new = _flatten(before), _flatten(after)
    rows = []
    for hunk in diff_hunks([row.text for row in old], [row.text for row in new]):
        if hunk.is_equal:
            rows += new[hunk.new_start : hunk.new_end]
        else:
            rows += [row._replace(mark="-") for row in old[hunk.old_start : hunk.old_end]]
            rows += [row._replace(mark="+") for row in new[hunk.new_start : hunk.new_end]]
    changed = (position for position, row in enumerate(rows) if row.mark != " ")
    visible = {position for middle in changed for position in range(middle - context, middle + context + 1)}
    kept: list[DiffRow] = []
    for position, row in enumerate(rows):
        if position in visible:
            kept += _wrap(row._replace(follows_gap=bool(kept) and position - 1 not in visible))
    return kept


def _flatten(cells: Cells) -> list[DiffRow]:
    return [DiffRow(" ", cell, line, text) for cell in cells for line, text in enumerate(cells[cell], 1)]


def _wrap(row: DiffRow) -> Iterator[DiffRow]:
    rest = row.text
    while True:
        piece = rest[:_MAX_ROW_BYTES].encode()[:_MAX_ROW_BYTES].decode(errors="ignore")
        yield row._replace(text=piece)
        rest = rest[len(piece) :]
        if not rest:
            return
        row = row._replace(follows_gap=False, is_continuation=True)


class FileExcerpt(NamedTuple):
    """The diff of one file, or a slice of it."""

    file: ReviewFile
    rows: list[DiffRow]
    is_whole: bool = True

    @classmethod
    def whole(cls, file: ReviewFile, context: int) -> "FileExcerpt":
        return cls(file, _diff_rows(file.before or {}, file.after or {}, context))

    @property
    def text(self) -> str:
        heading = self.file.heading + ("" if self.is_whole else ", part of its diff")
        lines = []
        for cell, rows in groupby(self.rows, lambda row: row.cell):
            if cell:
                lines.append(f"[cell {cell}]")
            lines += [row.rendered for row in rows]
        return f"{heading}\n" + code_fence("\n".join(lines)) if lines else heading

    @property
    def quotes(self) -> list[Quote]:
        after = self.file.after or {}
        lines = dict.fromkeys((row.cell, row.line) for row in self.rows if row.mark != "-")
        quotes = []
        for (cell, _), run in groupby(enumerate(lines), lambda item: (item[1][0], item[1][1] - item[0])):
            numbers = [line for _, (_, line) in run]
            quotes.append(Quote(self.file.path, numbers[0], after[cell][numbers[0] - 1 : numbers[-1]], cell))
        return quotes


ReviewPart = list[FileExcerpt]


def split_into_parts(excerpts: Iterable[FileExcerpt], limit: int) -> list[ReviewPart]:
    """Pack excerpts in order into parts of at most `limit` bytes. A file is split only if it exceeds a whole part."""
    parts: list[ReviewPart] = []
    remaining = 0
    for excerpt in excerpts:
        for piece in _split_excerpt(excerpt, limit):
            size = byte_size(piece.text) + 2
            if size > remaining:
                parts.append([])
                remaining = limit
            parts[-1].append(piece)
            remaining -= size
    return parts


def paths_in(part: ReviewPart) -> list[str]:
    return list(dict.fromkeys(excerpt.file.path for excerpt in part))


def _split_excerpt(excerpt: FileExcerpt, limit: int) -> Iterator[FileExcerpt]:
    if byte_size(excerpt.text) <= limit or not excerpt.rows:
        yield excerpt
        return
    remaining = limit - byte_size(excerpt.file.heading) - _EXCERPT_OVERHEAD_BYTES
    start = 0
    while start < len(excerpt.rows):
        end = _find_split(excerpt.rows, start, remaining)
        rows = excerpt.rows[start:end]
        if any(row.mark != " " for row in rows):
            yield FileExcerpt(excerpt.file, rows, is_whole=False)
        start = end


def _find_split(rows: list[DiffRow], start: int, remaining: int) -> int:
    """Return the end of a slice that fits in `remaining` bytes, preferring a block boundary in its second half."""
    for end in range(start, len(rows)):
        remaining -= byte_size(rows[end].rendered) + 1
        if rows[end].cell and (end == start or rows[end].cell != rows[end - 1].cell):
            remaining -= _CELL_MARKER_BYTES
        if remaining < 0 and end > start:
            return max(range(end, (start + end) // 2, -1), key=lambda position: _split_score(rows, position))
    return len(rows)


def _split_score(rows: list[DiffRow], position: int) -> tuple[bool, bool, int]:
    """Rate a row as the start of a slice: best after a gap, then after a blank line, then least indented."""
    row = rows[position]
    follows_blank = bool(row.text.strip()) and not rows[position - 1].text.strip()
    indent = len(row.text) - len(row.text.lstrip())
    return row.follows_gap, follows_blank, -indent if follows_blank else 0

"""Divides a diff into parts that each fit one request. A file is cut only if it cannot fit one alone."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from agent.conversation.quotes import Quote
from agent.review.change import ChangedFile
from agent.review.rows import Row, diff_rows, render_rows
from agent.sizes import byte_size
from indexer.common.passages import fenced

_FRAME_SIZE = 60  # Bytes around a file's rows, besides its heading.
_CELL_MARK_SIZE = 12


class Excerpt(NamedTuple):
    """A file's diff, or a stretch of it."""

    file: ChangedFile
    rows: list[Row]
    is_whole: bool = True

    @classmethod
    def of(cls, file: ChangedFile, context: int) -> "Excerpt":
        return cls(file, diff_rows(file.before or {}, file.after or {}, context))

    @property
    def text(self) -> str:
        heading = self.file.heading + ("" if self.is_whole else ", a stretch of its diff")
        return f"{heading}\n{fenced(render_rows(self.rows))}" if self.rows else heading

    @property
    def quotes(self) -> list[Quote]:
        after = self.file.after or {}
        lines = dict.fromkeys((row.cell, row.line) for row in self.rows if row.mark != "-")
        quotes = []
        for (cell, _), run in groupby(enumerate(lines), lambda item: (item[1][0], item[1][1] - item[0])):
            numbers = [line for _, (_, line) in run]
            quotes.append(Quote(self.file.path, numbers[0], after[cell][numbers[0] - 1 : numbers[-1]], cell))
        return quotes


Part = list[Excerpt]


def divide(excerpts: Iterable[Excerpt], limit: int) -> list[Part]:
    """Parts of at most `limit` bytes, in the order given, which keeps a folder's files together."""
    parts: list[Part] = []
    room = 0
    for excerpt in excerpts:
        for piece in _cut(excerpt, limit):
            size = byte_size(piece.text) + 2
            if size > room:
                parts.append([])
                room = limit
            parts[-1].append(piece)
            room -= size
    return parts


def paths_in(part: Part) -> list[str]:
    return list(dict.fromkeys(excerpt.file.path for excerpt in part))


def _cut(excerpt: Excerpt, limit: int) -> Iterator[Excerpt]:
    if byte_size(excerpt.text) <= limit or not excerpt.rows:
        yield excerpt
        return
    room = limit - byte_size(excerpt.file.heading) - _FRAME_SIZE
    start = 0
    while start < len(excerpt.rows):
        end = _end_of_stretch(excerpt.rows, start, room)
        rows = excerpt.rows[start:end]
        if any(row.mark != " " for row in rows):
            yield Excerpt(excerpt.file, rows, is_whole=False)
        start = end


def _end_of_stretch(rows: list[Row], start: int, room: int) -> int:
    """As far as there is room, or in the latter half of that, the last place that parts no block of code."""
    for end in range(start, len(rows)):
        room -= byte_size(rows[end].shown) + 1
        if rows[end].cell and (end == start or rows[end].cell != rows[end - 1].cell):
            room -= _CELL_MARK_SIZE
        if room < 0 and end > start:
            return max(range(end, (start + end) // 2, -1), key=lambda at: _fitness_as_start(rows, at))
    return len(rows)


def _fitness_as_start(rows: list[Row], at: int) -> tuple[bool, bool, int]:
    row = rows[at]
    follows_blank = bool(row.text.strip()) and not rows[at - 1].text.strip()
    indent = len(row.text) - len(row.text.lstrip())
    return row.follows_gap, follows_blank, -indent if follows_blank else 0

"""A diff as rows, numbered as the file now is, so that a model can cite them."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from agent.conversation.quotes import Cells
from agent.workspace.diff import diff_hunks

_LONGEST_ROW = 600  # Bytes. A longer line goes on in further rows, so that any window can take it whole.


class Row(NamedTuple):
    mark: Literal["+", "-", " "]
    cell: int
    line: int  # A removed row has the number that it had, and is shown without it.
    text: str
    follows_gap: bool = False
    is_continuation: bool = False

    @property
    def shown(self) -> str:
        number = "" if self.mark == "-" else self.line
        gap = "...\n" if self.follows_gap else ""
        return f"{gap}{self.mark}{number}\t{'[line goes on]' if self.is_continuation else ''}{self.text}"


def diff_rows(before: Cells, after: Cells, context: int) -> list[Row]:
    """The changed lines, with `context` lines around each."""
    rows = list(_all_rows(_flat(before), _flat(after)))
    changed = (at for at, row in enumerate(rows) if row.mark != " ")
    near = {at for middle in changed for at in range(middle - context, middle + context + 1)}
    kept: list[Row] = []
    for at, row in enumerate(rows):
        if at in near:
            kept += _pieces(row._replace(follows_gap=bool(kept) and at - 1 not in near))
    return kept


def render_rows(rows: Iterable[Row]) -> str:
    lines = []
    for cell, group in groupby(rows, lambda row: row.cell):
        if cell:
            lines.append(f"[cell {cell}]")
        lines += [row.shown for row in group]
    return "\n".join(lines)


def _flat(cells: Cells) -> list[Row]:
    return [Row(" ", cell, line, text) for cell in cells for line, text in enumerate(cells[cell], 1)]


def _all_rows(old: list[Row], new: list[Row]) -> Iterator[Row]:
    for hunk in diff_hunks([row.text for row in old], [row.text for row in new]):
        present = new[hunk.new_start : hunk.new_end]
        if hunk.is_equal:
            yield from present
        else:
            yield from (row._replace(mark="-") for row in old[hunk.old_start : hunk.old_end])
            yield from (row._replace(mark="+") for row in present)


def _pieces(row: Row) -> Iterator[Row]:
    rest = row.text
    while True:
        piece = rest[:_LONGEST_ROW].encode()[:_LONGEST_ROW].decode(errors="ignore")
        yield row._replace(text=piece)
        rest = rest[len(piece) :]
        if not rest:
            return
        row = row._replace(follows_gap=False, is_continuation=True)

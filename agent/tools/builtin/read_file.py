from typing import NamedTuple

from agent.conversation.quotes import Quote
from agent.errors import ToolError
from agent.permissions.effects import Effect
from agent.sizes import size_of
from agent.tools.arguments import Arguments, Count
from agent.tools.base import Result, Tool, ToolContext

_LONGEST_LINE = 5000
_FOOTER_SIZE = 120  # Bytes, besides the path.


class ReadArguments(Arguments):
    path: str
    start_line: Count = 1
    end_line: Count = 0


class _Line(NamedTuple):
    cell: int
    number: int  # Each cell of a notebook numbers its own lines.
    text: str


class ReadFile(Tool[ReadArguments]):
    name = "read_file"
    description = "Read a file, or a range of it, with line numbers."
    arguments = ReadArguments
    effect = Effect.READ
    label = "Read"

    async def run(self, arguments: ReadArguments, context: ToolContext) -> Result:
        path = context.files.resolve(arguments.path)
        cells = context.files.view(path).cells
        lines = [_Line(cell, number, text) for cell in cells for number, text in enumerate(cells[cell], 1)]
        if not lines:
            return Result(f"{path} is empty.", "empty", [Quote(path, 1, [])])
        start = max(arguments.start_line, 1)
        end = min(arguments.end_line or len(lines), len(lines))
        if start > end:
            asked = f"{arguments.start_line}-{arguments.end_line or ''}"
            raise ToolError(f"There are no lines {asked}. {path} has {len(lines)} lines.")
        rows, quotes = _fit(path, lines[start - 1 : end], context.limit)
        last = start + len(rows) - 1
        summary = (
            f"{len(lines)} lines" if len(rows) == len(lines) else f"lines {start}-{last} of {len(lines)}"
        )
        if last < end:
            rows.append(
                f"[{path} has {len(lines)} lines. For the rest, call read_file with start_line={last + 1}.]"
            )
        return Result("\n".join(rows), summary, quotes)


def _fit(path: str, lines: list[_Line], limit: int) -> tuple[list[str], list[Quote]]:
    """A numbered row for each of the first lines that fit in `limit` bytes, and those lines as quotes."""
    longest = min(_LONGEST_LINE, limit // 2)
    room = limit - len(path) - _FOOTER_SIZE
    rows: list[str] = []
    quotes: list[Quote] = []
    for line in lines:
        row = f"{line.number}\t{line.text}"
        is_cut = size_of(line.text) > longest
        if is_cut:
            row = f"{row[: longest // 3]} [cut: the line has {len(line.text)} characters]"
        opens_cell = not quotes or quotes[-1].cell != line.cell
        if opens_cell and line.cell:
            row = f"[cell {line.cell}]\n{row}"
        room -= size_of(row) + 1
        if room < 0 and rows:
            break
        rows.append(row)
        if opens_cell or quotes[-1].cut != is_cut:
            quotes.append(Quote(path, line.number, [], line.cell, is_cut))
        quotes[-1].lines.append(line.text)
    return rows, quotes

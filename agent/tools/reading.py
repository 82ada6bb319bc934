"""Tools that look at files and folders."""

import os

from agent.context.ledger import Quote
from agent.conversation.messages import size_of
from agent.tools.base import Bench, Result
from agent.workspace.files import ToolError

_LONGEST_LINE = 5000


def read_file(bench: Bench, path: str, start_line: int = 1, end_line: int = 0) -> Result:
    """Read a file, or a range of it, with line numbers."""
    path = bench.files.resolve(path)
    # A notebook reads as its cells, one after another; each numbers its own lines.
    rows = [
        (cell, number, line)
        for cell, lines in bench.files.cells(path).items()
        for number, line in enumerate(lines, 1)
    ]
    start, end = max(start_line, 1), min(end_line or len(rows), len(rows))
    if not rows:
        return Result(f"{path} is empty.", "empty", [Quote(path, 1, [])])
    if start > end:
        raise ToolError(f"There are no lines {start_line}-{end_line or ''}. {path} has {len(rows)} lines.")
    shown, quotes, room = list[str](), list[Quote](), bench.limit - len(path) - 120
    for cell, number, line in rows[start - 1 : end]:
        cut = size_of(line) > min(_LONGEST_LINE, bench.limit // 2)
        text = f"{number}\t{line}"
        if cut:
            text = f"{text[: min(_LONGEST_LINE, bench.limit // 2) // 3]} [cut: the line has {len(line)} characters]"
        if cell and (not quotes or quotes[-1].cell != cell):
            text = f"[cell {cell}]\n{text}"
        room -= size_of(text) + 1
        if room < 0 and shown:
            break
        shown.append(text)
        if not quotes or (quotes[-1].cell, quotes[-1].cut) != (cell, cut):
            quotes.append(Quote(path, number, [], cell, cut))
        quotes[-1].lines.append(line)
    last = start + len(shown) - 1
    if last < end:
        shown.append(
            f"[{path} has {len(rows)} lines. For the rest, call read_file with start_line={last + 1}.]"
        )
    whole = len(rows) == last - start + 1
    return Result(
        "\n".join(shown), f"{len(rows)} lines" if whole else f"lines {start}-{last} of {len(rows)}", quotes
    )


def list_directory(bench: Bench, path: str = ".") -> Result:
    """List one folder."""
    folder = bench.files.root / bench.files.resolve(path)
    if not folder.is_dir():
        raise ToolError(f"{path} is not a folder." + (" Use read_file." if folder.exists() else ""))
    with os.scandir(folder) as entries:
        names = sorted((not entry.is_dir(), entry.name) for entry in entries if entry.name != ".git")
    listed = [name if is_file else f"{name}/" for is_file, name in names]
    return Result("\n".join(listed) or "The folder is empty.", f"{len(listed)} entries")

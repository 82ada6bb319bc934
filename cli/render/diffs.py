"""Diffs: with line numbers and syntax colours at a terminal, and as a patch in a pipe."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from agent.permissions.effects import TextChange
from agent.undo.commands import FileDiff, TurnFilter, last_changes
from cli.render.plain import escape_controls, print_json, warn
from cli.render.screen import escaped_text
from indexer.common.line_diff import unified_diff
from indexer.common.text import decode, is_binary, pluralize

_HUNK_HEADER = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_STYLES = {"+": "green", "-": "red", " ": "dim"}
_MAX_HIGHLIGHTED_SIZE = 100_000  # Characters. Lexing more would delay the turn.
_FOLDED_ROWS = 16
_GUTTER_WIDTH = 5  # Without the digits.
_TAB_SIZE = 4


class _Row(NamedTuple):
    mark: str  # "+", "-", " ", or "" between hunks.
    number: int = 0  # In the old text for a removed line, and otherwise in the new.
    text: str = ""


@dataclass
class DiffView:
    """The changes of one call. With a `fold_hint`, a long diff is cut short, and ends with that hint."""

    changes: Sequence[TextChange]
    fold_hint: str = ""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        diffs = {change: list(_diff_rows(change)) for change in self.changes}
        total = sum(map(len, diffs.values()))
        left = limit = _FOLDED_ROWS if self.fold_hint and total > _FOLDED_ROWS + 2 else total
        for change, rows in diffs.items():
            if shown := rows[:left]:
                left -= len(shown)
                yield from [escaped_text(f"  {change.path}", "bold")] if len(diffs) > 1 else []
                yield from self._render_rows(change, shown, console, options.max_width)
        if total > limit:
            yield Text(f"  … {pluralize(total - limit, 'more line')} ({self.fold_hint})", "dim")

    def _render_rows(
        self, change: TextChange, rows: list[_Row], console: Console, width: int
    ) -> Iterator[Text]:
        highlighted = _highlight(change, max((row.number for row in rows if row.mark == "+"), default=0))
        digits = len(str(max(row.number for row in rows)))
        width = max(width - digits - _GUTTER_WIDTH, 1)
        for row in rows:
            style = _STYLES.get(row.mark, "dim")
            is_highlighted = row.mark == "+" and row.number <= len(highlighted)
            text = highlighted[row.number - 1] if is_highlighted else escaped_text(row.text, style)
            text.expand_tabs(_TAB_SIZE)
            if self.fold_hint:
                text.truncate(2 * width, overflow="ellipsis")
            for position, line in enumerate(text.wrap(console, width, overflow="fold")):
                number = "" if position else row.number or "⋮"
                yield Text.assemble((f"  {number:>{digits}} {row.mark} ", style), line)


def _highlight(change: TextChange, count: int) -> list[Text]:
    """Highlight the first lines of the new text. A lexer must start at the top to know what is a string."""
    from rich.syntax import Syntax  # Slow to import, and many turns edit nothing.

    code = "\n".join(change.after.replace("\r\n", "\n").split("\n")[:count])
    if not code or len(code) > _MAX_HIGHLIGHTED_SIZE:
        return []
    syntax = Syntax("", Syntax.guess_lexer(change.path), theme="ansi_dark", tab_size=_TAB_SIZE)
    return list(syntax.highlight(escape_controls(code)).split(allow_blank=True))


def _diff_rows(change: TextChange) -> Iterator[_Row]:
    lines = unified_diff("", change.before, change.after).replace("\r\n", "\n").split("\n")
    old = new = 0
    for position, line in enumerate(islice(lines, 2, None)):
        if header := _HUNK_HEADER.match(line):
            old, new = map(int, header.groups())
            yield from [_Row("")] if position else []
        elif (mark := line[:1]) in _STYLES:
            yield _Row(mark, old if mark == "-" else new, line[1:])
            old += mark != "+"
            new += mark != "-"


def print_diff(console: Console, change: TextChange, note: str = "") -> None:
    """Print a whole diff under its path."""
    note = note or ("no text changes" if change.before == change.after else "")
    console.print(Text.assemble(escaped_text(change.path, "bold"), (note and f"  {note}", "dim")))
    console.print(DiffView([change]))


def show_last_changes(
    root: Path, as_json: bool = False, wanted: TurnFilter = lambda turn: True, all_turns: bool = False
) -> None:
    """Show the changes of the last turn, or with `all_turns` of its whole conversation."""
    changes = last_changes(root, wanted, all_turns)
    if as_json:
        files = [{"path": file.path, "status": file.status, "diff": _as_patch(file)} for file in changes]
        print_json({"files": files})
        return
    if not changes:
        warn("There is no turn to show, or the last one changed no file.")
    elif sys.stdout.isatty() and not all_turns and not any(map(_has_text, changes)):
        warn("The last turn changed no text, so this is all that its conversation changed.")
        changes = last_changes(root, wanted, all_turns=True)
    for file in changes:
        if sys.stdout.isatty() and _has_text(file):
            change = TextChange(file.path, _decode(file.before), _decode(file.after) or "")
            print_diff(Console(), change, "" if file.status == "modified" else file.status)
        else:  # Carriage returns are kept, so that `git apply` takes it.
            print("\r\n".join(escape_controls(part) for part in _as_patch(file).split("\r\n")), end="")


def _has_text(file: FileDiff) -> bool:
    has_before = file.before is not None or file.status == "added"
    has_after = file.after is not None or file.status == "deleted"
    return has_before and has_after and not (is_binary(file.before or b"") or is_binary(file.after or b""))


def _as_patch(file: FileDiff) -> str:
    diff = unified_diff(file.path, _decode(file.before), _decode(file.after)) if _has_text(file) else ""
    return diff or f"{file.path}: {file.status}, with no text to compare\n"


def _decode(data: bytes | None) -> str | None:
    return None if data is None else decode(data).raw

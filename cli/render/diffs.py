"""Unified diffs, coloured at a terminal: of a proposed edit, or of all that the last turn changed."""

import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

from agent.undo.commands import FileDiff, TurnFilter, last_changes
from cli.render.plain import escape_controls, print_json, warn
from indexer.common.line_diff import unified_diff
from indexer.common.text import decode, is_binary

_STYLES = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}
_HEADER_ROWS = 2


def colorize_diff(diff: str) -> Text:
    rows = escape_controls(diff.replace("\r\n", "\n")).removesuffix("\n").split("\n")
    header = [Text(row, "bold") for row in rows[:_HEADER_ROWS]]
    hunks = [Text(row, _STYLES.get(row[:1], "")) for row in rows[_HEADER_ROWS:]]
    return Text("\n").join(header + hunks)


def show_last_changes(root: Path, as_json: bool = False, wanted: TurnFilter = lambda turn: True) -> None:
    changes = last_changes(root, wanted)
    if as_json:
        files = [{"path": file.path, "status": file.status, "diff": _format_change(file)} for file in changes]
        print_json({"files": files})
        return
    if not changes:
        warn("There is no turn to show, or the last one changed no file.")
    for change in changes:
        diff = _format_change(change)
        if sys.stdout.isatty():
            Console().print(colorize_diff(diff), soft_wrap=True)
        else:  # Carriage returns are kept, so that `git apply` takes it.
            print("\r\n".join(escape_controls(part) for part in diff.split("\r\n")), end="")


def _format_change(change: FileDiff) -> str:
    has_before = change.before is not None or change.status == "added"
    has_after = change.after is not None or change.status == "deleted"
    is_either_binary = is_binary(change.before or b"") or is_binary(change.after or b"")
    diff = ""
    if has_before and has_after and not is_either_binary:
        diff = unified_diff(change.path, _decode(change.before), _decode(change.after))
    return diff or f"{change.path}: {change.status}, with no text to compare\n"


def _decode(data: bytes | None) -> str | None:
    return None if data is None else decode(data).raw

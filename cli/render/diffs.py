"""Unified diffs, coloured at a terminal: of a proposed edit, or of all that the last turn changed."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.text import Text

from agent.undo.commands import FileDiff, TurnFilter, last_changes
from agent.workspace.diff import Hunk, diff_hunks
from cli.render.plain import escape_controls, print_json, warn
from indexer.common.text import decode, is_binary

_STYLES = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}
_HEADER_ROWS = 2
_CONTEXT_LINES = 3


def unified_diff(path: str, before: str | None, after: str | None) -> str:
    """Return a file's change as a unified diff. None means that the file does not exist."""
    old_name = "/dev/null" if before is None else f"a/{path}"
    new_name = "/dev/null" if after is None else f"b/{path}"
    old = _split_lines(before)
    new = _split_lines(after)
    rows = [row for group in _group_hunks(diff_hunks(old, new)) for row in _format_group(group, old, new)]
    if rows:
        rows = [f"--- {old_name}\n", f"+++ {new_name}\n", *rows]
    return "".join(row if row.endswith("\n") else f"{row}\n\\ No newline at end of file\n" for row in rows)


def colorize_diff(diff: str) -> Text:
    rows = escape_controls(diff.replace("\r\n", "\n")).removesuffix("\n").split("\n")
    header = [Text(row, "bold") for row in rows[:_HEADER_ROWS]]
    hunks = [Text(row, _STYLES.get(row[:1], "")) for row in rows[_HEADER_ROWS:]]
    return Text("\n").join(header + hunks)


def _group_hunks(hunks: list[Hunk]) -> list[list[Hunk]]:
    """Group the changed hunks whose context lines would touch. difflib is not used, as it is quadratic."""
    groups: list[list[Hunk]] = []
    for hunk in hunks:
        if hunk.is_equal:
            continue
        if not groups or hunk.old_start - groups[-1][-1].old_end > 2 * _CONTEXT_LINES:
            groups.append([])
        groups[-1].append(hunk)
    return groups


def _format_group(group: list[Hunk], old: list[str], new: list[str]) -> Iterator[str]:
    first, last = group[0], group[-1]
    context_before = min(_CONTEXT_LINES, first.old_start)
    context_after = min(_CONTEXT_LINES, len(old) - last.old_end)
    old_range = _format_range(first.old_start - context_before, last.old_end + context_after)
    new_range = _format_range(first.new_start - context_before, last.new_end + context_after)
    yield f"@@ -{old_range} +{new_range} @@\n"
    position = first.old_start - context_before
    for hunk in group:
        yield from (f" {line}" for line in old[position : hunk.old_start])
        yield from (f"-{line}" for line in old[hunk.old_start : hunk.old_end])
        yield from (f"+{line}" for line in new[hunk.new_start : hunk.new_end])
        position = hunk.old_end
    yield from (f" {line}" for line in old[position : position + context_after])


def _format_range(start: int, end: int) -> str:
    """Format a slice for a hunk header, where an empty range is named by the line before it."""
    if end - start == 1:
        return str(end)
    return f"{start + 1 if end > start else start},{end - start}"


def _split_lines(text: str | None) -> list[str]:
    """Split text into lines with their endings. As in git, only a line feed ends a line."""
    return re.findall(r"[^\n]*\n|[^\n]+", text or "")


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
    diff = (
        unified_diff(change.path, _decode(change.before), _decode(change.after))
        if _has_text_on_both_sides(change)
        else ""
    )
    return diff or f"{change.path}: {change.status}, with no text to compare\n"


def _has_text_on_both_sides(change: FileDiff) -> bool:
    has_before = change.before is not None or change.status == "added"
    has_after = change.after is not None or change.status == "deleted"
    is_either_binary = is_binary(change.before or b"") or is_binary(change.after or b"")
    return has_before and has_after and not is_either_binary


def _decode(data: bytes | None) -> str | None:
    return None if data is None else decode(data).raw

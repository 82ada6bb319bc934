"""Unified diffs, coloured at a terminal."""

import re
from collections.abc import Iterator

from rich.text import Text

from agent.workspace.diff import Hunk, diff_hunks
from cli.views.plain import inert

_STYLES = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}
_HEADER_ROWS = 2
_CONTEXT = 3  # Lines.


def patch(path: str, before: str | None, after: str | None) -> str:
    """A file's change as a unified diff. None stands for a file that does not exist."""
    old_name = "/dev/null" if before is None else f"a/{path}"
    new_name = "/dev/null" if after is None else f"b/{path}"
    old = _lines(before)
    new = _lines(after)
    rows = [row for group in _groups(diff_hunks(old, new)) for row in _rows(group, old, new)]
    if rows:
        rows = [f"--- {old_name}\n", f"+++ {new_name}\n", *rows]
    return "".join(row if row.endswith("\n") else f"{row}\n\\ No newline at end of file\n" for row in rows)


def coloured(diff: str) -> Text:
    rows = inert(diff.replace("\r\n", "\n")).removesuffix("\n").split("\n")
    header = [Text(row, "bold") for row in rows[:_HEADER_ROWS]]
    hunks = [Text(row, _STYLES.get(row[:1], "")) for row in rows[_HEADER_ROWS:]]
    return Text("\n").join(header + hunks)


def _groups(hunks: list[Hunk]) -> list[list[Hunk]]:
    """The hunks that differ, together where their context would touch. difflib's own comparison is quadratic."""
    groups: list[list[Hunk]] = []
    for hunk in hunks:
        if hunk.is_equal:
            continue
        if not groups or hunk.old_start - groups[-1][-1].old_end > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(hunk)
    return groups


def _rows(group: list[Hunk], old: list[str], new: list[str]) -> Iterator[str]:
    first, last = group[0], group[-1]
    lead = min(_CONTEXT, first.old_start)
    trail = min(_CONTEXT, len(old) - last.old_end)
    old_range = _range(first.old_start - lead, last.old_end + trail)
    new_range = _range(first.new_start - lead, last.new_end + trail)
    yield f"@@ -{old_range} +{new_range} @@\n"
    done = first.old_start - lead
    for hunk in group:
        yield from (f" {line}" for line in old[done : hunk.old_start])
        yield from (f"-{line}" for line in old[hunk.old_start : hunk.old_end])
        yield from (f"+{line}" for line in new[hunk.new_start : hunk.new_end])
        done = hunk.old_end
    yield from (f" {line}" for line in old[done : done + trail])


def _range(start: int, end: int) -> str:
    """A slice in the form of a hunk's header, where an empty one is named by the line before it."""
    if end - start == 1:
        return str(end)
    return f"{start + 1 if end > start else start},{end - start}"


def _lines(text: str | None) -> list[str]:
    """Lines with their endings. As for git, only a line feed ends one."""
    return re.findall(r"[^\n]*\n|[^\n]+", text or "")

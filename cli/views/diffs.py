"""Unified diffs, coloured at a terminal."""

import re
from difflib import unified_diff

from rich.text import Text

from cli.views.plain import inert

_STYLES = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}
_HEADER_ROWS = 2


def patch(path: str, before: str | None, after: str | None) -> str:
    """A file's change as a unified diff. None stands for a file that does not exist."""
    old_name = "/dev/null" if before is None else f"a/{path}"
    new_name = "/dev/null" if after is None else f"b/{path}"
    rows = unified_diff(_lines(before), _lines(after), old_name, new_name)
    return "".join(row if row.endswith("\n") else f"{row}\n\\ No newline at end of file\n" for row in rows)


def coloured(diff: str) -> Text:
    rows = inert(diff.replace("\r\n", "\n")).removesuffix("\n").split("\n")
    header = [Text(row, "bold") for row in rows[:_HEADER_ROWS]]
    hunks = [Text(row, _STYLES.get(row[:1], "")) for row in rows[_HEADER_ROWS:]]
    return Text("\n").join(header + hunks)


def _lines(text: str | None) -> list[str]:
    """Lines with their endings. As for git, only a line feed ends one."""
    return re.findall(r"[^\n]*\n|[^\n]+", text or "")

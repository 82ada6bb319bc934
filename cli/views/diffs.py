"""Unified diffs, coloured at a terminal."""

import re
from difflib import unified_diff

from rich.text import Text

from cli.views.plain import inert

_STYLES = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}


def patch(path: str, before: str | None, after: str | None) -> str:
    """None stands for a file that does not exist."""
    sides = [re.findall(r"[^\n]*\n|[^\n]+", text or "") for text in (before, after)]
    names = [
        "/dev/null" if text is None else f"{side}/{path}" for side, text in (("a", before), ("b", after))
    ]
    rows = unified_diff(sides[0], sides[1], names[0], names[1])
    return "".join(row if row.endswith("\n") else f"{row}\n\\ No newline at end of file\n" for row in rows)


def coloured(diff: str) -> Text:
    rows = inert(diff.replace("\r\n", "\n")).removesuffix("\n").split("\n")
    styles = ["bold", "bold", *(_STYLES.get(row[:1], "") for row in rows[2:])]
    return Text("\n").join(Text(row, style) for row, style in zip(rows, styles, strict=False))

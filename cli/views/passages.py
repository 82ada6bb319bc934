"""Passages: numbered, coloured and linked at a terminal, plain in a pipe."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cli.views.plain import inert, say
from indexer.base.passages import Context, Passage, location, render_context

if TYPE_CHECKING:
    from rich.text import Text

_PREVIEW_LINES = 12


def show_passages(root: Path, passages: Sequence[Passage], query: str = "") -> None:
    """Given the query, a terminal gets only the part of each passage that matches it best."""
    if not sys.stdout.isatty():
        for passage in passages:
            say(f"{location(passage)}  {passage['symbol']}".rstrip() + _signals(passage, "\n# "))
            say(passage["text"] + "\n")
        return

    from rich.console import Console
    from rich.syntax import Syntax
    from rich.text import Text

    console = Console()
    for passage in passages:
        lines = inert(passage["text"]).split("\n")
        first = _best_window(lines, query) if query else 0
        last = min(first + _PREVIEW_LINES, len(lines)) if query else len(lines)
        console.print(
            Text.assemble(link(root, passage), "  ", (inert(passage["symbol"]), "bold")), soft_wrap=True
        )
        if "signals" in passage:
            console.print(Text(_signals(passage), "yellow"))
        syntax = Syntax(
            "\n".join(lines),
            passage["language"],
            theme="ansi_dark",
            line_numbers=True,
            start_line=passage["start_line"],
            line_range=(first + 1, last),
            word_wrap=not query,
        )
        console.print(syntax)
        console.print()


def show_context(root: Path, packed: Context) -> None:
    if sys.stdout.isatty():
        show_passages(root, packed["passages"])
        packed = {**packed, "passages": []}
    if rest := render_context(packed):
        say(rest.rstrip("\n"))


def show_lines(root: Path, matches: Sequence[Mapping[str, Any]]) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console()
    for match in matches:
        place = link(root, {**match, "start_line": match["line"]})
        label = (
            place if console.is_terminal else _label(match["path"], {**match, "start_line": match["line"]})
        )
        symbol = (inert(f"  {match['symbol']}".rstrip()), "bold")
        console.print(Text.assemble("  ", label, symbol, "  ", inert(match["text"].strip())), soft_wrap=True)


def link(root: Path, place: Mapping[str, Any], style: str = "cyan") -> "Text":
    """`path:line` from the current folder, which terminals and editors make clickable."""
    from rich.style import Style
    from rich.text import Text

    file = root / place["path"]
    return Text(
        _label(os.path.relpath(file), place),
        Style.parse(style) + Style(link=f"{file.as_uri()}#{place['start_line']}"),
    )


def _label(path: str, place: Mapping[str, Any]) -> str:
    start, end = place["start_line"], place.get("end_line")
    last = f"-{end}" if end and end > start else ""
    return inert(f"{path}:{start}{last}" + (f" (cell {place['cell']})" if "cell" in place else ""))


def _signals(passage: Passage, lead: str = "") -> str:
    if "signals" not in passage:
        return ""
    shares = sorted(passage["signals"].items(), key=lambda item: -item[1])
    return f"{lead}{passage['score']:.2f} = " + ", ".join(f"{name} {share:+.2f}" for name, share in shares)


def _best_window(lines: list[str], query: str) -> int:
    wanted = {word[:5] for word in query.lower().split()[:50] if len(word) > 3} or {query.lower()}
    hits = [sum(word in line.lower() for word in wanted) for line in lines]
    starts = range(max(len(lines) - _PREVIEW_LINES, 0) + 1)
    # Of equal windows, prefer one whose matches start near its top.
    return max(starts, key=lambda at: (sum(hits[at : at + _PREVIEW_LINES]), sum(hits[at : at + 3])))

"""Code passages and their locations: highlighted and linked at a terminal, and plain in a pipe."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cli.render.plain import escape_controls, say
from indexer.common.source_names import disk_path, labelled_path
from indexer.passages import format_location, render_context
from indexer.protocol import CodeContext, Passage

if TYPE_CHECKING:
    from rich.syntax import Syntax
    from rich.text import Text

LineSpan = Mapping[str, Any]  # `path` and `start_line`, and perhaps `end_line` and `cell`.

_PREVIEW_LINES = 12
_LINES_ABOVE = 3  # How much of a preview comes before the best line.


def show_passages(root: Path, passages: Sequence[Passage]) -> None:
    """Print passages. At a terminal, a search hit is cut to the lines around its best line."""
    if sys.stdout.isatty():
        _show_styled(root, passages)
        return
    for passage in passages:
        say(f"{format_location(passage)}  {passage['symbol']}".rstrip())
        if "signals" in passage:
            say(f"# {_explain_score(passage)}")
        say(passage["text"] + "\n")


def show_context(root: Path, context: CodeContext) -> None:
    if sys.stdout.isatty():
        _show_styled(root, context["passages"])
        context = {**context, "passages": []}
    rest = render_context(context)
    if rest:
        say(rest.rstrip("\n"))


def file_link(root: Path, span: LineSpan, style: str = "cyan") -> "Text":
    """Format a location as a clickable `path:line`, relative to the current folder.

    A location in another source is prefixed with that source's name, and still links to its file.
    """
    from rich.style import Style
    from rich.text import Text

    file = root / disk_path(span)
    target = Style(link=f"{file.as_uri()}#{span['start_line']}")
    return Text(format_span(display_path(root, span), span), Style.parse(style) + target)


def display_path(root: Path, span: LineSpan) -> str:
    return labelled_path(span) if span.keys() & {"source", "file"} else os.path.relpath(root / span["path"])


def format_span(path: str, span: LineSpan, separator: str = ":") -> str:
    """Format a location as `path:3`, `path:3-9` or `path:3-9 (cell 2)`."""
    start = span["start_line"]
    end = span.get("end_line") or start
    lines = f"{start}-{end}" if end > start else f"{start}"
    cell = f" (cell {span['cell']})" if "cell" in span else ""
    return escape_controls(f"{path}{separator}{lines}{cell}")


def _show_styled(root: Path, passages: Sequence[Passage]) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console()
    for passage in passages:
        title = Text.assemble(file_link(root, passage), "  ", (escape_controls(passage["symbol"]), "bold"))
        if "reason" in passage:
            title.append(f"  {escape_controls(passage['reason'])}", "dim")
        console.print(title, soft_wrap=True)
        if "signals" in passage:
            console.print(Text(_explain_score(passage), "yellow"))
        console.print(_highlight(passage))
        console.print()


def _highlight(passage: Passage) -> "Syntax":
    from rich.syntax import Syntax

    is_search_hit = "line" in passage
    return Syntax(
        escape_controls(passage["text"]),
        passage["language"],
        theme="ansi_dark",
        line_numbers=True,
        start_line=passage["start_line"],
        line_range=_preview_range(passage) if is_search_hit else None,
        word_wrap=not is_search_hit,
    )


def _explain_score(passage: Passage) -> str:
    """Format the score as a sum of its signals, the largest first."""
    signals = passage["signals"]
    names = sorted(signals, key=signals.__getitem__, reverse=True)
    shares = ", ".join(f"{name} {signals[name]:+.2f}" for name in names)
    return f"{passage['score']:.2f} = {shares}"


def _preview_range(passage: Passage) -> tuple[int, int]:
    """Return the first and last line to show, counted from 1 within the passage."""
    start = passage["start_line"]
    last_start = passage["end_line"] - _PREVIEW_LINES + 1
    first = max(min(passage["line"] - _LINES_ABOVE, last_start), start) - start + 1
    return first, first + _PREVIEW_LINES - 1

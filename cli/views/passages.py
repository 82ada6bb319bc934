"""Passages: numbered, coloured and linked at a terminal, plain in a pipe, where rich is never imported."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cli.views.plain import inert, say
from indexer.common.passages import Context, Passage, location, render_context
from indexer.common.source_names import disk_path, labelled_path

if TYPE_CHECKING:
    from rich.syntax import Syntax
    from rich.text import Text

Place = Mapping[str, Any]  # `path` and `start_line`, and perhaps `end_line` and `cell`.

_PREVIEW_LINES = 12
_LINES_ABOVE = 3  # Of a preview, above the best line.


def show_passages(root: Path, passages: Sequence[Passage]) -> None:
    """A terminal gets only the part of each hit that is around its best line."""
    if sys.stdout.isatty():
        _show_styled(root, passages)
    else:
        _show_plain(passages)


def show_context(root: Path, packed: Context) -> None:
    if sys.stdout.isatty():
        _show_styled(root, packed["passages"])
        packed = {**packed, "passages": []}
    rest = render_context(packed)
    if rest:
        say(rest.rstrip("\n"))


def link(root: Path, place: Place, style: str = "cyan") -> "Text":
    """A place as `path:line` from the current folder, which terminals and editors make clickable.

    One in another source is shown after that source's name, and still leads to its file.
    """
    from rich.style import Style
    from rich.text import Text

    file = root / disk_path(place)
    target = Style(link=f"{file.as_uri()}#{place['start_line']}")
    return Text(label(shown_path(root, place), place), Style.parse(style) + target)


def shown_path(root: Path, place: Place) -> str:
    return (
        labelled_path(place) if place.keys() & {"source", "file"} else os.path.relpath(root / place["path"])
    )


def label(path: str, place: Place, separator: str = ":") -> str:
    """A place as `path:3`, `path:3-9` or `path:3-9 (cell 2)`."""
    start = place["start_line"]
    end = place.get("end_line") or start
    lines = f"{start}-{end}" if end > start else f"{start}"
    cell = f" (cell {place['cell']})" if "cell" in place else ""
    return inert(f"{path}{separator}{lines}{cell}")


def _show_plain(passages: Sequence[Passage]) -> None:
    for passage in passages:
        say(f"{location(passage)}  {passage['symbol']}".rstrip())
        if "signals" in passage:
            say(f"# {_explanation(passage)}")
        say(passage["text"] + "\n")


def _show_styled(root: Path, passages: Sequence[Passage]) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console()
    for passage in passages:
        title = Text.assemble(link(root, passage), "  ", (inert(passage["symbol"]), "bold"))
        if "reason" in passage:
            title.append(f"  {inert(passage['reason'])}", "dim")
        console.print(title, soft_wrap=True)
        if "signals" in passage:
            console.print(Text(_explanation(passage), "yellow"))
        console.print(_code(passage))
        console.print()


def _code(passage: Passage) -> "Syntax":
    from rich.syntax import Syntax

    text = inert(passage["text"])
    return Syntax(
        text,
        passage["language"],
        theme="ansi_dark",
        line_numbers=True,
        start_line=passage["start_line"],
        line_range=_preview(passage) if "line" in passage else None,
        word_wrap="line" not in passage,
    )


def _explanation(passage: Passage) -> str:
    """The score as a sum of its signals, the largest first."""
    signals = passage["signals"]
    names = sorted(signals, key=signals.__getitem__, reverse=True)
    shares = ", ".join(f"{name} {signals[name]:+.2f}" for name in names)
    return f"{passage['score']:.2f} = {shares}"


def _preview(passage: Passage) -> tuple[int, int]:
    """The first and last line to show, counted from 1 within the passage."""
    start = passage["start_line"]
    latest = passage["end_line"] - _PREVIEW_LINES + 1
    first = max(min(passage["line"] - _LINES_ABOVE, latest), start) - start + 1
    return first, first + _PREVIEW_LINES - 1

"""Prints above the input line. prompt_toolkit's own way lets keys echo into the text while it prints."""

import asyncio
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout

from prompt_toolkit import Application
from prompt_toolkit.formatted_text import ANSI
from rich.cells import cell_len
from rich.console import Console, Group, RenderableType

from cli.views.screen import THEME, Screen

_LINK = re.compile(r"\x1b\]8;.*?\x1b\\")


class ChatApplication(Application[None]):
    rows_above: Sequence[str] = ()  # The text of the redrawn rows over the input line.

    def _on_resize(self) -> None:
        """A terminal that gets narrower wraps those rows, so the region to erase starts higher than it did."""
        columns = self.output.get_size().columns
        self.output.cursor_up(sum(max(cell_len(row) - 1, 0) // columns for row in self.rows_above))
        super()._on_resize()


class Transcript(io.TextIOBase):
    """Stands in for standard output and standard error. Whole lines are written at the loop's next turn."""

    encoding = "utf-8"

    def __init__(self, app: Application[None]) -> None:
        self._app = app
        self._loop = asyncio.get_running_loop()
        self._unwritten = ""
        self.is_held = False

    @contextmanager
    def capturing(self) -> Iterator[None]:
        try:
            with redirect_stdout(self), redirect_stderr(self):
                yield
        finally:
            self._write_lines()

    @contextmanager
    def held(self) -> Iterator[None]:
        """While another program has the terminal."""
        self.is_held = True
        try:
            yield
        finally:
            self.is_held = False
            self._loop.call_soon(self._write_lines)

    def write(self, text: str) -> int:
        self._unwritten += text
        self._loop.call_soon_threadsafe(self._write_lines)
        return len(text)

    def isatty(self) -> bool:
        return True

    def _write_lines(self) -> None:
        lines, newline, rest = self._unwritten.rpartition("\n")
        if self.is_held or not newline:
            return
        self._unwritten = rest
        output = self._app.output
        if self._app.is_running:
            self._app.renderer.erase()
            output.enable_bracketed_paste()  # Erasing turns it off, and a paste may come before the redraw.
        output.write_raw(lines + newline)
        output.flush()
        self._app.invalidate()


class LiveScreen(Screen):
    """A turn's screen, whose redrawn region is a part of the chat's layout."""

    has_bars = False

    def __init__(self) -> None:
        super().__init__()
        self.drawn: RenderableType | None = None

    def draw(self, what: RenderableType) -> None:
        self.drawn = what

    def clear(self) -> None:
        self.drawn = None


def rendered(what: list[RenderableType], columns: int, rows: int) -> ANSI:
    """What rich would print, for a window of prompt_toolkit's."""
    console = Console(file=io.StringIO(), width=columns, height=rows, force_terminal=True, theme=THEME)
    with console.capture() as captured:
        console.print(Group(*what))
    return ANSI(_LINK.sub("", captured.get()).removesuffix("\n"))

"""The two consoles of a turn, and the one region under them that is redrawn."""

import sys

from rich.console import Console, RenderableType
from rich.live import Live
from rich.text import Text
from rich.theme import Theme

THEME = Theme(
    {"markdown.code": "cyan", "markdown.h1": "bold underline", "markdown.h2": "bold", "markdown.h3": "bold"}
)


class Screen:
    has_bars = True  # Whether progress bars may redraw rows of their own.

    def __init__(self) -> None:
        self.out = Console(theme=THEME)
        self.err = Console(stderr=True, theme=THEME)
        self._live: Live | None = None

    def line(self, text: Text) -> None:
        """One line on standard error, cut to the terminal's width."""
        if self.err.is_terminal:
            self.err.print(text, no_wrap=True, overflow="ellipsis")
        else:
            self.err.print(text, soft_wrap=True)

    def paragraph(self, text: Text) -> None:
        """Text on standard error, wrapped between words at a terminal."""
        self.err.print(text, soft_wrap=not self.err.is_terminal)

    def draw(self, what: RenderableType) -> None:
        """Show something until the next `draw` or `clear`. A pipe gets nothing."""
        if not sys.stderr.isatty():
            return
        if self._live is None:
            self._live = Live(console=self.err, transient=True, redirect_stdout=False, refresh_per_second=12)
            self._live.start()
        self._live.update(what)

    def clear(self) -> None:
        if self._live:
            self._live.stop()
        self._live = None

"""The model's words as they stream in: Markdown at a terminal, and plain text in a pipe."""

from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment

from cli.views.markdown import Prose, split_finished
from cli.views.plain import inert
from cli.views.screen import Screen

_SPARE_ROWS = 3


class ReplyView:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._unfinished = ""  # The last block at a terminal, or the last piece in a pipe.
        self._is_streaming = False

    def add(self, text: str) -> None:
        is_first = not self._is_streaming
        self._is_streaming = True
        text = text.replace("\r", "")
        if not self._screen.out.is_terminal:
            self._screen.clear()
            self._unfinished = text
            print(inert(text), end="", flush=True)
            return
        finished, self._unfinished = split_finished(self._unfinished + text)
        if is_first or finished:
            self._screen.clear()
            if finished.strip():
                self._screen.out.print(Prose(finished))
            self._screen.out.print()
        self._screen.draw(_LastLines(self._unfinished))

    def end(self) -> None:
        if not self._is_streaming:
            return
        self._screen.clear()
        if self._screen.out.is_terminal:
            self._screen.out.print(Prose(self._unfinished))
            self._screen.out.print()
        elif not self._unfinished.endswith("\n"):
            print(flush=True)
        self._unfinished = ""
        self._is_streaming = False


class _LastLines:
    """As much of an unfinished block as fits the screen; more could not be erased again."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        lines = console.render_lines(Prose(self._text), options, pad=False)
        for line in lines[_SPARE_ROWS - console.height :]:
            yield from line
            yield Segment.line()

"""The prompt_toolkit side of the live terminal: its bottom rows, and printing above them."""

import asyncio
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout

from prompt_toolkit import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText, StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout import (
    BufferControl,
    ConditionalContainer,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    VSplit,
    Window,
)
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.layout.processors import ConditionalProcessor, PasswordProcessor
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output
from rich.cells import cell_len
from rich.console import Console, Group, RenderableType

from cli.chat.terminal import PARTIAL_MODEL
from cli.render.screen import THEME, Screen

_STATUS_INTERVAL = 1.0  # Seconds. A job can end while the chat is idle.
_MAX_INPUT_ROWS = 8
_HYPERLINK = re.compile(r"\x1b\]8;.*?\x1b\\")

GetText = Callable[[], AnyFormattedText]


def chat_layout(
    live_region: GetText,
    draft: Buffer,
    answer: Buffer,
    status: GetText,
    is_asking: Condition,
    is_secret: Condition,
) -> Layout:
    """Stack the live region, the draft, the answer to a question, the completions and the status line."""
    has_draft = Condition(lambda: bool(draft.text))
    hidden = ConditionalProcessor(PasswordProcessor(), is_secret)
    rows = [
        Window(FormattedTextControl(live_region), dont_extend_height=True),
        ConditionalContainer(
            _input_window(BufferControl(draft), ("bold ansicyan", "> ")), ~is_asking | has_draft
        ),
        ConditionalContainer(
            _input_window(BufferControl(answer, [hidden]), ("bold ansiyellow", "? ")), is_asking
        ),
        VSplit([Window(width=1), CompletionsMenu(max_height=6, scroll_offset=1)]),
        Window(FormattedTextControl(status), height=1, style="ansibrightblack"),
        Window(height=Dimension(preferred=0)),  # Fills the rows that a taller layout left behind.
    ]
    return Layout(HSplit(rows), focused_element=draft)


def _input_window(control: BufferControl, prompt: tuple[str, str]) -> Window:
    def prefix(line: int, wraps: int) -> StyleAndTextTuples:
        return [prompt] if line == wraps == 0 else [("", "  ")]

    return Window(
        control,
        height=Dimension(min=1, max=_MAX_INPUT_ROWS),
        dont_extend_height=True,
        wrap_lines=True,
        get_line_prefix=prefix,
    )


def accept_completion(buffer: Buffer) -> bool:
    """Handle Enter on a selected completion. Return False if the line should be sent instead."""
    choice = buffer.complete_state.current_completion if buffer.complete_state else None
    if choice is None or choice.text.startswith("/"):
        return False
    if choice.text.endswith(":"):  # A provider, whose models come next.
        buffer.complete_state = None
        buffer.start_completion()
        return True
    if PARTIAL_MODEL.fullmatch(buffer.text):
        return False
    buffer.insert_text(" ")
    return True


class ChatApplication(Application[None]):
    def __init__(self, layout: Layout, keys: KeyBindings) -> None:
        output = create_output()
        if isinstance(output, Vt100_Output):
            output.enable_cpr = False  # Each redraw would wait for a cursor position that is not needed.
        super().__init__(
            layout, key_bindings=keys, erase_when_done=True, output=output, refresh_interval=_STATUS_INTERVAL
        )
        self.ttimeoutlen = 0.05  # How long to wait for the rest of an escape sequence.
        self.live_rows: Sequence[str] = ()  # The text of the live region.

    def _on_resize(self) -> None:
        """Move the cursor up before erasing, since a narrower terminal wraps the live region onto more rows."""
        columns = self.output.get_size().columns
        self.output.cursor_up(sum(max(cell_len(row) - 1, 0) // columns for row in self.live_rows))
        super()._on_resize()


class OutputProxy(io.TextIOBase):
    """Replaces standard output and standard error, and prints whole lines above the input line.

    prompt_toolkit's `patch_stdout` lets keystrokes echo into the text while it prints.
    """

    encoding = "utf-8"

    def __init__(self, app: Application[None]) -> None:
        self._app = app
        self._loop = asyncio.get_running_loop()
        self._buffer = ""
        self.is_paused = False

    @contextmanager
    def capturing(self) -> Iterator[None]:
        try:
            with redirect_stdout(self), redirect_stderr(self):
                yield
        finally:
            self._write_lines()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Buffer all output while another program has the terminal."""
        self.is_paused = True
        try:
            yield
        finally:
            self.is_paused = False
            self._loop.call_soon(self._write_lines)

    def write(self, text: str) -> int:
        self._buffer += text
        self._loop.call_soon_threadsafe(self._write_lines)
        return len(text)

    def isatty(self) -> bool:
        return True

    def _write_lines(self) -> None:
        lines, newline, rest = self._buffer.rpartition("\n")
        if self.is_paused or not newline:
            return
        self._buffer = rest
        output = self._app.output
        if self._app.is_running:
            self._app.renderer.erase()
            output.enable_bracketed_paste()  # Erasing turns it off, and a paste may come before the redraw.
        output.write_raw(lines + newline)
        output.flush()
        self._app.invalidate()


class ChatScreen(Screen):
    """A screen whose live region is drawn by the chat's layout."""

    allows_progress_bars = False
    live_content: RenderableType | None = None

    def set_live(self, content: RenderableType) -> None:
        self.live_content = content

    def clear_live(self) -> None:
        self.live_content = None


def to_ansi(content: list[RenderableType], columns: int, rows: int) -> ANSI:
    """Render rich content for a prompt_toolkit window."""
    console = Console(file=io.StringIO(), width=columns, height=rows, force_terminal=True, theme=THEME)
    with console.capture() as captured:
        console.print(Group(*content))
    return ANSI(_HYPERLINK.sub("", captured.get()).removesuffix("\n"))

"""The rows under the transcript: what is happening, the input line, its completions and the status."""

from collections.abc import Callable

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import AnyFormattedText, StyleAndTextTuples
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
from prompt_toolkit.styles import Style

STYLE = Style.from_dict(
    {"prompt": "bold ansicyan", "question": "bold ansiyellow", "status": "ansibrightblack"}
)
MOST_INPUT_ROWS = 8

Text = Callable[[], AnyFormattedText]


def chat_layout(
    above: Text, draft: Buffer, answer: Buffer, status: Text, is_asking: Condition, is_secret: Condition
) -> Layout:
    has_draft = Condition(lambda: bool(draft.text))
    hidden = ConditionalProcessor(PasswordProcessor(), is_secret)
    rows = [
        Window(FormattedTextControl(above), dont_extend_height=True),
        ConditionalContainer(_line(BufferControl(draft), ("class:prompt", "> ")), ~is_asking | has_draft),
        ConditionalContainer(_line(BufferControl(answer, [hidden]), ("class:question", "? ")), is_asking),
        VSplit([Window(width=1), CompletionsMenu(max_height=6, scroll_offset=1)]),
        Window(FormattedTextControl(status), height=1, style="class:status"),
        Window(height=Dimension(preferred=0)),  # Takes the rows that a taller layout has left.
    ]
    return Layout(HSplit(rows), focused_element=draft)


def _line(control: BufferControl, prompt: tuple[str, str]) -> Window:
    def prefix(line: int, wraps: int) -> StyleAndTextTuples:
        return [prompt] if line == wraps == 0 else [("", "  ")]

    return Window(
        control,
        height=Dimension(min=1, max=MOST_INPUT_ROWS),
        dont_extend_height=True,
        wrap_lines=True,
        get_line_prefix=prefix,
    )

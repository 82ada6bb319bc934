"""Renders the model's Markdown, whole or while it is still arriving."""

import re
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement
from rich.segment import Segment
from rich.syntax import Syntax

from cli.render.plain import escape_controls

# With HTML on, `Vec<T>` would lose its `<T>`, and an entity could spell a control character.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("entity")
_FENCE = re.compile(r"\s*(?P<marks>```+|~~~+)")
_SPARE_ROWS = 3  # Of the terminal, which an unfinished block leaves free.


class _PlainCodeBlock(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Syntax(
            str(self.text).rstrip(), self.lexer_name, theme="ansi_dark", word_wrap=True, padding=(0, 2)
        )


class _LeftAlignedHeading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.text.justify = "left"
        yield self.text


class MarkdownText(Markdown):
    """rich's Markdown, adjusted for untrusted text about code."""

    elements: ClassVar[dict[str, type[MarkdownElement]]] = {
        **Markdown.elements,
        "fence": _PlainCodeBlock,
        "code_block": _PlainCodeBlock,
        "heading_open": _LeftAlignedHeading,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)  # Never hide a link's target behind its text.
        self.parsed = _PARSER.parse(escape_controls(text))
        for block in self.parsed:
            if block.children:
                block.children = [_keep_underscores(token) for token in block.children]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """Render without the blank line before a leading list, or trailing padding that would spoil copying."""
        segments: list[Segment] = []
        for part in super().__rich_console__(console, options):
            if isinstance(part, Segment):
                segments.append(part)
            else:
                segments.extend(console.render(part, options))
        for number, line in enumerate(Segment.split_lines(segments)):
            text = "".join(segment.text for segment in line)
            if text.strip() or number > 0:
                yield from Segment.adjust_line_length(line, cell_len(text.rstrip()))
                yield Segment.line()


def split_finished(text: str) -> tuple[str, str]:
    """Split text into the blocks that more text cannot change, and the rest."""
    last_block = 0
    offset = 0
    open_fence = ""
    after_blank = False
    for line in text.split("\n"):
        is_unindented = bool(line[:1].strip())
        if after_blank and is_unindented and not open_fence:
            last_block = offset
        fence = _FENCE.match(line)
        if fence and not open_fence:
            open_fence = fence["marks"]
        elif fence and fence["marks"].startswith(open_fence):
            open_fence = ""
        after_blank = not line.strip()
        offset += len(line) + 1
    return text[:last_block], text[last_block:]


def _keep_underscores(token: Token) -> Token:
    """Keep underscores as text: `__init__.py` is a name, not emphasis."""
    if token.markup in ("_", "__"):
        return Token("text", tag="", nesting=0, content=token.markup)
    return token


class LastLines:
    """The end of an unfinished block. Lines that scrolled off the screen could not be erased again."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        lines = console.render_lines(MarkdownText(self._text), options, pad=False)
        for line in lines[_SPARE_ROWS - console.height :]:
            yield from line
            yield Segment.line()

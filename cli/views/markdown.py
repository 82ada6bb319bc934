"""Markdown as it streams in: finished blocks are printed for good, and only the last is redrawn."""

import re
from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement
from rich.segment import Segment
from rich.syntax import Syntax

from cli.views.plain import inert

# With HTML on, `Vec<T>` would lose its `<T>`, and an entity could spell a control character.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("entity")


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Syntax(
            str(self.text).rstrip(), self.lexer_name, theme="ansi_dark", word_wrap=True, padding=(0, 2)
        )


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.text.justify = "left"
        yield self.text


class Prose(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {
        **Markdown.elements,
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _Heading,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)  # A link's target is shown, never hidden behind its text.
        self.parsed = _PARSER.parse(inert(text))
        for token in (child for block in self.parsed for child in block.children or ()):
            if token.markup in ("_", "__"):  # `__init__.py` is a name, not emphasis.
                token.type, token.tag, token.nesting, token.content = "text", "", 0, token.markup

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """Without the blank first line that a list gets, or padding that would spoil copying."""
        parts = super().__rich_console__(console, options)
        segments = [
            found
            for part in parts
            for found in ([part] if isinstance(part, Segment) else console.render(part, options))
        ]
        for number, line in enumerate(Segment.split_lines(segments)):
            width = len("".join(segment.text for segment in line).rstrip())
            if width or number:
                trailing = sum(len(segment.text) for segment in line) - width
                yield from Segment.adjust_line_length(line, Segment.get_line_length(line) - trailing)
                yield Segment.line()


def split_finished(text: str) -> tuple[str, str]:
    """The blocks that later text cannot change, and the rest."""
    cut, fence, offset = 0, "", 0
    lines = text.split("\n")
    for before, line in zip(["x", *lines], lines, strict=False):
        if not fence and not before.strip() and line[:1].strip():
            cut = offset
        if marker := re.match(r"\s*(```+|~~~+)", line):
            fence = "" if fence and marker[1].startswith(fence) else fence or marker[1]
        offset += len(line) + 1
    return text[:cut], text[cut:]

"""Markdown as it streams in: finished blocks are printed for good, and only the last is redrawn."""

import re
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement
from rich.segment import Segment
from rich.syntax import Syntax

from cli.views.plain import inert

# With HTML on, `Vec<T>` would lose its `<T>`, and an entity could spell a control character.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("entity")
_FENCE = re.compile(r"\s*(?P<marks>```+|~~~+)")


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
        for block in self.parsed:
            if block.children:
                block.children = [_keep_underscores(token) for token in block.children]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """The text's lines, less the blank one before a list, and less padding that would spoil copying."""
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
    """The blocks that later text cannot change, and the rest."""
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

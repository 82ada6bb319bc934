"""One tool call on screen: a spinner and its output while it runs, then a line for its result."""

from rich.console import Group
from rich.spinner import Spinner
from rich.text import Text

from agent.events import ToolCalled, ToolResult
from cli.views.plain import inert
from cli.views.screen import Screen

_TAIL_LINES = 6
_MOST_OUTPUT = 200_000  # Characters of one command's output that are printed.
_SHORT_TEXT = 30
_DECORATION = 4  # Columns for the mark, and the gap before the summary.


class CallView:
    def __init__(self, screen: Screen, call: ToolCalled, compact: bool) -> None:
        """A view of `call`. A `compact` one shows only the output's end, while it runs or if it fails."""
        self._screen = screen
        self._compact = compact
        self._title = Text.assemble(
            (inert(call.label), "bold"), " ", inert(call.subject), no_wrap=True, overflow="ellipsis"
        )
        self._tail: list[str] = []
        self._has_begun = False
        self._printed = 0

    def draw(self) -> None:
        tail = [Text(f"  {line}", "dim", no_wrap=True, overflow="ellipsis") for line in self._tail]
        self._screen.draw(Group(Spinner("dots", self._title), *tail))

    def begin(self) -> None:
        """Print the title, as lines will come between it and the result."""
        if not self._has_begun:
            self._screen.line(Text.assemble(("● ", "dim"), self._title))
        self._has_begun = True

    def add_output(self, text: str) -> None:
        lines = inert(text).removesuffix("\n").split("\n")
        if self._compact:
            self._tail = (self._tail + lines)[-_TAIL_LINES:]
            return
        self.begin()
        if self._printed < _MOST_OUTPUT:
            self._screen.err.print(Text("\n".join(f"  {line}" for line in lines), "dim"), soft_wrap=True)
        self._printed += len(text)

    def end(self, result: ToolResult) -> None:
        summary = Text(inert(" ".join(result.summary.split())), "red" if result.error else "dim")
        mark = ("✗ ", "red") if result.error else ("● ", "green")
        title_width = self._screen.err.width - len(summary) - _DECORATION
        if self._has_begun:
            cut = " (the output above is cut short)" if self._printed > _MOST_OUTPUT else ""
            self._screen.line(Text.assemble("  ", mark, summary, cut))
        elif result.error and len(summary) > _SHORT_TEXT and len(self._title) > title_width:
            self._screen.line(Text.assemble(mark, self._title))
            self._screen.err.print(Text.assemble("  ", summary), soft_wrap=True)
        else:
            title = self._title.copy()
            if self._screen.err.is_terminal:
                title.truncate(max(title_width, _SHORT_TEXT), overflow="ellipsis")
            self._screen.line(Text.assemble(mark, title, "  ", summary))
        if result.error:
            for line in self._tail:
                self._screen.line(Text(f"  {line}", "dim"))

"""The helpers on screen: a live line for each, and a lasting line for what one changes, runs or says."""

from rich.console import Group, RenderableType
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from agent import events
from agent.events import SubagentState
from cli.views.plain import inert
from cli.views.screen import Screen

_MARKS: dict[SubagentState, tuple[str, str]] = {
    "done": ("✓", "green"),
    "failed": ("✗", "red"),
    "cancelled": ("✗", "yellow"),
}
_SHORTEST_TITLE = 30
_WIDTH_IN_A_PIPE = 240


class _Row:
    def __init__(self) -> None:
        self.state: SubagentState = "working"
        self.call: events.ToolCalled | None = None
        self.spinner = Spinner("dots")

    @property
    def activity(self) -> str:
        if self.state != "working":
            return self.state
        if self.call and self.call.name == "send_message":
            return f"Waiting for {self.call.arguments.get('to')}"
        return f"{self.call.label} {self.call.subject}" if self.call else "Thinking"


class HelpersView:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._rows: dict[str, _Row] = {}
        self._unprinted: list[Text] = []

    def show(self, name: str, event: events.Event) -> None:
        row = self._rows.setdefault(name, _Row())
        match event:
            case events.SubagentStatus(state, text):
                if (row.state, state) == ("done", "working"):
                    self._add(name, ("●", "dim"), "goes on")
                row.state = state
                if state in _MARKS:
                    self._add(
                        name, _MARKS[state], f"{state}: {text}" if text else state, is_whole=state == "failed"
                    )
            case events.ToolCalled():
                row.call = event
                if _is_wait(event):  # Its result may be long in coming.
                    self._add(name, ("●", "dim"), f"{event.label} {event.subject}", "waits")
            case events.ToolResult() if row.call:
                is_lasting = row.call.effect and not row.call.effect.is_read_only and not _is_wait(row.call)
                if is_lasting or event.error:
                    mark = ("✗", "red") if event.error else ("●", "green")
                    self._add(name, mark, f"{row.call.label} {row.call.subject}", event.summary)
                row.call = None
            case events.InfoNotice():
                return  # The lead's turn has said the same of the index.
            case events.Notice(message):
                self._add(name, ("!", "yellow"), message, is_whole=True)
            case _:
                return
        self.draw()

    def note(self, message: str) -> None:
        """A notice of the lead's, which must not land in a question either."""
        self._unprinted.append(Text(inert(message), "yellow"))
        self.draw()

    def draw(self) -> None:
        """While the user is asked, the screen is the question's."""
        if any(row.state == "asking" for row in self._rows.values()):
            return
        while self._unprinted:
            self._screen.paragraph(self._unprinted.pop(0))
        self._screen.draw(Group(*(self._live_line(name, row) for name, row in self._rows.items())))

    def _add(
        self, name: str, mark: tuple[str, str], title: str, summary: str = "", is_whole: bool = False
    ) -> None:
        line = Text.assemble("  ", mark, " ", self._label(name), "  ", _one_line(title))
        ending = Text(f"  {_one_line(summary)}" if summary else "", "red" if mark[1] == "red" else "dim")
        width = self._screen.err.width if self._screen.err.is_terminal else _WIDTH_IN_A_PIPE
        if not is_whole:
            line.truncate(max(width - ending.cell_len, _SHORTEST_TITLE), overflow="ellipsis")
        self._unprinted.append(line + ending)

    def _live_line(self, name: str, row: _Row) -> RenderableType:
        line = Table.grid(padding=(0, 1))
        line.add_column(min_width=3, justify="right", no_wrap=True)
        line.add_column(no_wrap=True, overflow="ellipsis", max_width=max(self._screen.err.width - 5, 1))
        mark = Text(*_MARKS[row.state]) if row.state in _MARKS else row.spinner
        line.add_row(mark, Text.assemble(self._label(name), "  ", (_one_line(row.activity), "dim")))
        return line

    def _label(self, name: str) -> Text:
        return Text(inert(name).ljust(max(map(len, self._rows))), "bold cyan")


def _is_wait(call: events.ToolCalled) -> bool:
    return call.name == "send_message" and call.arguments.get("wait") is True


def _one_line(text: str) -> str:
    return inert(" ".join(text.split()))

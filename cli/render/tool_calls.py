"""Tool calls on screen, and the subagents that a `delegate` call starts."""

import re

from rich.console import Group, RenderableType
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from agent import events
from cli.render.diffs import DiffView
from cli.render.plain import escape_controls, one_line
from cli.render.screen import Screen, escaped_text
from indexer.common.text import pluralize

_TAIL_LINES = 6
_KEPT_LINES = 15  # A test runner's totals are among these.
_TOTALS = re.compile(
    r"\b\d+ (pass|fail|error|test|example|spec|problem|warning)|^\W*(pass \d|tests run|ok\b|build succe)",
    re.I,
)
_MAX_OUTPUT_SIZE = 200_000  # Characters of one command's output that are printed.
_MIN_TITLE_WIDTH = 30
_SHORT_SUMMARY_WIDTH = 30  # An error that is longer may get a line of its own.
_MARK_AND_GAP_WIDTH = 4
_WIDTH_IN_A_PIPE = 240
_FINAL_MARKS: dict[events.SubagentState, tuple[str, str]] = {
    "done": ("✓", "green"),
    "failed": ("✗", "red"),
    "cancelled": ("✗", "yellow"),
}


class ToolCallView:
    """Shows one tool call: a spinner and its output while it runs, then a line for its result."""

    def __init__(self, screen: Screen, call: events.ToolCalled, is_chat: bool) -> None:
        """In a chat, show only the last lines of output, while the call runs or if it fails."""
        self._screen = screen
        self._is_chat = is_chat
        label, subject = escaped_text(call.label, "bold"), escape_controls(call.subject)
        self._title = Text.assemble(label, " ", subject, no_wrap=True, overflow="ellipsis")
        self._tail: list[str] = []
        self._is_title_printed = False
        self._output_size = 0
        self._line_count = 0

    def draw(self) -> None:
        tail = [
            Text(f"  {line}", "dim", no_wrap=True, overflow="ellipsis") for line in self._tail[-_TAIL_LINES:]
        ]
        self._screen.set_live(Group(Spinner("dots", self._title), *tail))

    def print_title(self) -> None:
        """Print the title now, because other lines will come between it and the result."""
        if not self._is_title_printed:
            self._screen.print_line(Text.assemble(("● ", "dim"), self._title))
        self._is_title_printed = True

    def add_output(self, text: str) -> None:
        lines = escape_controls(text).removesuffix("\n").split("\n")
        if self._is_chat:
            self._tail = (self._tail + lines)[-_KEPT_LINES:]
            self._line_count += len(lines)
            return
        self.print_title()
        if self._output_size < _MAX_OUTPUT_SIZE:
            self._screen.err.print(Text("\n".join(f"  {line}" for line in lines), "dim"), soft_wrap=True)
        self._output_size += len(text)

    def end(self, result: events.ToolResult) -> None:
        summary = Text(one_line(result.summary), "red" if result.error else "dim")
        mark = ("✗ ", "red") if result.error else ("● ", "green")
        title_width = self._screen.err.width - len(summary) - _MARK_AND_GAP_WIDTH
        if self._is_title_printed:
            cut = " (the output above is cut short)" if self._output_size > _MAX_OUTPUT_SIZE else ""
            self._screen.print_line(Text.assemble("  ", mark, summary, cut))
        elif result.error and len(summary) > _SHORT_SUMMARY_WIDTH and len(self._title) > title_width:
            self._screen.print_line(Text.assemble(mark, self._title))
            self._screen.err.print(Text.assemble("  ", summary), soft_wrap=True)
        else:
            title = self._title.copy()
            if self._screen.err.is_terminal:
                title.truncate(max(title_width, _MIN_TITLE_WIDTH), overflow="ellipsis")
            self._screen.print_line(Text.assemble(mark, title, "  ", summary))
        if result.error:
            for line in self._tail[-_TAIL_LINES:]:
                self._screen.print_line(Text(f"  {line}", "dim"))
        elif line := telling_line(self._tail):
            more = f"  (+{pluralize(self._line_count - 1, 'line')})" if self._line_count > 1 else ""
            self._screen.print_line(Text(f"  {line}{more}", "dim"))
        if self._screen.err.is_terminal and result.id not in self._screen.proposed_calls:
            self._screen.err.print(DiffView(result.changes, "Ctrl-O" if self._is_chat else "mc diff"))


def telling_line(lines: list[str]) -> str:
    """Return the last line that has totals, such as `21 passed`, or else the last that has any words."""
    worded = [line.strip("=-_* \t") for line in reversed(lines) if re.search(r"[^\W_]", line)]
    return one_line(next(filter(_TOTALS.search, worded), worded[0] if worded else ""))


class _SubagentRow:
    def __init__(self) -> None:
        self.state: events.SubagentState = "working"
        self.call: events.ToolCalled | None = None
        self.spinner = Spinner("dots")

    @property
    def activity(self) -> str:
        if self.state != "working":
            return self.state
        if self.call and self.call.name == "send_message":
            return f"Waiting for {self.call.arguments.get('to')}"
        return f"{self.call.label} {self.call.subject}" if self.call else "Thinking"


class SubagentsView:
    """Shows a live line for each subagent, and a permanent line for what one changes, runs or reports."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._rows: dict[str, _SubagentRow] = {}
        self._pending_lines: list[Text] = []

    def show(self, name: str, event: events.Event) -> None:
        row = self._rows.setdefault(name, _SubagentRow())
        match event:
            case events.SubagentStatus(state, text):
                if (row.state, state) == ("done", "working"):
                    self._add_line(name, ("●", "dim"), "resumed")
                row.state = state
                if state in _FINAL_MARKS:
                    title = f"{state}: {text}" if text else state
                    self._add_line(name, _FINAL_MARKS[state], title, truncate=state != "failed")
            case events.ToolCalled():
                row.call = event
                if _waits_for_reply(event):  # Its result may take a long time.
                    self._add_line(name, ("●", "dim"), f"{event.label} {event.subject}", "waits")
            case events.ToolResult() if row.call:
                has_side_effect = row.call.effect and not row.call.effect.is_read_only
                if event.error or (has_side_effect and not _waits_for_reply(row.call)):
                    mark = ("✗", "red") if event.error else ("●", "green")
                    self._add_line(name, mark, f"{row.call.label} {row.call.subject}", event.summary)
                row.call = None
            case events.InfoNotice():
                return  # The lead's turn has already shown this notice.
            case events.Notice(message):
                self._add_line(name, ("!", "yellow"), message, truncate=False)
            case _:
                return
        self.draw()

    def show_lead_notice(self, message: str) -> None:
        """Show a notice from the lead, holding it back while the user is being asked a question."""
        self._pending_lines.append(escaped_text(message, "yellow"))
        self.draw()

    def draw(self) -> None:
        """Print pending lines and redraw, unless a question to the user is on the screen."""
        if any(row.state == "asking" for row in self._rows.values()):
            return
        while self._pending_lines:
            self._screen.print_paragraph(self._pending_lines.pop(0))
        self._screen.set_live(Group(*(self._live_line(name, row) for name, row in self._rows.items())))

    def _add_line(
        self, name: str, mark: tuple[str, str], title: str, summary: str = "", truncate: bool = True
    ) -> None:
        line = Text.assemble("  ", mark, " ", self._label(name), "  ", one_line(title))
        suffix = Text(f"  {one_line(summary)}" if summary else "", "red" if mark[1] == "red" else "dim")
        width = self._screen.err.width if self._screen.err.is_terminal else _WIDTH_IN_A_PIPE
        if truncate:
            line.truncate(max(width - suffix.cell_len, _MIN_TITLE_WIDTH), overflow="ellipsis")
        self._pending_lines.append(line + suffix)

    def _live_line(self, name: str, row: _SubagentRow) -> RenderableType:
        line = Table.grid(padding=(0, 1))
        line.add_column(min_width=3, justify="right", no_wrap=True)
        line.add_column(no_wrap=True, overflow="ellipsis", max_width=max(self._screen.err.width - 5, 1))
        mark = Text(*_FINAL_MARKS[row.state]) if row.state in _FINAL_MARKS else row.spinner
        line.add_row(mark, Text.assemble(self._label(name), "  ", (one_line(row.activity), "dim")))
        return line

    def _label(self, name: str) -> Text:
        return Text(escape_controls(name).ljust(max(map(len, self._rows))), "bold cyan")


def _waits_for_reply(call: events.ToolCalled) -> bool:
    return call.name == "send_message" and call.arguments.get("wait") is True

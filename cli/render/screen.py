"""The screen that views print to, and the lines that both a turn and the chat's input area draw."""

import sys

from rich.console import Console, RenderableType
from rich.live import Live
from rich.text import Text
from rich.theme import Theme

from agent.conversation.checklist import ChecklistStep, StepStatus
from cli.render.plain import escape_controls
from indexer.common.text import truncate_middle

THEME = Theme(
    {"markdown.code": "cyan", "markdown.h1": "bold underline", "markdown.h2": "bold", "markdown.h3": "bold"}
)
_MAX_ECHOED_SIZE = 1200
_STEP_MARKS: dict[StepStatus, tuple[str, str]] = {
    "completed": ("✓", "dim"),
    "in_progress": ("▸", "bold"),
    "pending": ("○", ""),
}


class Screen:
    """Consoles for standard output and standard error, and below them one live region."""

    allows_progress_bars = True  # They redraw rows of their own.

    def __init__(self) -> None:
        self.out = Console(theme=THEME)
        self.err = Console(stderr=True, theme=THEME)
        self.proposed_calls: set[str] = set()  # Calls whose diff the user has seen in an approval.
        self._live: Live | None = None

    def print_line(self, text: Text) -> None:
        """Print one line on standard error, truncated to the terminal's width."""
        if self.err.is_terminal:
            self.err.print(text, no_wrap=True, overflow="ellipsis")
        else:
            self.err.print(text, soft_wrap=True)

    def print_paragraph(self, text: Text) -> None:
        """Print text on standard error, word-wrapped at a terminal."""
        self.err.print(text, soft_wrap=not self.err.is_terminal)

    def set_live(self, content: RenderableType) -> None:
        """Show `content` in the live region until it is replaced or cleared. A pipe gets nothing."""
        if not sys.stderr.isatty():
            return
        if self._live is None:
            self._live = Live(console=self.err, transient=True, redirect_stdout=False, refresh_per_second=12)
            self._live.start()
        self._live.update(content)

    def clear_live(self) -> None:
        if self._live:
            self._live.stop()
        self._live = None


def escaped_text(text: str, style: str = "") -> Text:
    """Wrap untrusted text for rich, with its control characters escaped."""
    return Text(escape_controls(text), style)


def user_message(text: str) -> Text:
    """Format a message that the user sent, as it stays in the scrollback."""
    lines = escape_controls(truncate_middle(text, _MAX_ECHOED_SIZE)).split("\n")
    return Text.assemble("\n", ("> ", "bold cyan"), ("\n  ".join(lines), "bold"))


def has_unfinished_steps(steps: list[ChecklistStep]) -> bool:
    return any(step.status != "completed" for step in steps)


def checklist_lines(steps: list[ChecklistStep], limit: int | None = None) -> list[Text]:
    """Format the model's checklist. With a `limit`, start one step before the first unfinished one."""
    first_unfinished = next((index for index, step in enumerate(steps) if step.status != "completed"), 0)
    start = max(min(first_unfinished - 1, len(steps) - limit), 0) if limit else 0
    lines = []
    for step in steps[start:][:limit]:
        mark, style = _STEP_MARKS[step.status]
        lines.append(Text(f"  {mark} {escape_controls(step.text)}", style, no_wrap=True, overflow="ellipsis"))
    if omitted := len(steps) - len(lines):
        lines.append(Text(f"    and {omitted} more", "dim"))
    return lines

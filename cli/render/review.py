"""A review on screen: its result on standard output, as text or JSON, and its progress on standard error."""

import os
from pathlib import Path

from rich.text import Text

from agent import events
from agent.models.cost import Bill
from agent.review.findings import Review, ReviewFinding
from agent.review.report import PartStarted, ReviewFinished, group_by_reason, summary_line
from cli.render.passages import file_link
from cli.render.plain import print_json
from cli.render.screen import Screen, escaped_text
from cli.render.turn import TurnView

_SEVERITY_STYLES = {"high": "bold red", "medium": "bold yellow", "low": "bold blue"}
_MAX_SKIPPED_PATHS = 10  # Paths listed for each reason. The JSON has all.
_UNVERIFIED = "What is unverified was not shown to the model, or has changed since."


class ReviewView(TurnView):
    def __init__(
        self, root: Path, as_json: bool = False, bill: Bill | None = None, screen: Screen | None = None
    ) -> None:
        super().__init__(root, is_chat=True, bill=bill, screen=screen)
        self.review: Review | None = None  # Once it has finished.
        self._as_json = as_json

    def show(self, event: events.Event) -> None:
        if isinstance(event, PartStarted):
            self.clear_live()
            self._print_step(event.label, event.subject)
            super().show(events.Event())  # It prints nothing, and starts the spinner.
        elif isinstance(event, ReviewFinished):
            self.clear_live()
            self.review = event.review
            self._print_review(event.review)
        elif not isinstance(event, events.Failure):  # The result says which files were not reviewed, and why.
            super().show(event)

    def close(self) -> None:
        self.clear_live()

    def _print_review(self, review: Review) -> None:
        if self._as_json:
            print_json(review.to_json())
            self._print_unreviewed(review)
            return
        if review.findings and self._screen.out.is_terminal:
            self._write()
        for number, finding in enumerate(review.findings, 1):
            self._print_finding(f"{number}. ", finding)
        if any(not finding.verified or finding.unverified_locations for finding in review.findings):
            self._write(_text(_UNVERIFIED, "dim"))
        for reply in review.unread_replies:
            self._write(_text("This reply could not be read as findings:", "yellow"))
            self._write(_text(reply), indent=2)
            self._write()
        for reason, paths in group_by_reason(review.skipped).items():
            names = self._list_paths(paths, _MAX_SKIPPED_PATHS)
            self._write(("Not sent", "dim"), "  ", names, _text(f" ({reason})", "dim"))
        self._print_unreviewed(review)
        self._write(_text(summary_line(review), "bold"))

    def _print_finding(self, number: str, finding: ReviewFinding) -> None:
        severity = (finding.severity, _SEVERITY_STYLES[finding.severity])
        location = Text.assemble("  ", self._location(finding)) if finding.path else ""
        self._write(number, severity, location, "" if finding.verified else ("  unverified", "red"))
        self._write(_text(finding.title, "bold"), indent=len(number))
        if finding.detail:
            self._write(_text(finding.detail), indent=len(number))
        if places := finding.unverified_locations:
            self._write(_text(f"Unverified: {', '.join(places)}", "red"), indent=len(number))
        self._write()

    def _print_unreviewed(self, review: Review) -> None:
        for reason, paths in group_by_reason(review.unreviewed).items():
            self._write(("Not reviewed", "bold red"), "  ", self._list_paths(paths))
            self._write(_text(reason, "red"), indent=2)

    def _location(self, finding: ReviewFinding) -> Text:
        style = "cyan" if finding.verified else "red"
        if finding.start_line is None:
            return _text(os.path.relpath(self._root / finding.path), style)
        span = {"path": finding.path, "start_line": finding.start_line, "end_line": finding.end_line}
        return file_link(self._root, span | ({"cell": finding.cell} if finding.cell else {}), style)

    def _list_paths(self, paths: list[str], limit: int | None = None) -> Text:
        names = [os.path.relpath(self._root / path) for path in paths[:limit]]
        if len(paths) > len(names):
            names.append(f"and {len(paths) - len(names):,} more")
        return _text(", ".join(names))

    def _write(self, *parts: str | Text | tuple[str, str], indent: int = 0) -> None:
        """Print a paragraph, which is wrapped only at a terminal."""
        console = self._screen.err if self._as_json else self._screen.out
        text = Text.assemble(*parts)
        width = max(console.width - indent, 1)
        for line in text.wrap(console, width) if console.is_terminal else text.split(allow_blank=True):
            line.rstrip()
            console.print(Text.assemble(" " * indent if line else "", line), soft_wrap=True)


def _text(text: str, style: str = "") -> Text:
    return escaped_text(text.replace("\r\n", "\n"), style)

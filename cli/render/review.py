"""A review on screen: its result on standard output, as text or JSON, and its progress on standard error."""

import os
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.text import Text

from agent import events
from agent.models.cost import Bill
from agent.review.findings import OmittedFile, Review, ReviewFinding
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
            if not review.is_complete:
                for indent, text in self._omitted_files("Not reviewed", review.unreviewed, "bold red"):
                    _print_indented(self._screen.err, text, indent)
            return
        for indent, text in self._paragraphs(review):
            _print_indented(self._screen.out, text, indent)

    def _paragraphs(self, review: Review) -> Iterator[tuple[int, Text]]:
        """Yield each paragraph of the result with its indent."""
        if review.findings and self._screen.out.is_terminal:
            yield 0, Text()
        for number, finding in enumerate(review.findings, 1):
            yield from self._finding_paragraphs(f"{number}. ", finding)
            yield 0, Text()
        if any(not finding.verified or finding.unverified_locations for finding in review.findings):
            yield 0, Text(_UNVERIFIED, "dim")
        for reply in review.unread_replies:
            yield 0, Text("This reply could not be read as findings:", "yellow")
            yield 2, _text(reply)
            yield 0, Text()
        yield from self._omitted_files("Not sent", review.skipped, "dim", _MAX_SKIPPED_PATHS)
        yield from self._omitted_files("Not reviewed", review.unreviewed, "bold red")
        yield 0, _text(summary_line(review), "bold")

    def _finding_paragraphs(self, number: str, finding: ReviewFinding) -> Iterator[tuple[int, Text]]:
        heading = Text.assemble(number, (finding.severity, _SEVERITY_STYLES[finding.severity]))
        if finding.path:
            heading.append_text(Text.assemble("  ", self._location(finding)))
        if not finding.verified:
            heading.append("  unverified", "red")
        yield 0, heading
        yield len(number), _text(finding.title, "bold")
        if finding.detail:
            yield len(number), _text(finding.detail)
        if places := finding.unverified_locations:
            yield len(number), _text(f"Unverified: {', '.join(places)}", "red")

    def _location(self, finding: ReviewFinding) -> Text:
        style = "cyan" if finding.verified else "red"
        if finding.start_line is None:
            return _text(os.path.relpath(self._root / finding.path), style)
        span = {"path": finding.path, "start_line": finding.start_line, "end_line": finding.end_line}
        return file_link(self._root, span | ({"cell": finding.cell} if finding.cell else {}), style)

    def _omitted_files(
        self, title: str, files: list[OmittedFile], style: str, limit: int | None = None
    ) -> Iterator[tuple[int, Text]]:
        for reason, paths in group_by_reason(files).items():
            names = [os.path.relpath(self._root / path) for path in paths[:limit]]
            if len(paths) > len(names):
                names.append(f"and {len(paths) - len(names):,} more")
            listed = Text.assemble((title, style), "  ", _text(", ".join(names)))
            if limit:
                yield 0, listed.append_text(_text(f" ({reason})", "dim"))
            else:
                yield from [(0, listed), (2, _text(reason, "red"))]


def _text(text: str, style: str = "") -> Text:
    return escaped_text(text.replace("\r\n", "\n"), style)


def _print_indented(console: Console, text: Text, indent: int) -> None:
    """Print indented text, which is wrapped only at a terminal."""
    width = max(console.width - indent, 1)
    lines = text.wrap(console, width) if console.is_terminal else text.split(allow_blank=True)
    for line in lines:
        line.rstrip()
        console.print(Text.assemble(" " * indent if line else "", line), soft_wrap=True)

"""A review on screen: its result on standard output, as text or JSON, and its work on standard error."""

import os
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.text import Text

from agent import events
from agent.models.spending import Bill
from agent.review.findings import OmittedFile, Review, ReviewFinding
from agent.review.report import (
    PartStarted,
    ReviewFinished,
    group_by_reason,
    summary_line,
    unverified_locations,
)
from cli.views.passages import link
from cli.views.plain import inert, print_json
from cli.views.screen import Screen
from cli.views.turn import TurnView

_SEVERITY_STYLES = {"high": "bold red", "medium": "bold yellow", "low": "bold blue"}
_MOST_SKIPPED = 10  # Paths for one reason. The JSON has all.
_UNVERIFIED = "What is unverified was not shown to the model, or has changed since."


class ReviewView:
    def __init__(
        self, root: Path, as_json: bool = False, bill: Bill | None = None, screen: Screen | None = None
    ) -> None:
        """A chat's view also shows the whole `bill`."""
        self.stop_reason: events.StopReason = "cancelled"
        self._root = root
        self._as_json = as_json
        self._screen = screen or Screen()
        self._work = TurnView(root, compact=True, bill=bill, screen=self._screen)

    def show(self, event: events.Event) -> None:
        match event:
            case PartStarted():
                self.pause()
                title = Text.assemble(
                    ("● ", "dim"), (event.label, "bold"), " ", (inert(event.subject), "dim")
                )
                self._screen.line(title)
                self._work.show(events.Event())  # It prints nothing, and starts the spinner.
            case ReviewFinished():
                self.pause()
                self._print(event.review)
            case events.Failure():
                pass  # The result has said which files were not reviewed, and why.
            case events.Done():
                self.stop_reason = event.stop_reason
                self._work.show(event)
            case _:
                self._work.show(event)

    def pause(self) -> None:
        self._work.pause()

    def _print(self, review: Review) -> None:
        if self._as_json:
            print_json(review.to_json())
            if not review.is_complete:
                for indent, text in self._left_out("Not reviewed", review.unreviewed, "bold red"):
                    _print_indented(self._screen.err, text, indent)
            return
        for indent, text in self._paragraphs(review):
            _print_indented(self._screen.out, text, indent)

    def _paragraphs(self, review: Review) -> Iterator[tuple[int, Text]]:
        """Each with its indent."""
        if review.findings and self._screen.out.is_terminal:
            yield 0, Text()
        for number, finding in enumerate(review.findings, 1):
            yield from self._finding(f"{number}. ", finding)
            yield 0, Text()
        if any(not finding.verified or unverified_locations(finding) for finding in review.findings):
            yield 0, Text(_UNVERIFIED, "dim")
        for reply in review.unread_replies:
            yield 0, Text("This reply could not be read as findings:", "yellow")
            yield 2, _plain(reply)
            yield 0, Text()
        yield from self._left_out("Not sent", review.skipped, "dim", _MOST_SKIPPED)
        yield from self._left_out("Not reviewed", review.unreviewed, "bold red")
        yield 0, _plain(summary_line(review), "bold")

    def _finding(self, number: str, finding: ReviewFinding) -> Iterator[tuple[int, Text]]:
        heading = Text.assemble(number, (finding.severity, _SEVERITY_STYLES[finding.severity]))
        if finding.path:
            heading.append_text(Text.assemble("  ", self._place(finding)))
        if not finding.verified:
            heading.append("  unverified", "red")
        yield 0, heading
        yield len(number), _plain(finding.title, "bold")
        if finding.detail:
            yield len(number), _plain(finding.detail)
        if places := unverified_locations(finding):
            yield len(number), _plain(f"Unverified: {', '.join(places)}", "red")

    def _place(self, finding: ReviewFinding) -> Text:
        style = "cyan" if finding.verified else "red"
        if finding.start_line is None:
            return _plain(self._from_here(finding.path), style)
        place = {"path": finding.path, "start_line": finding.start_line, "end_line": finding.end_line}
        return link(self._root, place | ({"cell": finding.cell} if finding.cell else {}), style)

    def _left_out(
        self, title: str, files: list[OmittedFile], style: str, most: int | None = None
    ) -> Iterator[tuple[int, Text]]:
        for reason, paths in group_by_reason(files).items():
            named = [self._from_here(path) for path in paths[:most]]
            if len(paths) > len(named):
                named.append(f"and {len(paths) - len(named):,} more")
            listed = Text.assemble((title, style), "  ", _plain(", ".join(named)))
            if most:
                yield 0, listed.append_text(_plain(f" ({reason})", "dim"))
            else:
                yield from [(0, listed), (2, _plain(reason, "red"))]

    def _from_here(self, path: str) -> str:
        return os.path.relpath(self._root / path)


def _plain(text: str, style: str = "") -> Text:
    return Text(inert(text.replace("\r\n", "\n")), style)


def _print_indented(console: Console, text: Text, indent: int) -> None:
    """A terminal gets it wrapped under its indent, and a pipe with its lines as they are."""
    width = max(console.width - indent, 1)
    lines = text.wrap(console, width) if console.is_terminal else text.split(allow_blank=True)
    for line in lines:
        line.rstrip()
        console.print(Text.assemble(" " * indent if line else "", line), soft_wrap=True)

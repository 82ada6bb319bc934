"""The events of a review, and its result as Markdown."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from agent.context.citations import format_location
from agent.events import InfoNotice, Text
from agent.review.findings import SEVERITIES, OmittedFile, Review, ReviewFinding
from indexer.common.text import pluralize
from indexer.passages import code_fence

_MAX_LISTED_FILES = 20


@dataclass
class PartStarted(InfoNotice):
    """The next part of the diff is sent to the model."""

    private_fields = ("label", "subject")
    label: str  # Such as "Review 2/5".
    subject: str

    @classmethod
    def for_paths(cls, number: int, total: int, paths: list[str]) -> "PartStarted":
        label = f"Review {number}/{total}" if total > 1 else "Review"
        subject = paths[0] if len(paths) == 1 else f"{paths[0]} and {pluralize(len(paths) - 1, 'other file')}"
        return cls(f"{label}: {subject}", label, subject)


@dataclass
class ReviewFinished(Text):
    """The result. A front end that does not know this event shows its text, which is Markdown."""

    private_fields = ("review",)
    review: Review


def describe_base(base: str) -> str:
    return f"the work since {base}" if base else "the uncommitted change"


def summary_line(review: Review) -> str:
    """Summarize a review in one sentence. "No findings" is claimed only for files that were reviewed."""
    ending = "." if review.is_complete else ", but the review is not complete."
    if review.findings:
        severities = [finding.severity for finding in review.findings]
        counts = ", ".join(f"{severities.count(name)} {name}" for name in SEVERITIES if name in severities)
        return f"{pluralize(len(severities), 'finding')} ({counts}){ending}"
    if review.reviewed:
        return f"No findings in {pluralize(len(review.reviewed), 'file')}{ending}"
    if not review.is_complete:
        return "The review is not complete."
    if review.skipped:
        return "Nothing to review: no changed file is one that a review reads."
    if review.base:
        return f"Nothing to review: no file has changed since {review.base}."
    return "Nothing to review: no change is uncommitted. To review commits, give a base such as HEAD~1."


def group_by_reason(files: Iterable[OmittedFile]) -> dict[str, list[str]]:
    paths: dict[str, list[str]] = {}
    for file in files:
        paths.setdefault(file.reason, []).append(file.path)
    return paths


def as_markdown(review: Review) -> str:
    blocks = [summary_line(review)]
    for number, finding in enumerate(review.findings, 1):
        blocks.append("\n   ".join(_finding_lines(number, finding)))
    for title, files in (("Not reviewed", review.unreviewed), ("Not sent", review.skipped)):
        for reason, paths in group_by_reason(files).items():
            more = f" and {len(paths) - _MAX_LISTED_FILES:,} more" if len(paths) > _MAX_LISTED_FILES else ""
            listed = ", ".join(f"`{path}`" for path in paths[:_MAX_LISTED_FILES])
            blocks.append(f"{title}: {listed}{more} ({reason.rstrip('.')}).")
    blocks += [
        f"A reply that could not be read as findings:\n{code_fence(reply)}" for reply in review.unread_replies
    ]
    return "\n\n".join(blocks)


def _finding_lines(number: int, finding: ReviewFinding) -> Iterator[str]:
    lines = format_location(finding.path, finding.start_line, finding.end_line)
    location = f" `{lines}`" if finding.path else ""
    cell = f" (cell {finding.cell})" if finding.cell else ""
    warning = "" if finding.verified else " (unverified)"
    yield f"{number}. **{finding.severity}**{location}{cell}{warning}: {finding.title}"
    if finding.detail:
        yield from ["", *finding.detail.split("\n")]
    if locations := finding.unverified_locations:
        yield from ["", f"Unverified: {', '.join(locations)}"]

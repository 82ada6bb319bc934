"""The result of a review, which is also its JSON."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, get_args

from agent.events import Citation, StopReason, Usage

Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)


@dataclass(frozen=True)
class ReviewFinding:
    severity: Severity
    title: str
    detail: str
    path: str  # Empty if the model named no file.
    start_line: int | None = None  # None for a file as a whole.
    end_line: int | None = None
    cell: int | None = None
    verified: bool = False  # The model was shown those lines, or with none cited, that file.
    citations: list[Citation] = field(default_factory=list)  # The places that its title and detail name.


@dataclass(frozen=True)
class OmittedFile:
    path: str
    reason: str


@dataclass
class Review:
    base: str
    stop_reason: StopReason = "complete"
    findings: list[ReviewFinding] = field(default_factory=list)  # The most severe first.
    reviewed: list[str] = field(default_factory=list)  # The files that were reviewed whole.
    unreviewed: list[OmittedFile] = field(default_factory=list)  # Those that should have been, and were not.
    skipped: list[OmittedFile] = field(default_factory=list)  # Those that are never sent, such as lock files.
    unread_replies: list[str] = field(default_factory=list)  # What could not be read as findings.
    usage: Usage = field(default_factory=Usage)

    @property
    def is_complete(self) -> bool:
        return self.stop_reason == "complete"

    def to_json(self) -> dict[str, Any]:
        return {"complete": self.is_complete, **asdict(self), "usage": self.usage.to_json()}


def ranked(findings: Iterable[ReviewFinding]) -> list[ReviewFinding]:
    """The most severe first, and then the verified. What two parts both report comes once."""
    unique: dict[object, ReviewFinding] = {}
    for finding in sorted(findings, key=_rank):
        unique.setdefault((finding.path, finding.cell, finding.start_line, finding.title.casefold()), finding)
    return list(unique.values())


def _rank(finding: ReviewFinding) -> tuple[int, bool, str, int, int]:
    severity = SEVERITIES.index(finding.severity)
    return severity, not finding.verified, finding.path, finding.cell or 0, finding.start_line or 0

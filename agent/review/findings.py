"""The result of a review, and the parser that reads findings from the model's reply.

The field names of `Review` and its members are the keys of `mc review --json`.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, get_args

import msgspec

from agent.context.citations import format_unverified
from agent.events import Citation, StopReason, Usage
from indexer.common.text import replace_surrogates

Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)

_Entry = dict[str, Any]  # A finding as the model wrote it.
_DECODER = json.JSONDecoder(strict=False)  # Models put real line breaks into strings.
_FINDINGS_KEY = re.compile(r'"findings"\s*:\s*')
_CODE_BLOCK = re.compile(r"```\w*\s*(.*)```", re.S)
_CITATION = re.compile(r"\.\w+:\d|\blines? \d", re.I)
_LINES = re.compile(r"L?(\d{1,7})(?:\s?[-\u2013]\s?L?(\d{1,7}))?")
_PATH_WITH_LINES = re.compile(rf"(.+):({_LINES.pattern})")
_MAX_TITLE_CHARACTERS = 200
_MAX_PATH_CHARACTERS = 1000
_SEVERITY_BY_WORD: dict[str, Severity] = {
    **dict.fromkeys(("high", "critical", "blocker", "severe", "major", "error", "p0", "p1"), "high"),
    **dict.fromkeys(("low", "minor", "nit", "trivial", "info", "note", "suggestion", "p3"), "low"),
}


@dataclass(frozen=True)
class ReviewFinding:
    severity: Severity
    title: str
    detail: str
    path: str  # Empty if the model named no file.
    start_line: int | None = None  # None for a file as a whole.
    end_line: int | None = None
    cell: int | None = None
    verified: bool = False  # The model was shown those lines, or that file if it cited no lines.
    citations: list[Citation] = field(default_factory=list)  # Found in the title and the detail.

    @property
    def unverified_locations(self) -> list[str]:
        return format_unverified(self.citations)


@dataclass(frozen=True)
class OmittedFile:
    path: str
    reason: str


@dataclass
class Review:
    base: str
    stop_reason: StopReason = "complete"
    findings: list[ReviewFinding] = field(default_factory=list)  # The most severe first.
    reviewed: list[str] = field(default_factory=list)  # Files that were reviewed in full.
    unreviewed: list[OmittedFile] = field(default_factory=list)  # Files whose review failed.
    skipped: list[OmittedFile] = field(default_factory=list)  # Files that are never sent, such as lock files.
    unread_replies: list[str] = field(default_factory=list)  # Replies that could not be parsed.
    usage: Usage = field(default_factory=Usage)

    @property
    def is_complete(self) -> bool:
        return self.stop_reason == "complete"

    def has_finding(self, at_least: Severity) -> bool:
        limit = SEVERITIES.index(at_least)
        return any(SEVERITIES.index(finding.severity) <= limit for finding in self.findings)

    def to_json(self) -> dict[str, Any]:
        return {"complete": self.is_complete, **asdict(self), "usage": self.usage.to_json()}


def rank_findings(findings: Iterable[ReviewFinding]) -> list[ReviewFinding]:
    """Sort by severity, verified findings first within each, and remove duplicates."""
    unique: dict[object, ReviewFinding] = {}
    for finding in sorted(findings, key=_rank):
        unique.setdefault((finding.path, finding.cell, finding.start_line, finding.title.casefold()), finding)
    return list(unique.values())


def _rank(finding: ReviewFinding) -> tuple[int, bool, str, int, int]:
    severity = SEVERITIES.index(finding.severity)
    return severity, not finding.verified, finding.path, finding.cell or 0, finding.start_line or 0


def parse_findings(reply: str) -> list[ReviewFinding] | None:
    """Parse a reply leniently, without verifying locations. Return None if any finding in it is unclear."""
    try:
        return [_parse_finding(entry) for entry in _find_entries(reply.strip())]
    except (ValueError, msgspec.ValidationError, RecursionError):
        return None


def _find_entries(reply: str) -> list[_Entry]:
    entries = []
    prose = ""
    position = 0
    while key := _FINDINGS_KEY.search(reply, position):
        prose += reply[position : key.start()]
        listed, position = _DECODER.raw_decode(reply, key.end())
        entries += msgspec.convert(listed, list[_Entry])
    if not position:  # A bare list must be the whole reply, because prose may mention `[]`.
        fenced = _CODE_BLOCK.fullmatch(reply)
        return msgspec.convert(_DECODER.decode(fenced[1] if fenced else reply), list[_Entry])
    if not entries and _CITATION.search(prose + reply[position:]):
        raise ValueError("The list is empty, but the text around it may describe a defect.")
    return entries


def _parse_finding(entry: _Entry) -> ReviewFinding:
    title = _first_field(entry, "title", "summary")
    detail = _first_field(entry, "detail", "details", "description", "body", "message")
    if not (title or detail) or entry.get("severity") == "high|medium|low":
        raise ValueError("A finding is empty, or only repeats the template.")
    if not title:
        title, _, detail = detail.partition("\n")
    if len(title) > _MAX_TITLE_CHARACTERS:
        detail = f"{title}\n{detail}".strip()
        # Cut between words, because half of a secret would not be masked.
        title = title[:_MAX_TITLE_CHARACTERS].rpartition(" ")[0] + " ..."
    path = _first_field(entry, "path", "file")
    lines = _first_field(entry, "line", "start_line", "lines")
    if len(path) > _MAX_PATH_CHARACTERS or "\n" in path or "\0" in path:
        raise ValueError("A finding's path is invalid.")
    if joined := _PATH_WITH_LINES.fullmatch(path):
        path = joined[1]
        lines = lines or joined[2]
    start, end = _parse_lines(lines)
    _, last = _parse_lines(_first_field(entry, "end_line"))
    cell, _ = _parse_lines(_first_field(entry, "cell"))
    end = max(start, end or 0, last or 0) if start else None
    severity = _SEVERITY_BY_WORD.get(_first_field(entry, "severity").lower(), "medium")
    return ReviewFinding(severity, " ".join(title.split()), detail, path, start, end, cell)


def _first_field(entry: _Entry, *names: str) -> str:
    """Return the first of these fields that has a value, as text."""
    value = next((entry[name] for name in names if entry.get(name)), "")
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return replace_surrogates(text).strip()


def _parse_lines(text: str) -> tuple[int | None, int | None]:
    if not text:
        return None, None
    found = _LINES.fullmatch(text)
    if not found:
        raise ValueError("A finding's line is not a number.")
    return int(found[1]) or None, int(found[2] or found[1]) or None

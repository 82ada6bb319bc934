"""Reads a model's reply as findings. It forgives the form, but never takes a doubtful reply for "none"."""

import json
import re
from collections.abc import Mapping
from typing import Any

from agent.review.findings import ReviewFinding, Severity
from indexer.common.text import replace_surrogates

_DECODER = json.JSONDecoder(strict=False)  # Models put real line breaks into strings.
_KEY = re.compile(r'"findings"\s*:\s*')
_WHOLE_FENCE = re.compile(r"```\w*\s*(.*)```", re.S)
_CITATION = re.compile(r"\.\w+:\d|\blines? \d", re.I)
_LINES = re.compile(r"L?(\d{1,7})(?:\s?[-\u2013]\s?L?(\d{1,7}))?")
_PATH_WITH_LINES = re.compile(rf"(.+):({_LINES.pattern})")
_LONGEST_TITLE = 200
_LONGEST_PATH = 1000
_SEVERITIES: dict[Severity, tuple[str, ...]] = {
    "high": ("high", "critical", "blocker", "severe", "major", "error", "p0", "p1"),
    "low": ("low", "minor", "nit", "trivial", "info", "note", "suggestion", "p3"),
}


def read_findings(reply: str) -> list[ReviewFinding] | None:
    """The findings, with their places not yet checked. None if any of the reply's cannot be read."""
    try:
        return [_finding(entry) for entry in _entries(reply.strip())]
    except (ValueError, RecursionError):
        return None


def _entries(reply: str) -> list[Any]:
    entries = []
    prose = ""
    position = 0
    while key := _KEY.search(reply, position):
        prose += reply[position : key.start()]
        listed, position = _DECODER.raw_decode(reply, key.end())
        entries += _as_list(listed)
    if not position:  # A list counts without its key only if it is all there is: prose may speak of `[]`.
        fenced = _WHOLE_FENCE.fullmatch(reply)
        return _as_list(_DECODER.decode(fenced[1] if fenced else reply))
    if not entries and _CITATION.search(prose + reply[position:]):
        raise ValueError("The list is empty, but the words around it may tell of a defect.")
    return entries


def _as_list(value: object) -> list[Any]:
    if not isinstance(value, list):
        raise ValueError("The findings are not a list.")
    return value


def _finding(entry: object) -> ReviewFinding:
    if not isinstance(entry, dict):
        raise ValueError("A finding is not an object.")
    title = _text(entry, "title", "summary")
    detail = _text(entry, "detail", "details", "description", "body", "message")
    if not (title or detail) or entry.get("severity") == "high|medium|low":
        raise ValueError("A finding says nothing, or only repeats the form.")
    if not title:
        title, _, detail = detail.partition("\n")
    if len(title) > _LONGEST_TITLE:
        detail = f"{title}\n{detail}".strip()
        title = title[:_LONGEST_TITLE].rpartition(" ")[0] + " ..."  # Half of a secret would not be masked.
    path = _text(entry, "path", "file")
    lines = _text(entry, "line", "start_line", "lines")
    if len(path) > _LONGEST_PATH or "\n" in path or "\0" in path:
        raise ValueError("A finding's path is not one.")
    if joined := _PATH_WITH_LINES.fullmatch(path):
        path = joined[1]
        lines = lines or joined[2]
    start, end = _span(lines)
    _, last = _span(_text(entry, "end_line"))
    cell, _ = _span(_text(entry, "cell"))
    end = max(start, end or 0, last or 0) if start else None
    return ReviewFinding(
        _severity(_text(entry, "severity")), " ".join(title.split()), detail, path, start, end, cell
    )


def _text(entry: Mapping[str, Any], *names: str) -> str:
    """The first of the fields that has a value."""
    value = next((entry[name] for name in names if entry.get(name)), "")
    return replace_surrogates(
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    ).strip()


def _span(text: str) -> tuple[int | None, int | None]:
    if not text:
        return None, None
    found = _LINES.fullmatch(text)
    if not found:
        raise ValueError("A finding's line is not a number.")
    return int(found[1]) or None, int(found[2] or found[1]) or None


def _severity(word: str) -> Severity:
    return next((severity for severity, words in _SEVERITIES.items() if word.lower() in words), "medium")

"""Checks each `path:line` in an answer against what the model was shown and what is on disk."""

import os
import re
from pathlib import Path

from agent.context.ledger import Ledger
from agent.events import Citation
from indexer.base.languages import detect_language

_CITATION = re.compile(
    r"(?<![\w/.:@+-])(?P<path>[\w./@+-]+)"
    r":L?(?P<start>\d{1,7})(?:\s?[-\u2013]\s?L?(?P<end>\d{1,7}))?(?![\w/]|\.\d)"
)
_FENCED = re.compile(r"^(```+).*?^\1", re.S | re.M)


def check_citations(answer: str, ledger: Ledger, root: Path) -> list[Citation]:
    ledger = _brought_up_to_date(ledger)
    prose = _FENCED.sub("", answer)
    citations = []
    for match in _CITATION.finditer(prose):
        written = from_root(match["path"], root)
        candidates = _paths_meant(written, prose[: match.end("path")], ledger.paths())
        if not candidates and not _looks_like_a_file(written, root):
            continue
        start = int(match["start"])
        end = int(match["end"] or start)
        citation = _checked(written, candidates, start, end, ledger)
        if citation not in citations:
            citations.append(citation)
    return citations


def check_place(path: str, start: int, end: int, ledger: Ledger, root: Path) -> Citation:
    """The same check for a path and lines that a model gave apart, as in JSON."""
    ledger = _brought_up_to_date(ledger)
    written = from_root(path, root)
    return _checked(written, _paths_meant(written, written, ledger.paths()), start, end, ledger)


def from_root(path: str, root: Path) -> str:
    return path.removeprefix(f"{root}/").removeprefix("./")


def _brought_up_to_date(ledger: Ledger) -> Ledger:
    ledger = ledger.copy()  # The model itself is told of the latest changes with its next request.
    ledger.follow_disk(live_parts=())
    return ledger


def _checked(written: str, candidates: list[str], start: int, end: int, ledger: Ledger) -> Citation:
    verified = [path for path in candidates if ledger.has_shown(path, start, end)]
    path = max(sorted(verified or candidates), key=len, default=written)
    return Citation(path=path, start_line=start, end_line=end, verified=bool(verified))


def _paths_meant(written: str, text_up_to_it: str, shown: set[str]) -> list[str]:
    """A shown path may hold spaces or brackets, which the pattern stops at. A model may also give only its end."""
    spelled_out = [path for path in shown if path.endswith(written) and text_up_to_it.endswith(path)]
    return spelled_out or [path for path in shown if path.endswith(f"/{written}")]


def _looks_like_a_file(path: str, root: Path) -> bool:
    """Tells a path from `localhost:5173`, `12:30` or `qwen3:8`."""
    has_suffix = re.search(r"\.[A-Za-z]\w*$", path) is not None
    known_kind = detect_language(path) not in ("text", "org") or path.endswith(".txt")
    return os.path.isfile(root / path) or (has_suffix and ("/" in path or known_kind))

"""Checks each `path:line` in an answer against what the model was shown and what is on disk."""

import os
import re
from pathlib import Path

from agent.context.ledger import Ledger
from agent.events import Citation
from indexer.base.languages import detect_language

_CITATION = re.compile(
    r"(?<![\w/.:@+-])([\w./@+-]+):L?(\d{1,7})(?:\s?[-\u2013]\s?L?(\d{1,7}))?(?![\w/]|\.\d)"
)
_FENCED = re.compile(r"^(```+).*?^\1", re.S | re.M)


def check_citations(answer: str, ledger: Ledger, root: Path) -> list[Citation]:
    """The ledger must have followed the disk, so that every line in it is also there."""
    shown = {item.path for item in ledger.shown}
    prose, citations = _FENCED.sub("", answer), []
    for match in _CITATION.finditer(prose):
        path = match[1].removeprefix(f"{root}/").removeprefix("./")
        before = prose[: match.end(1)]
        # A known path may hold spaces or brackets, and a model often gives only the end of one.
        known = [
            name for name in shown if name.endswith(path) and before.endswith(name) and len(name) >= len(path)
        ]
        known = known or [name for name in shown if name.endswith(f"/{path}")]
        if not known and not _looks_like_a_file(path, root):
            continue
        start, end = int(match[2]), int(match[3] or match[2])
        true = [name for name in known if any(a <= start <= end <= b for a, b in ledger.spans(name))]
        path = max(sorted(true or known), key=len, default=path)
        citation = Citation(path=path, start_line=start, end_line=end, verified=bool(true))
        if citation not in citations:
            citations.append(citation)
    return citations


def _looks_like_a_file(path: str, root: Path) -> bool:
    """Unlike `localhost:5173`, `12:30` or `qwen3:8`."""
    has_suffix = re.search(r"\.[A-Za-z]\w*$", path) is not None
    known_kind = detect_language(path) not in ("text", "org") or path.endswith(".txt")
    return os.path.isfile(root / path) or (has_suffix and ("/" in path or known_kind))

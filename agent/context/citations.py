"""Checks each `path:line` in an answer against what the model was shown and what is on disk."""

import os
import re
from pathlib import Path

from agent.context.shown_lines import ShownLines
from agent.events import Citation
from agent.workspace.sources import SourceFiles
from indexer.common.file_types import detect_language
from indexer.common.source_names import source_names, split_label

_CITATION = (
    r"(?<![\w/.:@+-])(?P<path>(?:(?:SOURCES):)?[\w./@+-]+)"
    r":L?(?P<start>\d{1,7})(?:\s?[-\u2013]\s?L?(?P<end>\d{1,7}))?(?![\w/]|\.\d)"
)
_FENCED = re.compile(r"^(```+).*?^\1", re.S | re.M)


def check_citations(answer: str, ledger: ShownLines, root: Path) -> list[Citation]:
    ledger = _brought_up_to_date(ledger)
    prose = _FENCED.sub("", answer)
    citations = []
    for match in re.finditer(
        _CITATION.replace("SOURCES", "|".join(map(re.escape, source_names(root)))), prose
    ):
        written = from_root(match["path"], root)
        candidates = _paths_meant(written, prose[: match.end("path")], ledger.paths(), root)
        if not candidates and not _looks_like_a_file(written, root):
            continue
        start = int(match["start"])
        end = int(match["end"] or start)
        citation = _checked(written, candidates, start, end, ledger)
        if citation not in citations:
            citations.append(citation)
    return citations


def check_place(path: str, start: int, end: int, ledger: ShownLines, root: Path) -> Citation:
    """The same check for a path and lines that a model gave apart, as in JSON."""
    ledger = _brought_up_to_date(ledger)
    written = from_root(path, root)
    return _checked(written, _paths_meant(written, written, ledger.paths(), root), start, end, ledger)


def with_source(citation: Citation, sources: SourceFiles) -> Citation:
    """A citation of another source as programs get it, with the source apart from the path."""
    source, path = sources.split(citation["path"])
    if not source:
        return citation
    citation = {**citation, "path": path, "source": source}
    if place := sources.find(f"{source}:{path}"):
        citation["file"] = str(place.file)
    return citation


def from_root(path: str, root: Path) -> str:
    return path.removeprefix(f"{root}/").removeprefix("./")


def _brought_up_to_date(ledger: ShownLines) -> ShownLines:
    ledger = ledger.copy()  # The model itself is told of the latest changes with its next request.
    ledger.follow_disk(live_parts=())
    return ledger


def _checked(written: str, candidates: list[str], start: int, end: int, ledger: ShownLines) -> Citation:
    verified = [path for path in candidates if ledger.has_shown(path, start, end)]
    path = max(sorted(verified or candidates), key=len, default=written)
    return Citation(path=path, start_line=start, end_line=end, verified=bool(verified))


def _paths_meant(written: str, text_up_to_it: str, shown: set[str], root: Path) -> list[str]:
    """A shown path may hold spaces or brackets, which the pattern stops at. A model may also give only its end."""
    spelled_out = [path for path in shown if path.endswith(written) and text_up_to_it.endswith(path)]
    ending_so = [path for path in shown if path.endswith((f"/{written}", f":{written}"))]
    if os.path.isfile(root / written):  # A reader would take it for the repository's own file.
        ending_so = [path for path in ending_so if not split_label(root, path)[0]]
    return spelled_out or ending_so


def _looks_like_a_file(path: str, root: Path) -> bool:
    """Tells a path from `localhost:5173`, `12:30` or `qwen3:8`."""
    has_suffix = re.search(r"\.[A-Za-z]\w*$", path) is not None
    known_kind = detect_language(path) not in ("text", "org") or path.endswith(".txt")
    return os.path.isfile(root / path) or (has_suffix and ("/" in path or known_kind))

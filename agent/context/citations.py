"""Checks each `path:line` in an answer against the lines that the model was shown."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agent.context.shown_lines import ShownLines
from agent.events import Citation
from agent.workspace.sources import SourceFiles
from indexer.common.file_types import detect_language
from indexer.common.source_names import source_names, split_label

_CITATION = (
    r"(?<![\w/.:@+-])(?P<path>(?:(?:SOURCES):)?[\w./@+-]+)"
    r":L?(?P<start>\d{1,7})(?:\s?[-\u2013]\s?L?(?P<end>\d{1,7}))?(?![\w/]|\.\d)"
)
_CODE_BLOCK = re.compile(r"^(```+).*?^\1", re.S | re.M)


def check_citations(answer: str, shown_lines: ShownLines, root: Path) -> list[Citation]:
    """Find the citations outside code blocks, and mark each as verified or not."""
    shown_lines = shown_lines.synced_copy()
    prose = _CODE_BLOCK.sub("", answer)
    pattern = _CITATION.replace("SOURCES", "|".join(map(re.escape, source_names(root))))
    citations = []
    for match in re.finditer(pattern, prose):
        cited = relative_path(match["path"], root)
        candidates = _candidate_paths(cited, prose[: match.end("path")], shown_lines.paths(), root)
        if not candidates and not _looks_like_a_file(cited, root):
            continue
        start = int(match["start"])
        citation = _verify(cited, candidates, start, int(match["end"] or start), shown_lines)
        if citation not in citations:
            citations.append(citation)
    return citations


def check_location(path: str, start: int, end: int, shown_lines: ShownLines, root: Path) -> Citation:
    """Check a citation whose path and lines the model gave as separate fields."""
    shown_lines = shown_lines.synced_copy()
    cited = relative_path(path, root)
    return _verify(cited, _candidate_paths(cited, cited, shown_lines.paths(), root), start, end, shown_lines)


def split_source(citation: Citation, sources: SourceFiles) -> Citation:
    """If a cited path starts with the name of a source, move that name to the `source` field."""
    source, path = sources.split(citation["path"])
    if not source:
        return citation
    citation = {**citation, "path": path, "source": source}
    if found := sources.find(f"{source}:{path}"):
        citation["file"] = str(found.file)
    return citation


def format_location(path: str, start: int | None, end: int | None) -> str:
    if start is None:
        return path
    return f"{path}:{start}" if end == start else f"{path}:{start}-{end}"


def format_unverified(citations: list[Citation]) -> list[str]:
    unverified = (citation for citation in citations if not citation["verified"])
    return [format_location(item["path"], item["start_line"], item["end_line"]) for item in unverified]


def format_line(match: Mapping[str, Any]) -> str:
    """Format the location of a result that has a `path`, a `line` and perhaps a `cell`."""
    cell = f" (cell {match['cell']})" if "cell" in match else ""
    return f"{match['path']}:{match['line']}{cell}"


def relative_path(path: str, root: Path) -> str:
    return path.removeprefix(f"{root}/").removeprefix("./")


def _verify(cited: str, candidates: list[str], start: int, end: int, shown_lines: ShownLines) -> Citation:
    verified = [path for path in candidates if shown_lines.has_shown(path, start, end)]
    path = max(sorted(verified or candidates), key=len, default=cited)
    return Citation(path=path, start_line=start, end_line=end, verified=bool(verified))


def _candidate_paths(cited: str, text_through_path: str, shown: set[str], root: Path) -> list[str]:
    """Return the shown paths that a citation may mean.

    The pattern stops at spaces and brackets, which a path may contain. A model may also cite only a suffix.
    """
    exact = [path for path in shown if path.endswith(cited) and text_through_path.endswith(path)]
    by_suffix = [path for path in shown if path.endswith((f"/{cited}", f":{cited}"))]
    if os.path.isfile(root / cited):  # A reader would assume the repository's own file.
        by_suffix = [path for path in by_suffix if not split_label(root, path)[0]]
    return exact or by_suffix


def _looks_like_a_file(path: str, root: Path) -> bool:
    """Return False for text such as `localhost:5173`, `12:30` or `qwen3:8`."""
    has_suffix = re.search(r"\.[A-Za-z]\w*$", path) is not None
    is_known_type = detect_language(path) not in ("text", "org") or path.endswith(".txt")
    return os.path.isfile(root / path) or (has_suffix and ("/" in path or is_known_type))

"""Looks through plain text, in worker processes, since a regular expression cannot be interrupted."""

import re
from pathlib import Path

from indexer.common.errors import SkippedFileError
from indexer.common.text import split_lines
from indexer.common.worker import cpu_limit
from indexer.files.content import read_indexable

SCAN_SECONDS = 10  # For one call.

Text = tuple[int, int, bytes, re.Pattern[str]]  # A file's id, a cell, its UTF-8 and what to look for in it.


def matching_lines(texts: list[Text]) -> list[tuple[int, int, int, int]]:
    """The file, cell and number of each line that matches, and the offset of its first match."""
    lines = []
    with cpu_limit(SCAN_SECONDS):
        for file, cell, data, pattern in texts:
            text = data.decode()
            if _may_match(pattern, text):
                found = enumerate(map(pattern.search, split_lines(text)), 1)
                lines += [(file, cell, number, match.start()) for number, match in found if match]
    return lines


def count_words(root: Path, paths: list[str], max_size: int, words: list[bytes]) -> list[list[int]]:
    """How often each file has each lower-case word, also inside a name. Its bytes are not decoded."""
    counts = []
    for path in paths:
        try:
            data = read_indexable(root, path, max_size).lower()
        except SkippedFileError:
            data = b""
        counts.append([data.count(word) for word in words])
    return counts


def _may_match(pattern: re.Pattern[str], text: str) -> bool:
    """One search rules most files out, unless the pattern could tell a line from the text around it."""
    sees_past_line = re.search(r"\\[AZz]|\(\?<?!(?!\\w)", pattern.pattern)
    return bool(sees_past_line or pattern.search(text))

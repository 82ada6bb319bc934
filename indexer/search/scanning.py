"""Compile patterns and scan text with them. Scans run in workers, because a regex cannot be interrupted."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from indexer.common.errors import McError, SkippedFileError, UsageError
from indexer.common.text import decode, normalize_newlines, split_lines
from indexer.common.workers import WorkerDied, cpu_limit
from indexer.files.content import read_indexable

SCAN_BATCH_BYTES = 4_000_000  # For one call to a worker.
_SCAN_SECONDS = 10  # Likewise.
_LEADING_FLAGS = re.compile(r"^(\(\?[aimsux]+\))+")
_POSIX_CLASS = re.compile(r"\[:(alpha|digit|alnum|upper|lower|space|blank|punct|xdigit):\]")
# Anchors and negative lookarounds can match a line but not the whole text. Tests for a word's edge cannot.
_LINE_SENSITIVE = re.compile(r"\\[AZz]|\(\?<?!(?!\\w\w*\))")

ScanItem = tuple[int, int, bytes, re.Pattern[str]]  # A file id, a cell, its UTF-8 text and a pattern.


def compile_pattern(text: str, fixed: bool, ignore_case: bool) -> re.Pattern[str]:
    """Compile a user's pattern for one line, or raise `UsageError` with advice."""
    if "\n" in text.rstrip("\n"):
        raise UsageError("The pattern has a line break, but each line is matched alone. Give one line.")
    source = text.rstrip("\r\n") or text
    if not fixed and _POSIX_CLASS.search(source):
        raise UsageError(r"Python's regular expressions lack classes such as [:digit:]. Use \d, \s or [a-z].")
    return _compile(re.escape(source) if fixed else source, re.M | re.I if ignore_case else re.M)


def as_whole_word(pattern: re.Pattern[str]) -> re.Pattern[str]:
    return _compile(rf"(?<!\w)(?:{_LEADING_FLAGS.sub('', pattern.pattern)})(?!\w)", pattern.flags)


def _compile(source: str, flags: int) -> re.Pattern[str]:
    try:
        return re.compile(source, flags)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(
            f"The pattern is not a valid regular expression: {error}. "
            "For plain text, put \\ before each special character, or use `mc grep -F`."
        ) from None


@contextmanager
def report_scan_timeout() -> Iterator[None]:
    """Turn the death of a scanning worker into an error for the user."""
    try:
        yield
    except WorkerDied:
        raise McError(f"The pattern took over {_SCAN_SECONDS} s. Simplify it, or narrow the path.") from None


def read_texts(folder: Path, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield the path and text of each file that still exists."""
    for path in paths:
        try:
            with open(f"{folder}/{path}", "rb") as file:
                data = file.read()
            yield path, normalize_newlines(data.decode("utf-8-sig"))
        except UnicodeDecodeError:
            yield path, decode(data).text
        except FileNotFoundError:
            continue


# The functions that workers run


def matching_lines(items: list[ScanItem]) -> list[tuple[int, int, int, int]]:
    """Return the file, cell and number of each matching line, and the offset of its first match."""
    with cpu_limit(_SCAN_SECONDS):
        return [
            (file, cell, number, offset)
            for file, cell, data, pattern in items
            for number, offset in _search_lines(pattern, data.decode())
        ]


def any_file_matches(folder: Path, paths: list[str], pattern: re.Pattern[str]) -> bool:
    with cpu_limit(_SCAN_SECONDS), suppress(OSError):
        return any(any(_search_lines(pattern, text)) for _, text in read_texts(folder, paths))
    return True  # A file that cannot be read may match.


def count_words(root: Path, paths: list[str], max_size: int, words: list[bytes]) -> list[list[int]]:
    """Count each lower-case word in each file's raw bytes, including inside longer words."""
    counts = []
    for path in paths:
        try:
            data = read_indexable(root, path, max_size).lower()
        except SkippedFileError:
            data = b""
        counts.append([data.count(word) for word in words])
    return counts


def _search_lines(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    """Yield each matching line's number and offset. One search of the whole text rules out most files."""
    if _LINE_SENSITIVE.search(pattern.pattern) or pattern.search(text):
        matches = enumerate(map(pattern.search, split_lines(text)), 1)
        yield from ((number, match.start()) for number, match in matches if match)

"""Finds the line that wrote a pasted message, although parts of the message are values."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from indexer.common.file_types import detect_role
from indexer.search.retriever import Evidence
from indexer.store.catalog import ChunkRow

# How many of the best keyword hits are read: of the roles that the query wants, and of the others.
_WANTED_CHUNKS = 30
_OTHER_CHUNKS = 5
_LINES = 3  # Over which the pieces of one message may be spread.
_QUOTATION_MARK = re.compile("[\"'`]")
_STRING = re.compile(r"""(?<!["'])(?:(?<!\w)|(?<=\b[fFrbuL]))(["'`])(?!\1)((?:\\.|(?!\1)[^\\])+)\1""")
_PLACEHOLDER = r"[$#]?\{[^{}]*\}|\\\([^()]*\)|%(?:\(\w+\))?[-+#\d.*\[\]$]*[a-zA-Z]+|\$\w+"
_BREAK = re.compile(rf"{_PLACEHOLDER}|\\[nrt]|\. ")
_WORD = re.compile(r"\w+")
# Queries that people write themselves seldom hold these.
_PASTED = re.compile(r"""\w: |(?<!\w)["'`]|(?<!\w)[/\d]""")
_LOG_PREFIX = re.compile(r"^(?:\W*+(?:\d[\d:.,/TZ+-]*+|(?i:error|fatal|warn|warning|info|debug|panic)\b))+")
_FEWEST_WORDS = 3
_SHORT_MESSAGE = 6  # Words. In a message this short, two are enough.
_CERTAIN_WORDS = 5
_MOST_OF_STRING = 0.7
_MOST_OF_QUERY = 0.6


class Origin(NamedTuple):
    """A line whose strings spell a message."""

    chunk: ChunkRow
    line: int
    words: int  # How many of the message's words they spell.


def find_origin(evidence: Evidence) -> Origin | None:
    """The line that spells the most of a brief query. Source goes before a test that expects the message."""
    query = evidence.query
    if query.kind == "symbol" or not query.is_brief or evidence.mode == "vector":
        return None
    message = _Message(query.text)
    hits = sorted(evidence.text_hits, key=evidence.text_hits.__getitem__, reverse=True)
    wanted = [chunk for chunk in hits if evidence.role_value(chunk.file)]
    others = [chunk for chunk in hits if not evidence.role_value(chunk.file)]
    chunks = wanted[:_WANTED_CHUNKS] + others[:_OTHER_CHUNKS]
    chunks = [chunk for chunk in chunks if message.may_be_in(evidence.text(chunk))]
    origins = [origin for chunk in chunks for origin in _origins_in(evidence, chunk, message)]

    def preference(origin: Origin) -> tuple[float, bool, int]:
        file = origin.chunk.file
        return evidence.role_value(file), detect_role(evidence.path(file)) != "test", origin.words

    return max(origins, key=preference, default=None)


class _Message:
    """A query as lower-case words, to be compared with the pieces of a string."""

    def __init__(self, text: str) -> None:
        self.words = _words(_LOG_PREFIX.sub("", text)) or _words(text)
        self.looks_pasted = bool(_PASTED.search(text))
        self._pairs = re.compile("|".join(rf"{first}\W+{second}" for first, second in pairwise(_words(text))))
        self._spaced = _spaced(_words(text))

    def may_be_in(self, code: str) -> bool:
        """A quick test that most code fails: a quotation mark, and two neighbouring words of the message."""
        return bool(_QUOTATION_MARK.search(code) and self._pairs.search(code.casefold()))

    def shared_words(self, piece: list[str]) -> int:
        """The length of a piece that is in the message, or of the message if it is in the piece."""
        if _spaced(piece) in self._spaced:
            return len(piece)
        return len(self.words) if _spaced(self.words) in _spaced(piece) else 0

    def is_spelled_by(self, pieces: list[list[str]]) -> bool:
        shared = [self.shared_words(piece) for piece in pieces]
        total = sum(shared)
        if max(shared) < 2:
            return False
        if total >= max(_FEWEST_WORDS, _MOST_OF_QUERY * len(self.words)):
            return True
        # A pasted message may be mostly values, so there it is enough that the strings are used up.
        is_telling = total >= _FEWEST_WORDS or len(self.words) <= _SHORT_MESSAGE
        enough = min(_CERTAIN_WORDS, _MOST_OF_STRING * sum(map(len, pieces)))
        return self.looks_pasted and is_telling and total >= enough


def _origins_in(evidence: Evidence, chunk: ChunkRow, message: _Message) -> Iterator[Origin]:
    lines = evidence.text(chunk).split("\n")
    for row, line in enumerate(lines):
        pieces = _pieces(line) if message.may_be_in(line) else []
        if not any(map(message.shared_words, pieces)):
            continue
        for following in lines[row + 1 : row + _LINES]:
            pieces += [
                piece for piece in _pieces(following) if message.shared_words(piece) and piece not in pieces
            ]
        if message.is_spelled_by(pieces):
            yield Origin(chunk, chunk.start + row, sum(map(message.shared_words, pieces)))


def _pieces(line: str) -> list[list[str]]:
    """The runs of fixed words in a line's strings. A string with no space is a key, not a message."""
    strings = [string for _, string in _STRING.findall(line) if " " in string]
    runs = (_words(run) for string in strings for run in _BREAK.split(string))
    return [run for run in runs if run]


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _spaced(words: list[str]) -> str:
    return f" {' '.join(words)} "

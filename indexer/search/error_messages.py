"""Find the line that prints a pasted error or log message, although parts of the message are values.

A *fragment* is a run of fixed words in a string literal, between its placeholders.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from indexer.search.retriever import Retriever
from indexer.storage.catalog import ChunkRow

# How many keyword hits are scanned: in files of the roles that the query favours, and in the others.
_MAX_FAVOURED_CHUNKS = 30
_MAX_OTHER_CHUNKS = 5
_MAX_MESSAGE_LINES = 3
_QUOTATION_MARK = re.compile("[\"'`]")
_STRING = re.compile(r"""(?<!["'])(?:(?<!\w)|(?<=\b[fFrbuL]))(["'`])(?!\1)((?:\\.|(?!\1)[^\\])+)\1""")
PLACEHOLDER = r"[$#]?\{[^{}]*\}|\\\([^()]*\)|%(?:\(\w+\))?[-+#\d.*\[\]$]*[a-zA-Z]+|\$\w+"
_FRAGMENT_SEPARATOR = re.compile(rf"{PLACEHOLDER}|\\[nrt]|\. ")
_WORD = re.compile(r"\w+")
_PASTED = re.compile(r"""\w: |(?<!\w)["'`]|(?<!\w)[/\d]""")  # Rare in a typed query.
_LOG_PREFIX = re.compile(r"^(?:\W*+(?:\d[\d:.,/TZ+-]*+|(?i:error|fatal|warn|warning|info|debug|panic)\b))+")
_MIN_MATCHED_WORDS = 3
_SHORT_MESSAGE_WORDS = 6  # Up to this length, two matched words are enough.
_SUFFICIENT_MATCHED_WORDS = 5
_MIN_STRING_COVERAGE = 0.7
_MIN_MESSAGE_COVERAGE = 0.6


class MessageOrigin(NamedTuple):
    """A line whose string literals match the message."""

    chunk: ChunkRow
    line: int
    matched_words: int


def find_message_origin(retriever: Retriever) -> MessageOrigin | None:
    """Return the line that matches most of a short query. Source wins over a test that expects the message."""
    query = retriever.query
    if query.kind == "symbol" or not query.is_short or retriever.mode == "vector":
        return None
    matcher = _MessageMatcher(query.text)
    hits = sorted(retriever.keyword_hits, key=retriever.keyword_hits.__getitem__, reverse=True)
    favoured = [chunk for chunk in hits if retriever.role_prior(chunk.file)]
    others = [chunk for chunk in hits if not retriever.role_prior(chunk.file)]
    chunks = favoured[:_MAX_FAVOURED_CHUNKS] + others[:_MAX_OTHER_CHUNKS]
    origins = [origin for chunk in chunks for origin in matcher.find_in(chunk, retriever.snippet(chunk).text)]

    def priority(origin: MessageOrigin) -> tuple[float, bool, int]:
        file = origin.chunk.file
        return retriever.role_prior(file), retriever.role(file) != "test", origin.matched_words

    return max(origins, key=priority, default=None)


class _MessageMatcher:
    """Compares a message, as lower-case words, with the fragments in code."""

    def __init__(self, message: str) -> None:
        all_words = _words(message)
        self._words = _words(_LOG_PREFIX.sub("", message)) or all_words
        self._phrase = _phrase(all_words)
        self._bigrams = re.compile("|".join(rf"{first}\W+{second}" for first, second in pairwise(all_words)))
        self._looks_pasted = bool(_PASTED.search(message))

    def find_in(self, chunk: ChunkRow, code: str) -> Iterator[MessageOrigin]:
        lines = code.split("\n") if self._may_match(code) else []
        for row, line in enumerate(lines):
            fragments = _fragments(line) if self._may_match(line) else []
            if not any(map(self._matched_words, fragments)):
                continue
            for next_line in lines[row + 1 : row + _MAX_MESSAGE_LINES]:
                matching = filter(self._matched_words, _fragments(next_line))
                fragments += [fragment for fragment in matching if fragment not in fragments]
            if self._matches(fragments):
                yield MessageOrigin(chunk, chunk.start + row, sum(map(self._matched_words, fragments)))

    def _may_match(self, code: str) -> bool:
        """Rule out most code quickly: it needs a quotation mark and a bigram of the message."""
        return bool(_QUOTATION_MARK.search(code) and self._bigrams.search(code.casefold()))

    def _matched_words(self, fragment: list[str]) -> int:
        """Count the shared words if the message contains the fragment or the reverse, and else return 0."""
        if _phrase(fragment) in self._phrase:
            return len(fragment)
        return len(self._words) if _phrase(self._words) in _phrase(fragment) else 0

    def _matches(self, fragments: list[list[str]]) -> bool:
        counts = [self._matched_words(fragment) for fragment in fragments]
        total = sum(counts)
        if max(counts) < 2:
            return False
        if total >= max(_MIN_MATCHED_WORDS, _MIN_MESSAGE_COVERAGE * len(self._words)):
            return True
        # A pasted message may be mostly values, so it only has to cover the strings.
        is_specific = total >= _MIN_MATCHED_WORDS or len(self._words) <= _SHORT_MESSAGE_WORDS
        required = min(_SUFFICIENT_MATCHED_WORDS, _MIN_STRING_COVERAGE * sum(map(len, fragments)))
        return self._looks_pasted and is_specific and total >= required


def _fragments(line: str) -> list[list[str]]:
    strings = [text for _, text in _STRING.findall(line) if " " in text]  # Without a space, it is a key.
    fragments = (_words(part) for string in strings for part in _FRAGMENT_SEPARATOR.split(string))
    return [fragment for fragment in fragments if fragment]


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _phrase(words: list[str]) -> str:
    """Join and pad words with spaces, so that `in` matches only whole words."""
    return f" {' '.join(words)} "

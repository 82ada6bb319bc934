"""Split text into tokens and identifiers into words, and match names by a few of their letters."""

import heapq
import re
import unicodedata
from collections.abc import Callable, Iterable
from posixpath import basename
from typing import TypeVar

Value = TypeVar("Value")

WORD_PATTERN = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|\d+")
_TOKEN = re.compile(r"\w+")
_SEPARATORS_TO_SPACES = bytes(code if _TOKEN.match(chr(code)) else ord(" ") for code in range(256))
_MAX_CACHED_TOKENS = 20_000  # A larger cache is slower, as it no longer fits the CPU's.


def token_cache(function: Callable[[str], Value]) -> Callable[[str], Value]:
    """Memoize a function that is called for every token. `lru_cache` spends as long again on its bookkeeping."""

    class Cache(dict[str, Value]):
        def __missing__(self, token: str) -> Value:
            if len(self) > _MAX_CACHED_TOKENS:
                self.clear()
            value = self[token] = function(token)
            return value

    return Cache().__getitem__


def tokenize(text: str) -> list[str]:
    """Return the runs of letters, digits and underscores."""
    if text.isascii():  # This gives the same tokens several times faster.
        return text.encode().translate(_SEPARATORS_TO_SPACES).decode().split()
    return _TOKEN.findall(unicodedata.normalize("NFKC", text))


def split_words(text: str) -> list[str]:
    """Return lower-case words: `parseHTTPHeader` gives parse, http and header."""
    return " ".join(map(split_identifier, tokenize(text))).split()


def split_identifier(token: str) -> str:
    """Return a token's lower-case words, joined by spaces."""
    if token.isupper():
        return token.replace("_", " ").lower()
    return " ".join(WORD_PATTERN.findall(token)).lower()


def fuzzy_matches(query: str, candidates: Iterable[str], limit: int) -> list[str]:
    """Return the best candidates that contain the query's letters in order: `pyret` finds `payments/retry.py`.

    Adjacent letters rank higher, and so do letters in the last segment of a path.
    """
    query = query.casefold()
    subsequence = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, query)))

    def sort_key(candidate: str) -> tuple[bool, bool, bool, bool, int, str]:
        path = candidate.casefold()
        name = basename(path)
        misses = (
            not name.startswith(query),
            query not in name,
            query not in path,
            not subsequence.match(name),
        )
        return *misses, len(candidate), candidate

    matches = (candidate for candidate in candidates if subsequence.match(candidate.casefold()))
    return heapq.nsmallest(limit, matches, key=sort_key)

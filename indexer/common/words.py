"""Text as tokens, and identifiers as the words in them."""

import heapq
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from posixpath import basename

_TOKEN = re.compile(r"\w+")
_SEPARATORS_AS_SPACES = bytes(code if _TOKEN.match(chr(code)) else ord(" ") for code in range(256))
WORD_PATTERN = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|\d+")


def tokenize(text: str) -> list[str]:
    if text.isascii():  # The same tokens, several times as fast.
        return text.encode().translate(_SEPARATORS_AS_SPACES).decode().split()
    return _TOKEN.findall(unicodedata.normalize("NFKC", text))


def split_words(text: str) -> list[str]:
    """Plain lower-case words: `parseHTTPHeader` gives parse, http and header."""
    return " ".join(map(split_identifier, tokenize(text))).split()


@lru_cache(maxsize=100_000)
def split_identifier(token: str) -> str:
    if token.isupper():
        return token.replace("_", " ").lower()
    return " ".join(WORD_PATTERN.findall(token)).lower()


def fuzzy_matches(typed: str, candidates: Iterable[str], limit: int) -> list[str]:
    """Those that have the letters in order. Letters that stand together, and in the last part, count most."""
    wanted = typed.casefold()
    in_order = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, wanted)))

    def order(candidate: str) -> tuple[bool, bool, bool, bool, int, str]:
        whole = candidate.casefold()
        name = basename(whole)
        misses = (
            not name.startswith(wanted),
            wanted not in name,
            wanted not in whole,
            not in_order.match(name),
        )
        return *misses, len(candidate), candidate

    return heapq.nsmallest(
        limit, (found for found in candidates if in_order.match(found.casefold())), key=order
    )

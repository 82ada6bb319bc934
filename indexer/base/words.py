"""Text as tokens, and identifiers as the words in them."""

import re
import unicodedata
from functools import lru_cache

_TOKEN = re.compile(r"\w+")
_SEPARATORS_AS_SPACES = bytes(code if _TOKEN.match(chr(code)) else ord(" ") for code in range(256))
WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|\d+")


def tokens(text: str) -> list[str]:
    if text.isascii():  # The same tokens, several times as fast.
        return text.encode().translate(_SEPARATORS_AS_SPACES).decode().split()
    return _TOKEN.findall(unicodedata.normalize("NFKC", text))


def words(text: str) -> list[str]:
    """Plain lower-case words: `parseHTTPHeader` gives parse, http and header."""
    return " ".join(map(words_of, tokens(text))).split()


@lru_cache(maxsize=100_000)
def words_of(token: str) -> str:
    if token.isupper():
        return token.replace("_", " ").lower()
    return " ".join(WORD.findall(token)).lower()

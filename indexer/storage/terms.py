"""Splits text into what the keyword index stores.

- *Terms* are for ranking: identifiers are split into words and stemmed, and also kept whole.
- *Raw tokens* are for grep: runs of ASCII letters and digits, in lower case and unstemmed. They show which
  files cannot contain a literal text.
"""

import re
from itertools import pairwise

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from indexer.common.words import WORD_PATTERN, split_identifier, token_cache, tokenize

_UNSPACED_SCRIPTS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, kana, Han and Hangul.
_UNSPACED_RUN = re.compile(f"([{_UNSPACED_SCRIPTS}]+)")
_MAX_IDENTIFIER_CHARS = 80  # Anything longer is data, not a name.
BM25_K1 = 1.2
_BM25_B = 0.75
_STEMMER = (
    TextAnalyzerBuilder(Tokenizer.whitespace())
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .filter(Filter.stemmer("english"))
    .build()
)

OVERSIZED_TOKEN = "-"  # Marks a file with a raw token too long to index, which may contain anything.
_MAX_RAW_TOKEN_CHARS = 10_000
_MIN_PARTIAL_TOKEN_CHARS = 3  # A shorter fragment occurs in too many tokens to rule files out.
_MAX_PATTERN_CHARS = 100
_MAX_PATTERNS = 8
_ALPHANUMERIC = b"abcdefghijklmnopqrstuvwxyz0123456789"
_LOWERCASE_OR_SPACE = bytes(code if code in _ALPHANUMERIC else ord(" ") for code in bytes(range(256)).lower())
# These characters match ASCII letters when case is ignored.
_ASCII_EQUIVALENTS = {"\u0130": "i", "\u0131": "i", "\u017f": "s", "\u212a": "k"}


def terms(text: str) -> str:
    """Return the terms of a text, separated by spaces."""
    return " ".join(map(_token_terms, tokenize(text)))


def stem(word: str) -> str:
    return " ".join(_STEMMER.analyze(word))


def bm25_tf(count: int, length: float) -> float:
    """Return BM25's term frequency factor. `length` is the document's length relative to the average."""
    return count / (count + BM25_K1 * (1 - _BM25_B + _BM25_B * length))


def raw_tokens(text: str) -> str:
    """Return the distinct raw tokens of a text, separated by spaces."""
    distinct = set(_normalize(text).split())
    if max(map(len, distinct), default=0) > _MAX_RAW_TOKEN_CHARS:
        return OVERSIZED_TOKEN
    return b" ".join(distinct).decode()


def raw_token_patterns(text: str) -> list[str]:
    """Return regular expressions that each match a raw token of any file that contains the text."""
    parts = _normalize(text).decode().split(" ")
    lengths = {}
    for position, part in enumerate(parts):
        # The text may start or end in the middle of a token.
        prefix = ".*" if position == 0 else ""
        suffix = ".*" if position == len(parts) - 1 else ""
        if len(part) >= (_MIN_PARTIAL_TOKEN_CHARS if prefix or suffix else 1):
            if len(part) >= _MAX_PATTERN_CHARS:
                suffix = ".*"
            lengths[f"{prefix}{part[:_MAX_PATTERN_CHARS]}{suffix}"] = len(part)
    return sorted(lengths, key=lengths.__getitem__, reverse=True)[:_MAX_PATTERNS]


@token_cache
def _token_terms(token: str) -> str:
    if not token.isascii() and _UNSPACED_RUN.search(token):
        runs = _UNSPACED_RUN.split(token)
        return " ".join(_ngrams(run) if _UNSPACED_RUN.match(run) else _token_terms(run) for run in runs)
    if len(token) > _MAX_IDENTIFIER_CHARS:
        return ""
    words = WORD_PATTERN.findall(token) if token.isascii() else split_identifier(token).split()
    if len(words) > 1:
        words.append("".join(words))
    return stem(" ".join(words))


def _ngrams(run: str) -> str:
    """Return the single characters and pairs of characters, for a script that has no spaces."""
    pairs = [first + second for first, second in pairwise(run)]
    return " ".join([*run, *pairs])


def _normalize(text: str) -> bytes:
    """Lower the case of ASCII letters, keep digits, and turn everything else into spaces."""
    if not text.isascii():
        for character, letter in _ASCII_EQUIVALENTS.items():
            text = text.replace(character, letter)
    return text.encode(errors="replace").translate(_LOWERCASE_OR_SPACE)

"""Text as search terms: identifiers split, stemmed and also kept whole."""

import re
from functools import lru_cache
from itertools import pairwise

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from indexer.common.words import WORD_PATTERN, split_identifier, tokenize

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, kana, Han and Hangul.
_UNSPACED_RUN = re.compile(f"([{_UNSPACED}]+)")
_LONGEST_TOKEN = 80  # Past this it is data, not a name.
_BM25_K1 = 1.2
_BM25_B = 0.75
_STEMMER = (
    TextAnalyzerBuilder(Tokenizer.whitespace())
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .filter(Filter.stemmer("english"))
    .build()
)


def terms(text: str) -> str:
    """The search terms of a text, with spaces between them."""
    return " ".join(map(_terms_of, tokenize(text)))


def saturated(count: int, length: float) -> float:
    """BM25's worth of a term's count in a document, whose length is a multiple of the usual one."""
    return count / (count + _BM25_K1 * (1 - _BM25_B + _BM25_B * length))


def stem(word: str) -> str:
    return " ".join(_STEMMER.analyze(word))


@lru_cache(maxsize=100_000)
def _terms_of(token: str) -> str:
    if not token.isascii() and _UNSPACED_RUN.search(token):
        runs = _UNSPACED_RUN.split(token)
        return " ".join(_grams(run) if _UNSPACED_RUN.match(run) else _terms_of(run) for run in runs)
    if len(token) > _LONGEST_TOKEN:
        return ""
    parts = " ".join(WORD_PATTERN.findall(token)) if token.isascii() else split_identifier(token)
    whole = parts.replace(" ", "")
    return stem(parts if whole == parts else f"{parts} {whole}")


def _grams(run: str) -> str:
    """Scripts without spaces are found by their characters and pairs of characters."""
    pairs = [first + second for first, second in pairwise(run)]
    return " ".join([*run, *pairs])

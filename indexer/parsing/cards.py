"""Builds a chunk's card: its path, its names and its significant words.

A card has no line numbers, so code that moves keeps its vector. A slow model reads only its start.
"""

import os
import re
from functools import lru_cache
from itertools import chain, islice

from indexer.common.words import split_identifier, split_words, token_cache, tokenize

IMPORT_LINE = re.compile(
    r"^[ \t]*+(import|from \S+ import|use|using|# *include|require|package|namespace)\b.*", re.M
)

_MAX_WORDS = 160
_MAX_PATH_WORDS = 8
_MAX_NAME_WORDS = 10
_MAX_BODY_CHARS = 1500
_LICENSE_WORDS = ("copyright", "license", "licence", "warranty", "warranties", "spdx-", "all rights reserved")
_STOP_WORD_LIST = """
an and are as at be by can for from if in is it its not of on or that the this to was we will with
abstract bool boolean break class const def defp do elif else end false final fn fun func function impl
import include int let local mut namespace new nil none null override package param php private protected
pub public require return returns self static str string struct then true use using val var void
"""
_STOP_WORDS = frozenset(_STOP_WORD_LIST.split())


def make_card(
    path: str, names: list[str], text: str, is_file_header: bool, max_words: int = _MAX_WORDS
) -> str:
    if is_file_header:
        text = _strip_license_and_imports(text)
    path_words = _path_words(path)
    name_words = _name_words(names)
    significant = chain.from_iterable(map(_significant_words, tokenize(text[:_MAX_BODY_CHARS])))
    body_words = islice(significant, max_words - len(path_words) - len(name_words))
    return f"{' '.join(path_words)}: {' '.join(name_words)}. {' '.join(body_words)}"


@lru_cache(maxsize=1)
def _path_words(path: str) -> list[str]:
    return split_words(os.path.splitext(path)[0])[-_MAX_PATH_WORDS:]


def _name_words(names: list[str]) -> list[str]:
    words: dict[str, None] = {}
    for name in names:
        if len(words) < _MAX_NAME_WORDS:
            words |= dict.fromkeys(split_words(name))
    return list(words)[:_MAX_NAME_WORDS]


@token_cache
def _significant_words(token: str) -> list[str]:
    words = split_identifier(token).split()
    return [word for word in words if len(word) > 1 and word not in _STOP_WORDS and not word.isdigit()]


def _strip_license_and_imports(text: str) -> str:
    paragraphs = text.split("\n\n")
    if _mentions_license(text):
        paragraphs = [paragraph for paragraph in paragraphs if not _mentions_license(paragraph)]
    return IMPORT_LINE.sub("", "\n\n".join(paragraphs))


def _mentions_license(text: str) -> bool:
    return any(map(text.lower().__contains__, _LICENSE_WORDS))

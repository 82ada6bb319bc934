"""Builds a chunk's card: its path, its names and its first significant words.

Embedding the card ranks about as well as embedding the code, at a fraction of the cost. A card has no line
numbers, so code that moves keeps its vector.
"""

import os
import re
from functools import lru_cache

from indexer.common.words import split_words, tokenize

IMPORT_LINE = re.compile(
    r"^[ \t]*(import|from \S+ import|use|using|# *include|require|package|namespace)\b.*", re.M
)

_MAX_WORDS = 60
_MAX_PATH_WORDS = 8
_MAX_NAME_WORDS = 10
_MAX_BODY_CHARS = 900
_LICENSE = re.compile(r"copyright|licen[sc]e|warrant(y|ies)|spdx-|all rights reserved")
_STOP_WORD_LIST = """
an and are as at be by can for from if in is it its not of on or that the this to was we will with
abstract bool boolean break class const def defp do elif else end false final fn fun func function impl
import include int let local mut namespace new nil none null override package param php private protected
pub public require return returns self static str string struct then true use using val var void
"""
_STOP_WORDS = frozenset(_STOP_WORD_LIST.split())


def make_card(path: str, names: list[str], text: str, is_file_header: bool) -> str:
    if is_file_header:
        text = _strip_license_and_imports(text)
    path_words = split_words(os.path.splitext(path)[0])[-_MAX_PATH_WORDS:]
    name_words = list(dict.fromkeys(split_words(" ".join(names))))[:_MAX_NAME_WORDS]
    body_words = " ".join(map(_significant_words, tokenize(text[:_MAX_BODY_CHARS]))).split()
    remaining = _MAX_WORDS - len(path_words) - len(name_words)
    return f"{' '.join(path_words)}: {' '.join(name_words)}. {' '.join(body_words[:remaining])}"


@lru_cache(maxsize=100_000)
def _significant_words(token: str) -> str:
    words = (word for word in split_words(token) if len(word) > 1 and not word.isdigit())
    return " ".join(word for word in words if word not in _STOP_WORDS)


def _strip_license_and_imports(text: str) -> str:
    paragraphs = [paragraph for paragraph in text.split("\n\n") if not _LICENSE.search(paragraph.lower())]
    return IMPORT_LINE.sub("", "\n\n".join(paragraphs))

"""The short text that is embedded for a chunk: its path, its names and its first telling words.

A card ranks about as well as the raw code at a fraction of the cost. It holds no line numbers, so moved
code keeps its vector.
"""

import os
import re
from functools import lru_cache

from indexer.common.words import split_words, tokenize

_CARD_WORDS = 60
_PATH_WORDS = 8
_NAME_WORDS = 10
_BODY_CHARACTERS = 900
_LICENCE = re.compile(r"copyright|licen[sc]e|warrant(y|ies)|spdx-|all rights reserved")
IMPORT_LINE = re.compile(
    r"^[ \t]*(import|from \S+ import|use|using|# *include|require|package|namespace)\b.*", re.M
)
_FILLER = """
an and are as at be by can for from if in is it its not of on or that the this to was we will with
abstract bool boolean break class const def defp do elif else end false final fn fun func function impl
import include int let local mut namespace new nil none null override package param php private protected
pub public require return returns self static str string struct then true use using val var void
"""
_FILLER_WORDS = frozenset(_FILLER.split())


def make_card(path: str, names: list[str], text: str, opens_file: bool) -> str:
    if opens_file:
        text = _without_preamble(text)
    path_words = split_words(os.path.splitext(path)[0])[-_PATH_WORDS:]
    name_words = list(dict.fromkeys(split_words(" ".join(names))))[:_NAME_WORDS]
    body_words = " ".join(map(_telling_words, tokenize(text[:_BODY_CHARACTERS]))).split()
    room = _CARD_WORDS - len(path_words) - len(name_words)
    return f"{' '.join(path_words)}: {' '.join(name_words)}. {' '.join(body_words[:room])}"


@lru_cache(maxsize=100_000)
def _telling_words(token: str) -> str:
    return " ".join(
        word
        for word in split_words(token)
        if word not in _FILLER_WORDS and len(word) > 1 and not word.isdigit()
    )


def _without_preamble(text: str) -> str:
    """The text less its licence header and its imports."""
    paragraphs = [paragraph for paragraph in text.split("\n\n") if not _LICENCE.search(paragraph.lower())]
    return IMPORT_LINE.sub("", "\n\n".join(paragraphs))

"""The short text that is embedded for a chunk: its path, its names and its first telling words.

It ranks about as well as the raw code at a fraction of the cost. It holds no line numbers, so moved code
keeps its vector.
"""

import os
import re
from functools import lru_cache

from indexer.base.words import tokens, words

_CARD_WORDS = 60
_LICENCE = re.compile(r"copyright|licen[sc]e|warrant(y|ies)|spdx-|all rights reserved")
_IMPORT = re.compile(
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
    place = words(os.path.splitext(path)[0])[-8:]
    named = list(dict.fromkeys(words(" ".join(names))))[:10]
    found = tokens((_without_preamble(text) if opens_file else text)[:900])
    body = " ".join(map(_telling_words, found)).split()
    return f"{' '.join(place)}: {' '.join(named)}. {' '.join(body[: _CARD_WORDS - len(place) - len(named)])}"


@lru_cache(maxsize=100_000)
def _telling_words(token: str) -> str:
    return " ".join(
        word for word in words(token) if word not in _FILLER_WORDS and len(word) > 1 and not word.isdigit()
    )


def _without_preamble(text: str) -> str:
    return _IMPORT.sub(
        "", "\n\n".join(block for block in text.split("\n\n") if not _LICENCE.search(block.lower()))
    )

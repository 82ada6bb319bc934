"""The short text that is embedded for a chunk: its path, its names and its first words.

It ranks as well as the raw code at a fifth of the cost. It holds no line numbers, so moved code keeps
its vector.
"""

import os
import re

from indexer.chunking.terms import words

_CARD_WORDS = 80
_LICENCE = re.compile(r"copyright|licen[sc]e|warrant(y|ies)|spdx-|all rights reserved", re.I)


def make_card(path: str, names: list[str], text: str, opens_file: bool) -> str:
    place = words(os.path.splitext(path)[0])[-8:]
    named = list(dict.fromkeys(words(" ".join(names))))[:14]
    body = words((_without_licence(text) if opens_file else text)[:1200])
    return f"{' '.join(place)}: {' '.join(named)}. {' '.join(body[: _CARD_WORDS - len(place) - len(named)])}"


def _without_licence(text: str) -> str:
    return "\n\n".join(block for block in text.split("\n\n") if not _LICENCE.search(block))

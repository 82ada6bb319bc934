"""Which language a file is in. The table is `languages.toml`."""

import os
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

_SHEBANG = re.compile(r"#!\s*\S*/(?:env\s+(?:-\S+\s+)*)?(?P<interpreter>[a-z]+)")


class _Table(NamedTuple):
    """The language that each word stands for."""

    extensions: dict[str, str]
    names: dict[str, str]
    interpreters: dict[str, str]


@cache
def _table() -> _Table:
    listed = tomllib.loads(Path(__file__).with_name("languages.toml").read_text(encoding="utf-8"))
    return _Table(**{section: _by_word(languages) for section, languages in listed.items()})


def _by_word(languages: dict[str, str]) -> dict[str, str]:
    return {word: language for language, words in languages.items() for word in words.split()}


def detect_language(path: str, text: str = "") -> str:
    table = _table()
    name = os.path.basename(path).lower()
    _, dot, extension = name.rpartition(".")
    if name in table.names:
        return table.names[name]
    if dot and extension in table.extensions:
        return table.extensions[extension]
    if shebang := _SHEBANG.match(text):
        return table.interpreters.get(shebang["interpreter"], "text")
    return "text"


def known_languages() -> set[str]:
    return {"text", *(language for words in _table() for language in words.values())}


def language_named(word: str) -> str | None:
    """The language that a user means by a name or an extension, such as `Python` or `py`."""
    word = word.lower().lstrip(".")
    return word if word in known_languages() else _table().extensions.get(word)


def extension_of(language: str) -> str:
    """The usual one, which the table lists first."""
    return next((word for word, named in _table().extensions.items() if named == language), "txt")

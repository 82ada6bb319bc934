"""Which language a file is in. The table is `languages.toml`."""

import os
import re
import tomllib
from functools import cache
from pathlib import Path

_SHEBANG = re.compile(r"#!\s*\S*/(?:env\s+(?:-\S+\s+)*)?([a-z]+)")


@cache
def _table() -> dict[str, dict[str, str]]:
    """For each way of telling (`extensions`, `names`, `interpreters`), its words and their languages."""
    listed = tomllib.loads(Path(__file__).with_name("languages.toml").read_text(encoding="utf-8"))
    return {
        way: {word: language for language, words in languages.items() for word in words.split()}
        for way, languages in listed.items()
    }


def detect_language(path: str, text: str = "") -> str:
    name = os.path.basename(path).lower()
    extension = name.rpartition(".")[2] if "." in name else ""
    shebang = _SHEBANG.match(text)
    return (
        _table()["names"].get(name)
        or _table()["extensions"].get(extension)
        or _table()["interpreters"].get(shebang[1] if shebang else "")
        or "text"
    )


def known_languages() -> set[str]:
    return {"text", *(language for words in _table().values() for language in words.values())}


def language_named(word: str) -> str | None:
    """The language that a user means by a name or an extension, such as `Python` or `py`."""
    word = word.lower().lstrip(".")
    return word if word in known_languages() else _table()["extensions"].get(word)

"""Tree-sitter's grammars, and the queries that are written for them."""

import re
from functools import cache
from pathlib import Path
from typing import cast

from tree_sitter import Language
from tree_sitter_language_pack import SupportedLanguage, get_language

QUERIES = Path(__file__).with_name("queries")


@cache
def grammar(language: str) -> Language:
    return get_language(cast(SupportedLanguage, language))


def query_source(folder: Path, name: str) -> str:
    """A query with those that it inherits, or "" if the folder has none of that name."""
    file = folder / f"{name}.scm"
    source = file.read_text(encoding="utf-8") if file.exists() else ""
    return re.sub(r"; inherits: (\w+)", lambda match: query_source(folder, match[1]), source)

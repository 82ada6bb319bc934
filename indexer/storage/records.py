"""What the parser workers are given and return. Line numbers start at 1, and ranges include both ends."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from indexer.common.errors import SkipKind
from indexer.common.secrets.masking import Masker


class ParseOptions(NamedTuple):
    root: Path
    max_size: int
    masker: Masker


class Definition(NamedTuple):
    name: str
    qualified: str  # With the enclosing names, as in `Cart.total`.
    kind: str  # function (including methods), type, extension, module, value or heading.
    start: int
    end: int


class Chunk(NamedTuple):
    start: int
    end: int
    symbol: str
    card: str  # The short summary that is embedded for the chunk.
    text_terms: str
    name_terms: str


class ParsedSection(NamedTuple):
    """A whole file, or one cell of a notebook."""

    cell: int
    language: str
    text: str
    chunks: list[Chunk]
    definitions: list[Definition]


class ParsedFile(NamedTuple):
    path: str
    digest: str = ""
    sections: Sequence[ParsedSection] = ()
    skipped: str = ""  # Why it is not indexed.
    unchanged: bool = False  # Its digest is the one in the catalog, so it was not parsed.
    raw_tokens: str = ""  # See `terms.raw_tokens`.
    guessed_encoding: str = ""  # Empty for valid Unicode.
    skip_kind: SkipKind = "other"

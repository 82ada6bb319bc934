"""What parsing hands to the stores. Lines count from 1, both ends included."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from indexer.common.secrets.masking import Masker


class ParseJob(NamedTuple):
    root: Path
    max_size: int
    masker: Masker


class Definition(NamedTuple):
    name: str
    qualified: str  # With its owners, as in `Cart.total`.
    kind: str  # function (methods too), type, extension, module, value or heading.
    start: int
    end: int


class Chunk(NamedTuple):
    start: int
    end: int
    symbol: str
    card: str
    text_terms: str
    name_terms: str


class ParsedSection(NamedTuple):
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
    unchanged: bool = False
    runs: str = ""  # See `runs.py`.

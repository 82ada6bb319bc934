"""The one door to the index: a typed request and result for each operation.

Every command imports this, so it must stay light. Results are the JSON that `--json` prints.
"""

from dataclasses import dataclass
from typing import Generic, Literal, NotRequired, TypedDict, TypeVar

from indexer.base.passages import Context, Passage

Result = TypeVar("Result")
Mode = Literal["hybrid", "keyword", "vector"]


class Request(Generic[Result]):
    """An operation's arguments. Its base names the type of its result."""


class SearchResult(TypedDict):
    results: list[Passage]


@dataclass(frozen=True)
class Search(Request[SearchResult]):
    """The passages that best match a query."""

    query: str
    limit: int = 10
    path: str = ""
    language: str = ""
    mode: Mode = "hybrid"
    explain: bool = False


@dataclass(frozen=True)
class Pin:
    """A file that must be in the context, or the lines `start` to `end` of it."""

    path: str
    start: int = 0
    end: int = 0


@dataclass(frozen=True)
class LineRange:
    path: str
    cell: int
    start: int
    end: int


@dataclass(frozen=True)
class GetContext(Request[Context]):
    """The code for a question, within `budget` tokens. Only pins repeat the `held` lines."""

    question: str
    budget: int
    pins: tuple[Pin, ...] = ()
    held: tuple[LineRange, ...] = ()


class Match(TypedDict):
    path: str
    line: int
    symbol: str
    text: str
    cell: NotRequired[int]
    cut: NotRequired[bool]  # `text` is only part of a very long line.


class DefinitionMatch(Match):
    kind: str
    start_line: int
    end_line: int


class SymbolPage(TypedDict):
    definitions: list[DefinitionMatch]
    uses: list[Match]
    total_definitions: int
    total_uses: int
    total: int


@dataclass(frozen=True)
class FindSymbol(Request[SymbolPage]):
    """A name's definitions, then every other line that holds it as a whole word."""

    name: str
    offset: int = 0
    limit: int = 50


class GrepPage(TypedDict):
    matches: list[Match]
    total: int
    files: int


@dataclass(frozen=True)
class Grep(Request[GrepPage]):
    """Every line that matches a regular expression."""

    pattern: str
    path: str = ""
    offset: int = 0
    limit: int = 50

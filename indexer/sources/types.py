"""The values that sources exchange with the agent and the commands."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple, NotRequired, TypedDict

from indexer.protocol import SearchMode


class SourceFile(NamedTuple):
    source: str
    path: str  # Within the source.
    file: Path
    package: str = ""  # A dependency's name and version.

    @property
    def label(self) -> str:
        return f"{self.source}:{self.path}"


class DependencyDefinition(NamedTuple):
    file: SourceFile
    line: int


class Transcript(NamedTuple):
    """A saved conversation. Only the agent knows its format, so the agent supplies `read`."""

    id: str
    file: Path
    read: Callable[[], str]


ListTranscripts = Callable[[Path], list[Transcript]]  # Lists the conversations of a root.


class SourceInfo(TypedDict):
    name: str
    kind: Literal["built in", "repository"]
    about: str
    path: NotRequired[str]  # Only for a repository.


class StoredSource(TypedDict):
    source: str
    root: str | None  # None for the dependencies, which all repositories share.
    bytes: int
    deleted: bool


class Evaluation(TypedDict):
    base: str
    queries: int
    files: int
    embedding_model: str
    modes: dict[SearchMode, dict[str, float]]  # Each mode's hit_at_1, hit_at_5 and mrr.

"""The interface of a source, and the simplest source: another repository."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from indexer.common.errors import McError, UsageError
from indexer.protocol import FindDefinitions, FindSymbol, Grep, Scope, Search
from indexer.sources.types import SourceFile, SourceInfo

SourceRequest = Search | Grep | FindSymbol | FindDefinitions


class RoutedRequest(NamedTuple):
    """A request that has been rewritten for the index of `root`."""

    root: Path
    request: SourceRequest
    resolve_path: Callable[[str], SourceFile | None]  # For each path in the result. None drops that entry.
    notice: str = ""  # Says what the result does not cover.
    announcement: str = ""  # Shown while the user waits.


class NothingToSearch(Exception):
    """The source has no file for this request."""

    def __init__(self, reason: str, gap_notice: str = "") -> None:
        super().__init__(f"{reason} {gap_notice}".strip())
        self.gap_notice = gap_notice  # Says what the source holds, but did not look at.


class Source(ABC):
    name: str

    @abstractmethod
    def route(self, request: SourceRequest) -> RoutedRequest:
        """Update the source's folder as far as the request needs, and rewrite the request for its index."""

    @abstractmethod
    def locate(self, path: str, update: bool) -> SourceFile:
        """Resolve a path in the source, or raise `UsageError`. With `update`, refresh the source first."""

    @abstractmethod
    def describe(self) -> SourceInfo:
        """Summarize the source, without writing anything to disk."""

    @abstractmethod
    def index_root(self) -> Path:
        """Return the folder whose index serves the source."""


class RepositorySource(Source):
    def __init__(self, name: str, root: Path) -> None:
        self.name = name
        self._root = root

    def route(self, request: SourceRequest) -> RoutedRequest:
        self._require_root()
        if not isinstance(request, FindDefinitions):  # The user's current folder is not in this repository.
            request = replace(request, scope=replace(request.scope, folder=""))
        return RoutedRequest(self._root, request, self._source_file)

    def locate(self, path: str, update: bool) -> SourceFile:
        self._require_root()
        file = Path(os.path.realpath(self._root / path))
        if not file.is_relative_to(self._root):
            raise UsageError(f"{path} is outside the source {self.name}, which is {self._root}.")
        return self._source_file(file.relative_to(self._root).as_posix())

    def describe(self) -> SourceInfo:
        about = str(self._root) if self._root.is_dir() else f"{self._root} (gone)"
        return SourceInfo(name=self.name, kind="repository", about=about, path=str(self._root))

    def index_root(self) -> Path:
        return self._root

    def _source_file(self, path: str) -> SourceFile:
        return SourceFile(self.name, path, self._root / path)

    def _require_root(self) -> None:
        if not self._root.is_dir():
            raise McError(
                f"The source {self.name} was {self._root}, which is gone. Run `mc sources remove {self.name}`."
            )


def scope_of(request: SourceRequest) -> Scope:
    return Scope(paths=(request.path,)) if isinstance(request, FindDefinitions) else request.scope


def with_scope(request: SourceRequest, scope: Scope) -> SourceRequest:
    """Replace a request's scope. `FindDefinitions` has none: it looks everywhere, and the client filters."""
    if isinstance(request, FindDefinitions):
        return replace(request, path="")
    return replace(request, scope=scope)

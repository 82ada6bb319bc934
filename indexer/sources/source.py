"""The interface of a source, and the simplest source: another repository."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from indexer.common.errors import McError, UsageError
from indexer.protocol import FindDefinitions, FindSymbol, Grep, Scope, Search
from indexer.sources.types import SourceFile, SourceInfo

SourceRequest = Search | Grep | FindSymbol | FindDefinitions


class RoutedRequest(NamedTuple):
    """A request that has been rewritten for a source's index."""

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
    folder: Path  # The root of the index that serves it.

    @abstractmethod
    def route(self, request: SourceRequest) -> RoutedRequest:
        """Update the source's folder as far as the request needs, and rewrite the request for its index."""

    @abstractmethod
    def locate(self, path: str, update: bool) -> SourceFile:
        """Resolve a path in the source, or raise `UsageError`. With `update`, refresh the source first."""

    @abstractmethod
    def describe(self) -> SourceInfo:
        """Summarize the source, without writing anything to disk."""

    def _source_file(self, path: str) -> SourceFile:
        return SourceFile(self.name, path, self.folder / path)


@dataclass
class RepositorySource(Source):
    name: str
    folder: Path

    def route(self, request: SourceRequest) -> RoutedRequest:
        self._require_folder()
        if not isinstance(request, FindDefinitions):  # The user's current folder is not in this repository.
            request = replace(request, scope=replace(request.scope, folder=""))
        return RoutedRequest(request, self._source_file)

    def locate(self, path: str, update: bool) -> SourceFile:
        self._require_folder()
        file = Path(os.path.realpath(self.folder / path))
        if not file.is_relative_to(self.folder):
            raise UsageError(f"{path} is outside the source {self.name}, which is {self.folder}.")
        return self._source_file(file.relative_to(self.folder).as_posix())

    def describe(self) -> SourceInfo:
        about = str(self.folder) if self.folder.is_dir() else f"{self.folder} (gone)"
        return SourceInfo(name=self.name, kind="repository", about=about, path=str(self.folder))

    def _require_folder(self) -> None:
        if not self.folder.is_dir():
            raise McError(
                f"The source {self.name} was {self.folder}, which is gone. Run `mc sources remove {self.name}`."
            )


def scope_of(request: SourceRequest) -> Scope:
    return Scope(paths=(request.path,)) if isinstance(request, FindDefinitions) else request.scope


def with_scope(request: SourceRequest, scope: Scope) -> SourceRequest:
    """Replace a request's scope. `FindDefinitions` has none: it looks everywhere, and the client filters."""
    if isinstance(request, FindDefinitions):
        return replace(request, path="")
    return replace(request, scope=scope)

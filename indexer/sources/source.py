"""What a source is: a way to turn a request into one for some index, and its paths into files."""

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
    """Where to ask, and what."""

    root: Path
    question: SourceRequest
    place: Callable[[str], SourceFile | None]  # For a path in the answer. None leaves that entry out.
    notice: str = ""  # What the answer does not cover.
    news: str = ""  # For the user who waits.


class NothingToSearch(Exception):
    """The source has no file for this request. The message says why."""


class Source(ABC):
    name: str

    @abstractmethod
    def target(self, question: SourceRequest) -> RoutedRequest:
        """Brings the source's folder up to date, as far as the question needs."""

    @abstractmethod
    def locate(self, path: str, update: bool) -> SourceFile:
        """The file that a path means, or a `UsageError`. With `update`, nothing known earlier is trusted."""

    @abstractmethod
    def describe(self) -> SourceInfo:
        """This stores nothing."""

    @abstractmethod
    def served_root(self) -> Path:
        """The folder whose index answers for the source."""


def scope_of(question: SourceRequest) -> Scope:
    return Scope(paths=(question.path,)) if isinstance(question, FindDefinitions) else question.scope


def with_scope(question: SourceRequest, scope: Scope) -> SourceRequest:
    """Definitions have no scope. They are looked for everywhere, and the answer is narrowed."""
    if isinstance(question, FindDefinitions):
        return replace(question, path="")
    return replace(question, scope=scope)


class Repository(Source):
    def __init__(self, name: str, root: Path) -> None:
        self.name = name
        self._root = root

    def target(self, question: SourceRequest) -> RoutedRequest:
        self._require_root()
        if not isinstance(question, FindDefinitions):  # The user stands in no folder of it.
            question = replace(question, scope=replace(question.scope, folder=""))
        return RoutedRequest(self._root, question, self._place)

    def locate(self, path: str, update: bool) -> SourceFile:
        self._require_root()
        file = Path(os.path.realpath(self._root / path))
        if not file.is_relative_to(self._root):
            raise UsageError(f"{path} is outside the source {self.name}, which is {self._root}.")
        return self._place(file.relative_to(self._root).as_posix())

    def describe(self) -> SourceInfo:
        about = str(self._root) if self._root.is_dir() else f"{self._root} (gone)"
        return SourceInfo(name=self.name, kind="repository", about=about, path=str(self._root))

    def served_root(self) -> Path:
        return self._root

    def _place(self, path: str) -> SourceFile:
        return SourceFile(self.name, path, self._root / path)

    def _require_root(self) -> None:
        if not self._root.is_dir():
            raise McError(
                f"The source {self.name} was {self._root}, which is gone. Run `mc sources remove {self.name}`."
            )

"""What a source is: a way to turn a request into one for some index, and its paths into files."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from indexer.api import FindDefinitions, FindSymbol, Grep, Scope, Search, SourceFile, SourceInfo

Question = Search | Grep | FindSymbol | FindDefinitions


class Target(NamedTuple):
    """Where to ask, and what."""

    root: Path
    question: Question
    place: Callable[[str], SourceFile | None]  # For a path in the answer. None leaves that entry out.
    notice: str = ""  # What the answer does not cover.
    news: str = ""  # For the user who waits.


class NothingToSearch(Exception):
    """The source has no file for this request. The message says why."""


class Source(ABC):
    name: str

    @abstractmethod
    def target(self, question: Question) -> Target:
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


def scope_of(question: Question) -> Scope:
    return Scope(paths=(question.path,)) if isinstance(question, FindDefinitions) else question.scope


def with_scope(question: Question, scope: Scope) -> Question:
    """Definitions have no scope. They are looked for everywhere, and the answer is narrowed."""
    if isinstance(question, FindDefinitions):
        return replace(question, path="")
    return replace(question, scope=scope)

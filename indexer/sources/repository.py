"""Another repository, served by its own index."""

import os
from dataclasses import replace
from pathlib import Path

from indexer.api import FindDefinitions, SourceFile, SourceInfo
from indexer.base.errors import McError, UsageError
from indexer.sources.source import Question, Source, Target


class Repository(Source):
    def __init__(self, name: str, root: Path) -> None:
        self.name = name
        self._root = root

    def target(self, question: Question) -> Target:
        self._require_root()
        if not isinstance(question, FindDefinitions):  # The user stands in no folder of it.
            question = replace(question, scope=replace(question.scope, folder=""))
        return Target(self._root, question, self._place)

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

"""Looks for a pattern in packages that have no index. Reading them is far quicker than indexing."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from indexer.base.errors import McError
from indexer.base.text import decode, unify_newlines
from indexer.base.worker import Worker, WorkerDied, cpu_limit
from indexer.sources.dependencies.contents import File
from indexer.sources.dependencies.package import Package

_SECONDS = 10  # For one package.


class Found(NamedTuple):
    path: str  # Within the package's folder.
    line: int


class Scanner:
    """A pattern runs in a worker, as it cannot be interrupted."""

    def __init__(self) -> None:
        self._worker = Worker(__name__)

    def first_match(self, package: Package, files: list[File], pattern: re.Pattern[str]) -> Found | None:
        try:
            paths = [file.path for file in files]
            found: Found | None = self._worker.call("find_in_files", str(package.folder), paths, pattern)
        except WorkerDied:
            raise McError(f"The pattern took over {_SECONDS} s. Simplify it, or narrow the path.") from None
        return found

    def close(self) -> None:
        self._worker.stop()


def find_in_files(folder: str, paths: list[str], pattern: re.Pattern[str]) -> Found | None:
    with cpu_limit(_SECONDS):
        for path, text in texts(folder, paths):
            if match := pattern.search(text):
                return Found(path, text.count("\n", 0, match.start()) + 1)
    return None


def texts(folder: str, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    for path in paths:
        try:
            with open(f"{folder}/{path}", "rb") as file:
                data = file.read()
            yield path, unify_newlines(data.decode("utf-8-sig"))
        except UnicodeDecodeError:
            yield path, decode(data).text
        except OSError:
            continue

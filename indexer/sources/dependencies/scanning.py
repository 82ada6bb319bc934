"""Looks for a pattern in packages that have no index. Reading them is far quicker than indexing."""

import re
from collections.abc import Iterable, Iterator

from indexer.common.errors import McError
from indexer.common.text import decode, normalize_newlines
from indexer.common.workers import Worker, WorkerDied, cpu_limit
from indexer.sources.dependencies.contents import File
from indexer.sources.dependencies.package import Package

_SECONDS = 10  # For one package.


class Scanner:
    """A pattern runs in a worker, as it cannot be interrupted."""

    def __init__(self) -> None:
        self._worker = Worker(__name__)

    def holds(self, package: Package, files: list[File], pattern: re.Pattern[str]) -> bool:
        paths = [file.path for file in files]
        try:
            return bool(self._worker.call("is_in_files", str(package.folder), paths, pattern))
        except WorkerDied:
            raise McError(f"The pattern took over {_SECONDS} s. Simplify it, or narrow the path.") from None

    def close(self) -> None:
        self._worker.stop()


def is_in_files(folder: str, paths: list[str], pattern: re.Pattern[str]) -> bool:
    with cpu_limit(_SECONDS):
        return any(pattern.search(text) for _, text in texts(folder, paths))


def texts(folder: str, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    for path in paths:
        try:
            with open(f"{folder}/{path}", "rb") as file:
                data = file.read()
            yield path, normalize_newlines(data.decode("utf-8-sig"))
        except UnicodeDecodeError:
            yield path, decode(data).text
        except OSError:
            continue

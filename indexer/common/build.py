"""Identifies a build of mc by the content of the indexer's source files.

A service serves only clients of its own build, and rebuilds an index that another build wrote. So the
protocol and the index's files can change without version numbers.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from indexer.common.environment import PACKAGE_FOLDER

_SOURCE_SUFFIXES = (".py", ".scm", ".toml")


def source_files(folder: str) -> Iterator[str]:
    """Yield the source files under a folder in a fixed order. Every command runs this, so it avoids pathlib."""
    with suppress(FileNotFoundError):  # An upgrade may be removing the folder.
        for name in sorted(os.listdir(folder)):
            if name.startswith(".") or name == "__pycache__":
                continue
            path = f"{folder}/{name}"
            if name.endswith(_SOURCE_SUFFIXES):
                yield path
            elif os.path.isdir(path):
                yield from source_files(path)


def fingerprint(package: str) -> str:
    """Hash the source that is on disk now in a copy of the `indexer` package."""
    hasher = hashlib.sha256()
    for path in source_files(package):
        with suppress(FileNotFoundError), open(path, "rb", buffering=0) as file:
            hasher.update(os.fsencode(path.removeprefix(package)))
            hasher.update(file.read())
    return hasher.hexdigest()[:16]


class FileStamps:
    """Detects that files have been changed, replaced or deleted, without reading them."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = list(paths)
        self._stamps = self._stat()

    def have_changed(self) -> bool:
        stamps = self._stat()
        return stamps is None or stamps != self._stamps

    def _stat(self) -> list[tuple[int, int]] | None:
        try:
            return [(status.st_mtime_ns, status.st_ino) for status in map(os.stat, self._paths)]
        except FileNotFoundError:
            return None


# Computed on import, so that it still describes this process after an upgrade has replaced the files.
BUILD_FINGERPRINT = fingerprint(str(PACKAGE_FOLDER))

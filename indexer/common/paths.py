"""Paths relative to a root: their parents, and the names that mark a file as special."""

import os
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path

from indexer.common.errors import raise_if_transient

MAX_FILE_BYTES = 20_000_000  # In bytes. No larger file is pinned, read by a tool or copied for undo.


def parents(path: str) -> Iterator[str]:
    """The folders above a relative path, nearest first and ending with the root."""
    while path:
        path, _, _ = path.rpartition("/")
        yield path


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `Path.resolve` raises for a loop of links.


def subfolders(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return sorted(Path(entry.path) for entry in entries if os.path.isdir(entry))
    except OSError as error:
        raise_if_transient(error, folder)
        return []


def relative_folder(root: Path, place: Path) -> str:
    """A folder as a path from the root. Empty for the root itself, or a folder outside it."""
    real = Path(os.path.realpath(place))
    return real.relative_to(root).as_posix() if root in real.parents else ""


def is_within(path: str, scope: Collection[str]) -> bool:
    return path in scope or any(parent in scope for parent in parents(path))


def to_nfc(path: str) -> str:
    """A path with `ü` as one character. macOS may store it as two, which look the same."""
    return unicodedata.normalize("NFC", path)

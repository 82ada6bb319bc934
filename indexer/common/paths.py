"""Helpers for paths. A path given as `str` is relative to a root, uses `/`, and is "" for the root itself."""

import os
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path

from indexer.common.errors import raise_if_transient

MAX_FILE_BYTES = 20_000_000  # No larger file is pinned, read by a tool or copied for undo.


def parents(path: str) -> Iterator[str]:
    """Yield the folders above a path, from the nearest to the root."""
    while path:
        path, _, _ = path.rpartition("/")
        yield path


def is_within(path: str, scope: Collection[str]) -> bool:
    """Return whether a path is one of those in `scope`, or below one."""
    return path in scope or any(parent in scope for parent in parents(path))


def to_nfc(path: str) -> str:
    """Normalize a path for comparison. macOS may store `ü` as two code points."""
    return unicodedata.normalize("NFC", path)


def real_path(path: Path) -> Path:
    """Resolve symlinks. Unlike `Path.resolve`, this does not raise for a loop."""
    return Path(os.path.realpath(path))


def passes_through(root: Path, path: Path, max_symlinks: int = 40) -> bool:
    """Return whether resolving a path enters the root, where a command could plant a file or a symlink."""
    for prefix in (*reversed(path.parents), path):
        current = real_path(prefix.parent) / prefix.name
        if current.is_relative_to(root):
            return True
        if os.path.islink(current) and max_symlinks:
            target = current.parent / current.readlink() / path.relative_to(prefix)
            return passes_through(root, target, max_symlinks - 1)
    return False


def relative_folder(root: Path, folder: Path) -> str:
    """Return a folder's path from the root, or "" if it is the root or outside it."""
    resolved = real_path(folder)
    return resolved.relative_to(root).as_posix() if root in resolved.parents else ""


def find_work_tree(root: Path) -> Path:
    """Return the top of the git work tree that contains the root, or the root if there is none."""
    return next((folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), root)


def subfolders(folder: Path) -> list[Path]:
    """Return a folder's direct subfolders in order, or none if it cannot be read."""
    try:
        with os.scandir(folder) as entries:
            return sorted(Path(entry.path) for entry in entries if os.path.isdir(entry))
    except OSError as error:
        raise_if_transient(error, folder)
        return []

"""Which files of a package are worth searching: its code and its guides, each once."""

import os
import re
import stat
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from indexer.common.secrets.credential_files import is_credential_file
from indexer.common.text import replace_surrogates
from indexer.sources.dependencies.package import Package

_SUFFIXES = {
    "python": (".py", ".pyi"),
    "node": (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".vue", ".svelte", ".md"),
    "go": (".go", ".md"),
    "cargo": (".rs", ".md"),
}
_LEFT_OUT_FOLDERS = {
    "node_modules",
    "tests",
    "__tests__",
    "testdata",
    "benches",
    "coverage",
    ".git",
    ".github",
}
_LEFT_OUT_FILE = re.compile(
    r"(_test\.go|\.(test|spec|min)\.[cm]?[jt]sx?)$"
    r"|(^|/)(change(s|log)|history|licen[sc]e|code.of.conduct|contributing|security|release)[^/]*\.md$",
    re.I,
)
# A JavaScript package often ships the same module in several formats.
_FORMAT = re.compile(
    r"(?<![^/])((dist|lib|build)[-.])?_?(cjs|commonjs|mjs|umd|amd|esm?\d*(-\w+)?)/|\.(umd|esm?|cjs)(?=\.[cm]?js$)"
)
_FORMAT_SUFFIX = re.compile(r"\.[cm]([jt]s)$")


class File(NamedTuple):
    path: str  # Within the package's folder.
    size: int
    changed: int  # No program can set this time.


def files_of(package: Package) -> list[File]:
    """No link is followed, since a package can hold one to anywhere."""
    suffixes = _SUFFIXES[package.ecosystem]
    folder = str(package.folder)
    is_plain_folder = cache(lambda place: os.path.realpath(place) == place)
    files = []
    for path in sorted(_walk(folder) if package.files is None else package.files):
        if not path.endswith(suffixes) or not _is_wanted(path):
            continue
        full = f"{folder}/{path}"
        try:
            status = os.lstat(full)
        except (OSError, ValueError):
            continue
        if stat.S_ISREG(status.st_mode) and is_plain_folder(os.path.dirname(full)):
            files.append(File(path, status.st_size, status.st_ctime_ns))
    return _one_format(files) if package.ecosystem == "node" else files


def _walk(folder: str) -> Iterator[str]:
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _LEFT_OUT_FOLDERS]
        yield from (f"{place}/{name}"[len(folder) + 1 :] for name in names)


def _is_wanted(path: str) -> bool:
    is_left_out = _LEFT_OUT_FILE.search(path) or not _LEFT_OUT_FOLDERS.isdisjoint(path.split("/"))
    return not is_left_out and replace_surrogates(path) == path and not is_credential_file(path)


def _one_format(files: list[File]) -> list[File]:
    """The largest copy stays, as another may only wrap it."""
    by_module = {
        _FORMAT_SUFFIX.sub(r".\1", _FORMAT.sub("", file.path)): file
        for file in sorted(files, key=lambda file: file.size)
    }
    return sorted(by_module.values())

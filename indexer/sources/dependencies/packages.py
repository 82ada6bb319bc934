"""An installed package, its distance from the project, and the files of it that are worth indexing."""

import os
import re
import stat
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from indexer.common.secrets.credential_files import is_credential_file
from indexer.common.source_names import DEPENDENCIES
from indexer.common.text import replace_surrogates
from indexer.sources.types import SourceFile

DEV_DISTANCE = 1000  # Of a development dependency.
UNRELATED_DISTANCE = 2000

_INDEXED_SUFFIXES = {
    "python": (".py", ".pyi"),
    "node": (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".vue", ".svelte", ".md"),
    "go": (".go", ".md"),
    "cargo": (".rs", ".md"),
}
_EXCLUDED_FOLDERS = {
    "node_modules",
    "tests",
    "__tests__",
    "testdata",
    "benches",
    "coverage",
    ".git",
    ".github",
}
_EXCLUDED_FILE = re.compile(
    r"(_test\.go|\.(test|spec|min)\.[cm]?[jt]sx?)$"
    r"|(^|/)(change(s|log)|history|licen[sc]e|code.of.conduct|contributing|security|release)[^/]*\.md$",
    re.I,
)
# A JavaScript package often ships the same module in several formats.
_MODULE_FORMAT = re.compile(
    r"(?<![^/])((dist|lib|build)[-.])?_?(cjs|commonjs|mjs|umd|amd|esm?\d*(-\w+)?)/|\.(umd|esm?|cjs)(?=\.[cm]?js$)"
)
_MODULE_FORMAT_SUFFIX = re.compile(r"\.[cm]([jt]s)$")


@dataclass(frozen=True)
class Package:
    ecosystem: str
    name: str
    version: str
    folder: Path  # With symlinks resolved.
    prefix: str  # Results show this before a path within the folder.
    install_marker: Path  # A folder that exists as long as the package is installed.
    requires: tuple[str, ...] = ()
    files: tuple[str, ...] | None = None  # Set if packages share a folder, as Python's do.
    distance: int = UNRELATED_DISTANCE

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}".strip()

    @property
    def aliases(self) -> set[str]:
        """Its name, and the names by which it is imported."""
        modules = {path.partition("/")[0].removesuffix(".py") for path in self.files or ()}
        short_name = self.name.removeprefix("@types/")
        if self.ecosystem == "go":
            short_name = os.path.basename(re.sub(r"[/.]v\d+$", "", self.name))
        return {canonical_name(name) for name in (self.name, short_name, *modules)}

    def source_file(self, path: str) -> SourceFile:
        return SourceFile(DEPENDENCIES, self.prefix + path, self.folder / path, self.title)


class PackageFile(NamedTuple):
    path: str  # Relative to the package's folder.
    size: int
    ctime_ns: int  # Unlike the mtime, an installer cannot set it.


def canonical_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def with_distances(
    packages: Collection[Package], direct: Iterable[str], dev: Iterable[str] = ()
) -> list[Package]:
    """Set each package's distance. What only a dev dependency requires is unrelated: a linter has hundreds."""
    distances = dict.fromkeys(dev, DEV_DISTANCE)
    reached: set[str] = set()
    level = set(direct)
    distance = 0
    while level:
        distances |= dict.fromkeys(level, distance)
        reached |= level
        level = {name for package in packages if package.name in level for name in package.requires} - reached
        distance += 1
    return [replace(item, distance=distances.get(item.name, UNRELATED_DISTANCE)) for item in packages]


def indexable_files(package: Package) -> list[PackageFile]:
    """List a package's code and guides. Symlinks are skipped, because they can lead anywhere."""
    suffixes = _INDEXED_SUFFIXES[package.ecosystem]
    folder = str(package.folder)
    has_no_symlink = cache(lambda path: os.path.realpath(path) == path)
    files = []
    for path in sorted(_walk(folder) if package.files is None else package.files):
        if not path.endswith(suffixes) or _is_excluded(path):
            continue
        full_path = f"{folder}/{path}"
        try:
            status = os.lstat(full_path)
        except (OSError, ValueError):
            continue
        if stat.S_ISREG(status.st_mode) and has_no_symlink(os.path.dirname(full_path)):
            files.append(PackageFile(path, status.st_size, status.st_ctime_ns))
    return _drop_duplicate_formats(files) if package.ecosystem == "node" else files


def _walk(root: str) -> Iterator[str]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if name not in _EXCLUDED_FOLDERS]
        yield from (f"{folder}/{name}"[len(root) + 1 :] for name in names)


def _is_excluded(path: str) -> bool:
    if _EXCLUDED_FILE.search(path) or not _EXCLUDED_FOLDERS.isdisjoint(path.split("/")):
        return True
    return replace_surrogates(path) != path or is_credential_file(path)


def _drop_duplicate_formats(files: list[PackageFile]) -> list[PackageFile]:
    """Keep the largest copy of each module, because the others may only wrap it."""
    by_module = {
        _MODULE_FORMAT_SUFFIX.sub(r".\1", _MODULE_FORMAT.sub("", file.path)): file
        for file in sorted(files, key=lambda file: file.size)
    }
    return sorted(by_module.values())

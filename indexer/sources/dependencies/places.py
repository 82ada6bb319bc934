"""From a path, as a result, a person or a traceback gives it, to a package."""

import os
import re
from pathlib import Path

from indexer.common.globs import matching_paths
from indexer.common.paths import real_path
from indexer.common.source_names import DEPENDENCIES
from indexer.sources.dependencies.contents import files_of
from indexer.sources.dependencies.package import Package, canonical
from indexer.sources.types import SourceFile

_INSTALL_FOLDER = re.compile(r".*(?:^|/)(?:(?:site|dist)-packages|node_modules)/")


def place_in(package: Package, inner: str) -> SourceFile:
    return SourceFile(DEPENDENCIES, package.prefix + inner, package.folder / inner, package.title)


def find_file(root: Path, packages: list[Package], path: str) -> SourceFile | None:
    """Any file of a package, indexed or not. One behind a link is none."""
    shown = shown_path(root, packages, path)
    for package in packages:
        if not _may_have(package, shown):
            continue
        place = place_in(package, shown.removeprefix(package.prefix))
        if os.path.isfile(place.file) and real_path(place.file) == place.file:
            return place
    return None


def shown_path(root: Path, packages: list[Package], path: str) -> str:
    """A path as results give it. It may come as an installed file's, even as one of another machine."""
    file = real_path(root / path)
    around = [package for package in packages if file.is_relative_to(package.folder)]
    if around:
        package = max(around, key=lambda item: len(item.folder.parts))
        return os.path.normpath(package.prefix + str(file.relative_to(package.folder)))
    return os.path.normpath(_INSTALL_FOLDER.sub("", path))


def packages_called(packages: list[Package], name: str) -> list[Package]:
    """Those that a whole name means, such as `PyYAML`, `gin` or `debug@2.6.9`."""
    by_name = [
        item for item in packages if canonical(item.name) == canonical(name) or item.prefix == f"{name}/"
    ]
    return by_name or [item for item in packages if not item.files and canonical(name) in item.aliases]


def packages_under(packages: list[Package], path: str) -> list[Package]:
    """Those that a path or a glob starts in, or that start in it, as `@babel/core` does in `@babel`."""
    top, _, _ = path.partition("/")
    return [
        package
        for package in packages
        if (package.prefix and (path.startswith(package.prefix) or package.prefix.startswith(f"{path}/")))
        or any(file == top or file.startswith(f"{top}/") for file in package.files or ())
    ]


def has_file_like(package: Package, patterns: list[str]) -> bool:
    """Whether a glob, or the end of a path, can match in a package. If not, it need not be indexed."""
    paths = [f"/{package.prefix}{file.path}" for file in files_of(package)]
    is_called = any(packages_called([package], pattern) for pattern in patterns)
    return is_called or any(matching_paths(paths, f"*/{pattern}") for pattern in patterns)


def _may_have(package: Package, shown: str) -> bool:
    return shown.startswith(package.prefix) if package.files is None else shown in package.files

"""Route a request to the shared package cache, scoped to the versions that one project has installed."""

import os
import re
from collections import Counter
from pathlib import Path

from indexer.common.errors import UsageError
from indexer.common.globs import matching_paths
from indexer.common.paths import real_path
from indexer.common.source_names import DEPENDENCIES
from indexer.common.text import pluralize
from indexer.files.tree import WorkingTree
from indexer.protocol import Scope
from indexer.sources.dependencies.cache import PackageCache
from indexer.sources.dependencies.ecosystems import cargo, go, node, python
from indexer.sources.dependencies.packages import Package, canonical_name, indexable_files
from indexer.sources.dependencies.selection import PackageSelection
from indexer.sources.source import NothingToSearch, RoutedRequest, Source, SourceRequest, scope_of, with_scope
from indexer.sources.types import SourceFile, SourceInfo

_MAX_LISTED_PACKAGES = 5
_INSTALL_FOLDER = re.compile(r".*(?:^|/)(?:(?:site|dist)-packages|node_modules)/")
_ECOSYSTEM_NAMES = {"python": "Python", "node": "Node", "go": "Go", "cargo": "Cargo"}
_NONE_INSTALLED = (
    "No installed packages were found in a Python environment, node_modules, or Go's or Cargo's cache. "
    "Install them, or activate the environment."
)


class DependencySource(Source):
    name = DEPENDENCIES

    def __init__(self, root: Path) -> None:
        self._root = root
        self.folder = PackageCache().root
        self._packages: list[Package] = []

    def route(self, request: SourceRequest) -> RoutedRequest:
        if not self.find_installed():
            raise NothingToSearch(_NONE_INSTALLED)
        scope = scope_of(request)
        paths = self._to_result_paths(scope.paths)
        excludes = self._to_result_paths(scope.excludes)
        packages, are_named = self._filter_packages(paths, excludes)
        selection = PackageSelection(packages, request, include_all=are_named)
        included = selection.included
        notice = _left_out_notice(selection)
        if not included:
            filtered = "that matches the filters " if paths or excludes else ""
            raise NothingToSearch(f"No installed package {filtered}has this in its code or guides.", notice)

        def to_cache_patterns(patterns: list[str]) -> tuple[str, ...]:
            """Replace a package's name by its key. Any other pattern applies below every key."""
            converted = []
            for pattern in patterns:
                named = _packages_named(packages, pattern)
                converted += [key for key in included if included[key] in named] or [f"*/{pattern}"]
            return tuple(converted)

        def resolve_path(cache_path: str) -> SourceFile | None:
            key, _, path = cache_path.partition("/")
            package = included.get(key)
            return package.source_file(path.removeprefix(package.prefix)) if package else None

        scope = Scope(
            to_cache_patterns(paths), to_cache_patterns(excludes), scope.language, within=tuple(included)
        )
        announcement = f"Indexing {_format_names(selection.new)}. This happens once." if selection.new else ""
        return RoutedRequest(with_scope(request, scope), resolve_path, notice, announcement)

    def locate(self, path: str, update: bool) -> SourceFile:
        cached = None if update else self._find_file(path)
        if found := cached or (self.find_installed() and self._find_file(path)):
            return found
        if not self._packages:
            raise UsageError(_NONE_INSTALLED)
        raise UsageError(f"No installed package has the file {path}. Search the dependencies for its path.")

    def describe(self) -> SourceInfo:
        packages = self.find_installed()
        counts = Counter(package.ecosystem for package in packages)
        installed = ", ".join(
            pluralize(number, f"{_ECOSYSTEM_NAMES[kind]} package") for kind, number in counts.items()
        )
        indexed = len(list(filter(PackageCache().was_added, packages)))
        about = f"{installed}; {indexed:,} indexed" if packages else "no installed packages found"
        return SourceInfo(name=self.name, kind="built in", about=about)

    def find_installed(self) -> list[Package]:
        """Find the installed packages again, and return them nearest first."""
        tree = WorkingTree(self._root)
        tree.refresh()
        found = []
        for ecosystem in (python, node, go, cargo):
            found += ecosystem.find_packages(self._root, tree.files)
        self._packages = sorted(found, key=lambda package: package.distance)
        return self._packages

    def _filter_packages(self, paths: list[str], excludes: list[str]) -> tuple[list[Package], bool]:
        """Return the packages that the filters can match, and whether every path names its packages."""
        packages = self._packages
        by_path = [_packages_named(packages, path) or _packages_at(packages, path) for path in paths]
        are_named = bool(by_path) and all(by_path)
        if are_named:
            packages = [package for package in packages if any(package in named for named in by_path)]
        elif paths:
            packages = [package for package in packages if _matches_any_pattern(package, paths)]
        if not packages:
            raise NothingToSearch(f"No installed package is, or has a file at, {' or '.join(paths)}.")
        excluded = [package for path in excludes for package in _packages_named(packages, path)]
        return [package for package in packages if package not in excluded], are_named

    def _to_result_paths(self, patterns: tuple[str, ...]) -> list[str]:
        paths = (self._to_result_path(pattern) for pattern in patterns if pattern)
        return [path for path in paths if path != "."]

    def _to_result_path(self, path: str) -> str:
        """Convert an installed file's path, even one from another machine, to the form that results show."""
        file = real_path(self._root / path)
        if containing := [package for package in self._packages if file.is_relative_to(package.folder)]:
            package = max(containing, key=lambda package: len(package.folder.parts))
            return os.path.normpath(package.prefix + str(file.relative_to(package.folder)))
        return os.path.normpath(_INSTALL_FOLDER.sub("", path))

    def _find_file(self, path: str) -> SourceFile | None:
        """Find any file of a package, indexed or not, unless it is behind a symlink."""
        path = self._to_result_path(path)
        for package in self._packages:
            if path.startswith(package.prefix) if package.files is None else path in package.files:
                found = package.source_file(path.removeprefix(package.prefix))
                if os.path.isfile(found.file) and real_path(found.file) == found.file:
                    return found
        return None


def _packages_named(packages: list[Package], name: str) -> list[Package]:
    """Return the packages that a name such as `PyYAML`, `gin` or `debug@2.6.9` refers to."""
    wanted = canonical_name(name)
    exact = [item for item in packages if canonical_name(item.name) == wanted or item.prefix == f"{name}/"]
    return exact or [item for item in packages if not item.files and wanted in item.aliases]


def _packages_at(packages: list[Package], path: str) -> list[Package]:
    """Return the packages that contain a path or glob, or that it contains, as `@babel` does `@babel/core`."""
    top, _, _ = path.partition("/")
    return [
        package
        for package in packages
        if (package.prefix and (path.startswith(package.prefix) or package.prefix.startswith(f"{path}/")))
        or any(file == top or file.startswith(f"{top}/") for file in package.files or ())
    ]


def _matches_any_pattern(package: Package, patterns: list[str]) -> bool:
    """Return whether any pattern names the package, or matches the end of a path in it."""
    if any(_packages_named([package], pattern) for pattern in patterns):
        return True
    paths = [f"/{package.prefix}{file.path}" for file in indexable_files(package)]
    return any(matching_paths(paths, f"*/{pattern}") for pattern in patterns)


def _left_out_notice(selection: PackageSelection) -> str:
    deferred = f"Not searched yet: {_format_names(selection.deferred)}. Ask again for more, or name one."
    skipped = f"Searched only when the query or the path names them: {_format_names(selection.skipped)}."
    return f"{deferred if selection.deferred else ''} {skipped if selection.skipped else ''}".strip()


def _format_names(packages: list[Package]) -> str:
    names = list(dict.fromkeys(package.name for package in packages))
    more = f" and {len(names) - _MAX_LISTED_PACKAGES:,} more" if len(names) > _MAX_LISTED_PACKAGES else ""
    return ", ".join(names[:_MAX_LISTED_PACKAGES]) + more

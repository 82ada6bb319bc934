"""The shared folder of packages, scoped to the versions that one project has installed."""

from collections import Counter
from pathlib import Path

from indexer.common.errors import UsageError
from indexer.common.source_names import DEPENDENCIES
from indexer.common.text import pluralize
from indexer.files.tree import WorkingTree
from indexer.protocol import Scope
from indexer.sources.dependencies.cache import Shelves
from indexer.sources.dependencies.definers import find_definers
from indexer.sources.dependencies.ecosystems import cargo, go, node, python
from indexer.sources.dependencies.package import Package
from indexer.sources.dependencies.places import (
    find_file,
    has_file_like,
    packages_called,
    packages_under,
    place_in,
    shown_path,
)
from indexer.sources.dependencies.selection import Selection, select
from indexer.sources.source import NothingToSearch, RoutedRequest, Source, SourceRequest, scope_of, with_scope
from indexer.sources.types import Lead, SourceFile, SourceInfo

_NAMED = 5  # Packages in a notice.
_ECOSYSTEMS = {"python": "Python", "node": "Node", "go": "Go", "cargo": "Cargo"}
_NONE_INSTALLED = (
    "No installed packages were found in a Python environment, node_modules, or Go's or Cargo's cache. "
    "Install them, or activate the environment."
)


class Dependencies(Source):
    name = DEPENDENCIES

    def __init__(self, root: Path) -> None:
        self._root = root
        self._shelves = Shelves()
        self._packages: list[Package] = []

    def target(self, question: SourceRequest) -> RoutedRequest:
        packages = self.installed()
        if not packages:
            raise NothingToSearch(_NONE_INSTALLED)
        scope = scope_of(question)
        paths = self._shown(scope.paths)
        excludes = self._shown(scope.excludes)
        chosen = [packages_called(packages, path) or packages_under(packages, path) for path in paths]
        are_named = bool(chosen) and all(chosen)
        if are_named:
            packages = [package for package in packages if any(package in some for some in chosen)]
        elif paths:
            packages = [package for package in packages if has_file_like(package, paths)]
        if not packages:
            raise NothingToSearch(f"No installed package is, or has a file at, {' or '.join(paths)}.")
        unwanted = [package for path in excludes for package in packages_called(packages, path)]
        packages = [package for package in packages if package not in unwanted]
        selection = select(packages, question, self._shelves, are_named)
        shelves = selection.shelves
        if not shelves:
            searched = "that the filters keep " if paths or excludes else ""
            raise NothingToSearch(f"No installed package {searched}has this. {_left_out(selection)}".strip())

        def place(path: str) -> SourceFile | None:
            shelf, _, shown = path.partition("/")
            package = shelves.get(shelf)
            return place_in(package, shown.removeprefix(package.prefix)) if package else None

        def on_shelves(patterns: list[str]) -> tuple[str, ...]:
            """A package's name stands for its shelf. Any other pattern starts below the shelves."""
            found = []
            for pattern in patterns:
                called = packages_called(packages, pattern)
                found += [shelf for shelf in shelves if shelves[shelf] in called] or [f"*/{pattern}"]
            return tuple(found)

        narrowed = Scope(on_shelves(paths), on_shelves(excludes), scope.language, within=tuple(shelves))
        news = f"Indexing {_listed(selection.new)}. This happens once." if selection.new else ""
        return RoutedRequest(
            self._shelves.root, with_scope(question, narrowed), place, _left_out(selection), news
        )

    def locate(self, path: str, update: bool) -> SourceFile:
        known = None if update else find_file(self._root, self._packages, path)
        if found := known or find_file(self._root, self.installed(), path):
            return found
        if not self._packages:
            raise UsageError(_NONE_INSTALLED)
        raise UsageError(f"No installed package has the file {path}. Search the dependencies for its path.")

    def definers(self, name: str) -> list[Lead]:
        return find_definers(self.installed(), name)

    def describe(self) -> SourceInfo:
        packages = self.installed()
        numbers = Counter(package.ecosystem for package in packages)
        installed = ", ".join(
            pluralize(number, f"{_ECOSYSTEMS[kind]} package") for kind, number in numbers.items()
        )
        indexed = len(list(filter(self._shelves.has_had, packages)))
        about = f"{installed}; {indexed:,} indexed" if packages else "no installed packages found"
        return SourceInfo(name=self.name, kind="built in", about=about)

    def served_root(self) -> Path:
        return self._shelves.root

    def installed(self) -> list[Package]:
        """The nearest to the project come first."""
        tree = WorkingTree(self._root)
        tree.refresh()
        found = [
            item for ecosystem in (python, node, go, cargo) for item in ecosystem.find(self._root, tree.files)
        ]
        self._packages = sorted(found, key=lambda package: package.distance)
        return self._packages

    def _shown(self, patterns: tuple[str, ...]) -> list[str]:
        paths = (shown_path(self._root, self._packages, pattern) for pattern in patterns if pattern)
        return [path for path in paths if path != "."]


def _left_out(selection: Selection) -> str:
    sentences = []
    if selection.postponed:
        sentences.append(
            f"Not searched yet: {_listed(selection.postponed)}. Ask again for more, or name one."
        )
    if selection.passed_over:
        sentences.append(
            f"Searched only when the query or the path names them: {_listed(selection.passed_over)}."
        )
    return " ".join(sentences)


def _listed(packages: list[Package]) -> str:
    names = list(dict.fromkeys(package.name for package in packages))
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more

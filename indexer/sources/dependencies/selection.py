"""Choose the packages that a request searches, and copy new ones into the cache.

Packages that the request names are always included. The others follow, small and near ones first, until the
request's budget of new code is spent. An exact search includes only packages that contain a match.
"""

import re
from collections.abc import Callable, Collection
from functools import cache

from indexer.common.settings import load_settings
from indexer.common.workers import WorkerPool
from indexer.parsing.names import split_qualified_name
from indexer.protocol import FindDefinitions, FindSymbol, Grep, Search
from indexer.search.scanning import as_whole_word, compile_pattern, report_scan_timeout
from indexer.sources.dependencies.cache import PackageCache
from indexer.sources.dependencies.packages import (
    UNRELATED_DISTANCE,
    Package,
    PackageFile,
    canonical_name,
    indexable_files,
)
from indexer.sources.source import SourceRequest

BUDGET_BYTES = 12_000_000  # New code for one request. Indexing it takes a few seconds.
_MAX_INDIRECT_PACKAGE_BYTES = 2_000_000  # A larger indirect dependency is seldom what the user means.
_MAX_SCANNED_BYTES = 200_000_000
_MAX_IDENTIFIERS = 3
_NAME_OR_PATH = re.compile(r"@?[\w.-]+(?:/[\w.-]+)*")
_IDENTIFIER = re.compile(r"\b(?=\w{6})\w*(?:[A-Za-z]_[A-Za-z]|[a-z][A-Z])\w*")


class PackageSelection:
    """The packages that one request searches. With `include_all`, every package counts as named by it."""

    def __init__(self, packages: list[Package], request: SourceRequest, include_all: bool) -> None:
        self.included: dict[str, Package] = {}  # By cache key.
        self.new: list[Package] = []  # Included, and not indexed yet.
        self.deferred: list[Package] = []  # Left for later requests.
        self.skipped: list[Package] = []  # Too large or unrelated, unless they are named.
        self._cache = PackageCache()
        self._scanner = WorkerPool("indexer.search.scanning")
        self._files: Callable[[Package], list[PackageFile]] = cache(indexable_files)
        self._max_file_size = load_settings().max_file_size
        self._remaining_bytes = BUDGET_BYTES
        self._scanned_bytes = 0

        uncached = []
        for package in packages:
            if not self._cache.was_added(package):
                uncached.append(package)
            elif key := self._cache.find(package, self._files(package)):
                self.included.setdefault(key, package)
            else:  # It was searched before, and has been upgraded or edited since.
                self._include(package)
        named = set(uncached if include_all else _mentioned_packages(packages, request))
        try:
            if isinstance(request, Search):
                self._select_for_query(uncached, named, request.query)
            else:
                self._select_for_pattern(uncached, named, _pattern_for(request))
        finally:
            self._scanner.close()

    def _select_for_query(self, uncached: list[Package], named: set[Package], query: str) -> None:
        for package in uncached:
            if package in named:
                self._include(package)
        required = {name for package in named for name in package.requires}
        others = [package for package in uncached if package not in named]
        distances = {package: 0 if package.name in required else package.distance for package in others}
        related = [package for package in others if distances[package] < UNRELATED_DISTANCE]
        for package in sorted(related, key=lambda package: self._size(package) * (distances[package] + 1)):
            if distances[package] and self._size(package) > _MAX_INDIRECT_PACKAGE_BYTES:
                self.skipped.append(package)
            else:
                self._include_if_it_fits(package)
        self._include_all_or_none([package for package in others if distances[package] == UNRELATED_DISTANCE])
        for identifier in list(dict.fromkeys(_IDENTIFIER.findall(query)))[:_MAX_IDENTIFIERS]:
            self._include_first_with(re.compile(identifier))

    def _select_for_pattern(
        self, uncached: list[Package], named: set[Package], pattern: re.Pattern[str]
    ) -> None:
        def order(package: Package) -> tuple[bool, int, int]:
            return package not in named, package.distance, self._size(package)

        for package in sorted(uncached, key=order):
            if self._scanned_bytes > _MAX_SCANNED_BYTES and package not in named:
                self.skipped.append(package)
            elif not self._contains(package, pattern):
                continue
            elif package in named or not self.new:
                self._include(package)
            else:
                self._include_if_it_fits(package)

    def _include_first_with(self, identifier: re.Pattern[str]) -> None:
        """If no included package has the identifier, include the first other package that does."""
        if not (self.deferred or self.skipped):
            return
        if any(self._contains(package, identifier) for package in self.included.values()):
            return
        for left_out in (self.deferred, self.skipped):
            for package in left_out:
                if self._scanned_bytes <= _MAX_SCANNED_BYTES and self._contains(package, identifier):
                    left_out.remove(package)
                    self._include(package)
                    return

    def _include_all_or_none(self, packages: list[Package]) -> None:
        total = 0
        for package in packages:
            total += self._size(package)  # Stopping early avoids listing the files of the rest.
            if total > self._remaining_bytes:
                self.skipped += packages
                return
        for package in packages:
            self._include(package)

    def _include_if_it_fits(self, package: Package) -> None:
        if self._size(package) > BUDGET_BYTES:
            self.skipped.append(package)
        elif self._size(package) > max(self._remaining_bytes, 0):
            self.deferred.append(package)
        else:
            self._include(package)

    def _include(self, package: Package) -> None:
        if not self._files(package):
            return
        key, is_new = self._cache.add(package, self._files(package))
        self.included.setdefault(key, package)
        if is_new:
            self.new.append(package)
            self._remaining_bytes -= self._size(package)

    def _contains(self, package: Package, pattern: re.Pattern[str]) -> bool:
        files = self._files(package)
        self._scanned_bytes += sum(file.size for file in files)
        with report_scan_timeout():
            paths = [file.path for file in files]
            return bool(self._scanner.call("any_file_matches", package.folder, paths, pattern))

    def _size(self, package: Package) -> int:
        return sum(file.size for file in self._files(package) if file.size <= self._max_file_size)


def _mentioned_packages(packages: Collection[Package], request: SourceRequest) -> list[Package]:
    """Return the packages that a request names, as in `starlette`, `starlette.routing` or a traceback."""
    if isinstance(request, Grep):
        return []
    words = set()
    for mention in _NAME_OR_PATH.findall(request.query if isinstance(request, Search) else request.name):
        _, _, path = mention.rpartition("node_modules/")
        _, _, path = path.rpartition("site-packages/")
        path = path.rstrip(".")
        parts = path.split("/")
        words.update([path, parts[0], "/".join(parts[:2]), parts[0].partition(".")[0]])
    names = set(map(canonical_name, words))
    return [package for package in packages if not names.isdisjoint(package.aliases)]


def _pattern_for(request: Grep | FindSymbol | FindDefinitions) -> re.Pattern[str]:
    """Return a pattern that matches at least the lines that the request would find."""
    if isinstance(request, Grep):
        pattern = compile_pattern(request.pattern, request.fixed, request.ignore_case)
        return as_whole_word(pattern) if request.whole_word else pattern
    parts = split_qualified_name(request.name)
    name = re.escape(parts[-1]) if parts else ""
    return re.compile(rf"{name}(?<!\w{name})(?!\w)" if name else "")  # The literal first scans faster.

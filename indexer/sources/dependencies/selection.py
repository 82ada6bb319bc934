"""Which packages a question needs. To index all of a large `node_modules` would take minutes.

Those that it names come first, whatever their size. Then come the project's own dependencies and what they
lead to, the small and near before the large and far, as far as one question's allowance goes. Most packages
are small, so that covers most. An exact search needs only those that hold a match.
"""

import re
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache

from indexer.common.errors import UsageError
from indexer.common.settings import load_settings
from indexer.protocol import FindDefinitions, FindSymbol, Grep, Search
from indexer.sources.dependencies.cache import Shelves
from indexer.sources.dependencies.contents import File, files_of
from indexer.sources.dependencies.package import UNRELATED, Package, canonical
from indexer.sources.dependencies.scanning import Scanner
from indexer.sources.source import SourceRequest

ALLOWANCE = 12_000_000  # Bytes of new code for one question, which take some seconds to index.
_LARGEST_INDIRECT = 2_000_000  # Bytes. A larger package is seldom meant, unless the project itself uses it.
_MOST_SCANNED = 200_000_000  # Bytes.
_MOST_IDENTIFIERS = 3
_MENTION = re.compile(r"@?[\w.-]+(?:/[\w.-]+)*")
_IDENTIFIER = re.compile(r"\b(?=\w{6})\w*(?:[A-Za-z]_[A-Za-z]|[a-z][A-Z])\w*")


@dataclass
class Selection:
    shelves: dict[str, Package] = field(default_factory=dict)
    new: list[Package] = field(default_factory=list)
    postponed: list[Package] = field(default_factory=list)  # The next question takes up more of them.
    passed_over: list[Package] = field(default_factory=list)  # Too large or unrelated, until they are named.


def select(packages: list[Package], question: SourceRequest, shelves: Shelves, are_named: bool) -> Selection:
    """Puts what is needed on shelves. With `are_named`, a path has chosen the packages."""
    with closing(Scanner()) as scanner:
        return _Selector(shelves, scanner).select(packages, question, are_named)


class _Selector:
    def __init__(self, shelves: Shelves, scanner: Scanner) -> None:
        self._shelves = shelves
        self._scanner = scanner
        self._files: Callable[[Package], list[File]] = cache(files_of)
        self._largest_file = load_settings().max_file_size
        self._selection = Selection()
        self._allowance = ALLOWANCE
        self._scanned = 0

    def select(self, packages: list[Package], question: SourceRequest, are_named: bool) -> Selection:
        waiting = [package for package in packages if not self._is_shelved(package)]
        wanted = set(waiting if are_named else _mentioned(packages, question))
        if isinstance(question, Search):
            self._for_search(waiting, wanted, question.query)
        else:
            self._for_pattern(waiting, wanted, _pattern_of(question))
        return self._selection

    def _is_shelved(self, package: Package) -> bool:
        """One that was searched before stays searched, also after an upgrade or an edit."""
        if not self._shelves.has_had(package):
            return False
        if shelf := self._shelves.find(package, self._files(package)):
            self._selection.shelves.setdefault(shelf, package)
        else:
            self._take(package)
        return True

    def _for_search(self, waiting: list[Package], wanted: set[Package], query: str) -> None:
        for package in filter(wanted.__contains__, waiting):
            self._take(package)
        required = {name for package in wanted for name in package.requires}
        others = [package for package in waiting if package not in wanted]
        distances = {package: 0 if package.name in required else package.distance for package in others}
        related = [package for package in others if distances[package] < UNRELATED]
        for package in sorted(related, key=lambda item: self._size(item) * (distances[item] + 1)):
            if distances[package] and self._size(package) > _LARGEST_INDIRECT:
                self._selection.passed_over.append(package)
            else:
                self._take_if_room(package)
        self._take_all_or_none([package for package in others if distances[package] == UNRELATED])
        for identifier in list(dict.fromkeys(_IDENTIFIER.findall(query)))[:_MOST_IDENTIFIERS]:
            self._take_holder(re.compile(identifier))

    def _for_pattern(self, waiting: list[Package], wanted: set[Package], pattern: re.Pattern[str]) -> None:
        for package in sorted(
            waiting, key=lambda item: (item not in wanted, item.distance, self._size(item))
        ):
            if self._scanned > _MOST_SCANNED and package not in wanted:
                self._selection.passed_over.append(package)
            elif not self._holds(package, pattern):
                continue
            elif package in wanted or not self._selection.new:
                self._take(package)
            else:
                self._take_if_room(package)

    def _take_holder(self, identifier: re.Pattern[str]) -> None:
        """A name that nothing searched has is a reason to index the nearest package that has it."""
        selection = self._selection
        left = [*selection.postponed, *selection.passed_over]
        if not left or any(self._holds(package, identifier) for package in selection.shelves.values()):
            return
        for package in left:
            if self._scanned <= _MOST_SCANNED and self._holds(package, identifier):
                (selection.postponed if package in selection.postponed else selection.passed_over).remove(
                    package
                )
                self._take(package)
                return

    def _take_all_or_none(self, packages: list[Package]) -> None:
        total = 0
        for package in packages:
            total += self._size(package)
            if total > self._allowance:
                self._selection.passed_over += packages
                return
        for package in packages:
            self._take(package)

    def _take_if_room(self, package: Package) -> None:
        if self._size(package) > ALLOWANCE:
            self._selection.passed_over.append(package)
        elif self._size(package) > max(self._allowance, 0):
            self._selection.postponed.append(package)
        else:
            self._take(package)

    def _take(self, package: Package) -> None:
        if not self._files(package):
            return
        shelf, is_new = self._shelves.put(package, self._files(package))
        self._selection.shelves.setdefault(shelf, package)
        if is_new:
            self._selection.new.append(package)
            self._allowance -= self._size(package)

    def _holds(self, package: Package, pattern: re.Pattern[str]) -> bool:
        self._scanned += sum(file.size for file in self._files(package))
        return self._scanner.holds(package, self._files(package), pattern)

    def _size(self, package: Package) -> int:
        return sum(file.size for file in self._files(package) if file.size <= self._largest_file)


def _mentioned(packages: Collection[Package], question: SourceRequest) -> list[Package]:
    """Those that a word of the question names, as `starlette`, `starlette.routing` or a traceback's path does."""
    if isinstance(question, Grep):
        return []
    text = question.query if isinstance(question, Search) else question.name
    words = set()
    for mention in _MENTION.findall(text):
        _, _, inside = mention.rpartition("node_modules/")
        _, _, inside = inside.rpartition("site-packages/")
        parts = inside.rstrip(".").split("/")
        words.update([inside.rstrip("."), parts[0], "/".join(parts[:2]), parts[0].partition(".")[0]])
    names = set(map(canonical, words))
    return [package for package in packages if not names.isdisjoint(package.aliases)]


def _pattern_of(question: Grep | FindSymbol | FindDefinitions) -> re.Pattern[str]:
    """It matches a file's text wherever the question would match one of its lines."""
    if not isinstance(question, Grep):
        *_, name = "", *re.findall(r"\w+", question.name)
        return re.compile(rf"{name}(?<!\w{name})\b" if name else "")
    text = question.pattern.rstrip("\r\n")
    source = re.escape(text) if question.fixed else text
    if re.search(r"\\[AZ]|\(\?<?!", source):  # These mean something else in a whole file.
        source = ""
    try:
        return re.compile(source, re.M | re.I if question.ignore_case else re.M)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(
            f"The pattern is not a valid regular expression: {error}. Put \\ before each special character."
        ) from None

"""The definitions in other files that a cursor may need, the likeliest first.

Names are gathered from many places and scored. Only the best are then resolved, as they would be if typed.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from math import log1p
from posixpath import dirname

from msgspec.structs import replace

from indexer.common.words import split_words, tokenize
from indexer.completion.cursor import BufferSources, Cursor
from indexer.completion.habits import Habits
from indexer.graph.declarations import Body, Declaration, Opaque, Package, Value, symbols
from indexer.graph.facts import FILE_SCOPE, Member, Name
from indexer.graph.graph import Graph
from indexer.graph.resolver import Resolver
from indexer.index import Index
from indexer.store.records import Definition

_MOST_NAMES = 120  # That are resolved.
_MOST_USES = 40
_MOST_FILES = 80  # Of one package or folder.
_MOST_NAMESAKES = 2  # Such as overloads.
_LINES_OF_CONTEXT = 12

# What speaks for a name. The weights add up.
_IN_REACH = 2.0  # The cursor's receiver or scope has it.
_IMPORTED = 3.0
_NOT_USED_YET = 3.0  # An import is there to be used.
_OF_LIKELY_TYPE = 1.0  # The receiver's type is unknown, and may be this one.
_CALLED_HERE = 3.0
_CALLED_BY_NEIGHBOURS = 1.5
_CALLED_AT_ALL = 0.5
_SHARES_WORDS = 3.0
_TYPED = 20.0
# What speaks for a definition that the buffer uses, if it cannot be the name at the cursor.
_USED = 1.5
_USED_NEARBY = 6.0


class Ranking:
    def __init__(self, index: Index, saved: Graph, cursor: Cursor) -> None:
        self._index = index
        self._saved = saved
        self._cursor = cursor
        self._sources = BufferSources(index, saved.sources, cursor)
        self._resolver = Resolver(self._sources)
        self._family = self._sources.rules(cursor.path).family
        self._habits = Habits(index, cursor, self._family)
        bindings = cursor.facts.bindings
        self._imports = [name for name in bindings if any(item.kind == "alias" for item in bindings[name])]
        self._context = self._words_around()
        self._owners = self._find_owners()
        self._likely_types = self._guess_types() if self._is_open_ended() else []

    def ranked(self) -> Iterator[Declaration]:
        for _, symbol in heapq.merge(self._callable(), self._used(), key=lambda scored: -scored[0]):
            if symbol.path != self._cursor.path:
                yield symbol

    # What can be typed at the cursor

    def _callable(self) -> Iterator[tuple[float, Declaration]]:
        names = dict.fromkeys([*self._habits.own, *self._habits.others], 0.0)
        names |= dict.fromkeys(self._names_in(self._likely_types), _OF_LIKELY_TYPE)
        names |= dict.fromkeys(self._names_in(self._owners), _IN_REACH)
        if isinstance(self._cursor.expression, Name):
            names |= self._bare_names()
        own = set() if self._is_open_ended() else self._own_names()
        scores = {name: weight + self._evidence(name) for name, weight in names.items() if name not in own}
        for name in heapq.nlargest(_MOST_NAMES, scores, key=scores.__getitem__):
            for symbol in self._resolve(name)[:_MOST_NAMESAKES]:
                if symbol.definition.kind != "module":
                    yield scores[name], symbol

    def _own_names(self) -> set[str]:
        """What the buffer itself defines in the receiver or the scope. Resolving them would only take time."""
        path = self._cursor.path
        defined = self._sources.symbols_in(path)
        inside = [owner for owner in self._owners if isinstance(owner, Body) and owner.path == path]
        if isinstance(self._cursor.expression, Name):  # A method need not hide a function of its name.
            inside = [Body(path)]
        return {symbol.name for symbol in defined if symbol.owner in inside}

    def _evidence(self, name: str) -> float:
        habits = self._habits
        score = _CALLED_BY_NEIGHBOURS * log1p(len(habits.others.get(name, ())))
        score += _CALLED_AT_ALL * log1p(habits.anywhere.get(name, 0))
        if calls := habits.own.get(name):
            score += _CALLED_HERE * (1 + max(self._nearness(use.line) for use in calls))
        if own_words := split_words(name):
            score += _SHARES_WORDS * sum(self._context.get(word, 0) for word in own_words) / len(own_words)
        if self._cursor.typed and name.lower().startswith(self._cursor.typed.lower()):
            score += _TYPED
        return score

    def _resolve(self, name: str) -> list[Declaration]:
        """What the name would mean at the cursor, or else what it most likely would."""
        cursor = self._cursor
        meanings = self._resolver.meanings(cursor.path, replace(cursor.expression, text=name), "call")
        if symbols(meanings) or not self._is_open_ended():
            return symbols(meanings)
        members = [
            item for owner in self._likely_types for item in self._resolver.member(owner, name, "call")
        ]
        if found := symbols(members):
            return found
        for path, use in self._habits.others.get(name, {}).items():
            if targets := self._saved.targets(path, use):
                return [target.symbol for target in targets]
        return self._namesakes(name) if name in self._habits.own or name in self._habits.others else []

    def _namesakes(self, name: str) -> list[Declaration]:
        """The definitions of a name whose owner and path are most like the receiver and the buffer's path."""
        hints = set(split_words(f"{self._habits.receiver} {self._cursor.path}"))

        def likeness(named: tuple[str, Definition]) -> int:
            path, definition = named
            return len(hints.intersection(split_words(f"{path} {definition.qualified}")))

        named = [row for row in self._sources.definitions_named(name) if self._is_of_family(row[0])]
        return [
            Declaration(path, name, binding)
            for path, definition in heapq.nlargest(_MOST_NAMESAKES, named, key=likeness)
            for binding in self._sources.facts(path).bindings.get(name, [])
            if binding.definition == definition
        ]

    def _find_owners(self) -> list[Value]:
        """The receiver, or for a bare name the scopes around it."""
        path, _, _, expression, _ = self._cursor
        if isinstance(expression, Member):
            return self._resolver.evaluate(path, expression.receiver)
        return [Body(path, scope) for scope in self._cursor.facts.outwards(expression.scope)]

    def _is_open_ended(self) -> bool:
        """Whether the receiver's type is unknown."""
        return Opaque.UNKNOWN in self._owners or not self._owners

    def _guess_types(self) -> list[Value]:
        """The types that are named as the receiver is, then those that the buffer imports."""
        rows = self._index.catalog.definitions_named([self._habits.receiver.strip("$_")], _MOST_NAMESAKES)
        named = {row.definition.name for row in rows if row.definition.kind == "type"}
        found = [
            symbol for name in sorted(named) for symbol in self._sources.symbols_named(name, self._family)
        ]
        found += [symbol for name in self._imports for symbol in self._meant_by(name)]
        types = [symbol for symbol in found if symbol.definition.kind == "type"]
        return [
            value for symbol in types for value in self._resolver.evaluate(symbol.path, symbol.binding.value)
        ]

    def _bare_names(self) -> dict[str, float]:
        """The imports, and what the files of the same folder define, which in some languages needs none."""
        beside = self._index.derive(_files_by_folder).get(dirname(self._cursor.path), [])
        names = dict.fromkeys(self._defined_in(beside, owner=""), _IN_REACH)
        mentions = Counter(tokenize("\n".join(self._cursor.version.lines)))  # Facts leave out distant bodies.
        for name in self._imports:
            names[name] = _IMPORTED if mentions[name] > 1 else _IMPORTED + _NOT_USED_YET
        return names

    def _names_in(self, owners: Iterable[Value]) -> Iterator[str]:
        """The names that some types or packages may have, with what they inherit or pass on."""
        waiting = list(dict.fromkeys(owners))
        for owner in waiting:
            found: list[Value] = []
            if isinstance(owner, Package):
                paths = self._resolver.files_of(owner)
                yield from self._defined_in(paths, owner="")
                found += map(Body, paths) if len(paths) == 1 else ()
            elif isinstance(owner, Body):
                yield from self._members(owner)
                found += self._resolver.ancestors(owner)
            waiting += [value for value in found if value not in waiting]

    def _members(self, owner: Body) -> Iterator[str]:
        for name, bindings in self._sources.facts(owner.path).bindings.items():
            if any(
                item.scope == owner.scope and (item.definition or item.kind == "alias") for item in bindings
            ):
                yield name
        scope = self._resolver.scope(owner)
        if scope.kind == "type" and scope.name:  # Go and Rust declare methods outside their type.
            named = self._sources.definitions_named(scope.name)
            paths = [path for path, definition in named if definition.kind == "extension"]
            if self._sources.rules(owner.path).structural:
                paths += self._index.derive(_files_by_folder).get(dirname(owner.path), [])
            yield from self._defined_in(paths, scope.name)

    def _defined_in(self, paths: list[str], owner: str) -> Iterator[str]:
        """The names that these files define in a type, or with no owner at their top level."""
        catalog = self._index.catalog
        others = [path for path in paths if path != self._cursor.path and self._is_of_family(path)]
        for row in catalog.definitions_in(catalog.files[path].id for path in others[:_MOST_FILES]):
            if row.definition.qualified.rpartition(".")[0] == owner:
                yield row.definition.name

    # What the buffer uses

    def _used(self) -> Iterator[tuple[float, Declaration]]:
        """The imports, and the calls nearest to the cursor: it may stand among their arguments."""
        cursor = self._cursor
        scored = []
        for uses in cursor.facts.uses.values():
            use = min(uses, key=lambda use: abs(use.line - cursor.line))
            if use.kind != "use" or use.expression.text in self._imports:
                scored.append((_USED + _USED_NEARBY * self._nearness(use.line) ** 4, use))
        for score, use in heapq.nlargest(_MOST_USES, scored, key=lambda pair: pair[0]):
            for symbol in symbols(self._resolver.meanings_of(cursor.path, use))[:1]:
                yield score, symbol

    def _meant_by(self, name: str) -> list[Declaration]:
        return symbols(self._resolver.meanings(self._cursor.path, Name(name, FILE_SCOPE), "use"))

    def _nearness(self, line: int) -> float:
        """1 on the cursor's line, and half as much `_LINES_OF_CONTEXT` away."""
        return _LINES_OF_CONTEXT / (_LINES_OF_CONTEXT + abs(line - self._cursor.line))

    def _words_around(self) -> dict[str, float]:
        """Each word near the cursor, with its nearness. The name of the function around it counts in full."""
        cursor = self._cursor
        lines = cursor.version.lines
        numbers = range(
            max(cursor.line - _LINES_OF_CONTEXT, 1), min(cursor.line + _LINES_OF_CONTEXT // 2, len(lines)) + 1
        )
        context = {
            word: self._nearness(number)
            for number in sorted(numbers, key=self._nearness)
            for word in split_words(lines[number - 1])
        }
        for symbol in self._sources.symbols_in(cursor.path):
            if symbol.is_function and symbol.definition.start <= cursor.line <= symbol.definition.end:
                context |= dict.fromkeys(split_words(symbol.name), 1.0)
        return context

    def _is_of_family(self, path: str) -> bool:
        return self._sources.has_facts(path) and self._sources.rules(path).family == self._family


def _files_by_folder(index: Index) -> dict[str, list[str]]:
    folders: dict[str, list[str]] = {}
    for path in sorted(index.catalog.files):
        folders.setdefault(dirname(path), []).append(path)
    return folders

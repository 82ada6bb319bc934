"""Ranks the definitions in other files by how likely the code at a cursor is to call them.

Candidate names are gathered and scored first. Only the best are resolved, as if they had been typed.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from math import log1p
from posixpath import dirname

from msgspec.structs import replace

from indexer.common.words import split_words, tokenize
from indexer.completion.cursor import BufferFactStore, Cursor, NearbyCalls
from indexer.graph.declarations import Declaration, ModuleRef, ScopeRef, Unresolved, Value, only_symbols
from indexer.graph.facts import FILE_SCOPE, Member, Name
from indexer.graph.graph import Graph
from indexer.graph.resolver import Resolver
from indexer.storage.records import Definition
from indexer.storage.snapshot import IndexSnapshot

_MAX_RESOLVED_NAMES = 120
_MAX_USES = 40
_MAX_FILES = 80  # Of one package or folder.
_MAX_SYMBOLS_PER_NAME = 2  # Such as overloads.
_CONTEXT_LINES = 12

# A candidate name's score is the sum of these weights.
_IN_SCOPE = 2.0  # The cursor's receiver or scope has it.
_IMPORTED = 3.0
_UNUSED_IMPORT = 3.0
_IN_GUESSED_TYPE = 1.0  # The receiver's type is unknown, and may be this one.
_CALLED_IN_BUFFER = 3.0
_CALLED_BY_NEIGHBORS = 1.5
_CALLED_ON_ANY_RECEIVER = 0.5
_SHARES_WORDS = 3.0
_MATCHES_PREFIX = 20.0
# The weights of a definition that the buffer already uses.
_USED = 1.5
_USED_NEARBY = 6.0


class CallRanker:
    def __init__(self, index: IndexSnapshot, saved_graph: Graph, cursor: Cursor) -> None:
        self._index = index
        self._saved_graph = saved_graph
        self._cursor = cursor
        self._store = BufferFactStore(saved_graph.store, cursor)
        self._resolver = Resolver(self._store)
        self._family = self._store.rules(cursor.path).family
        self._nearby = NearbyCalls(index, cursor, self._family)
        bindings = cursor.facts.bindings
        self._imports = [name for name in bindings if any(item.kind == "alias" for item in bindings[name])]
        self._word_proximity = self._nearby_words()
        self._receiver_scopes = self._find_receiver_scopes()
        self._guessed_types = self._guess_types() if self._is_receiver_unknown() else []

    def rank(self) -> Iterator[Declaration]:
        scored = heapq.merge(self._score_candidates(), self._score_used_symbols(), key=lambda pair: -pair[0])
        return (symbol for _, symbol in scored if symbol.path != self._cursor.path)

    # Names that can be typed at the cursor

    def _score_candidates(self) -> Iterator[tuple[float, Declaration]]:
        names = dict.fromkeys([*self._nearby.in_buffer, *self._nearby.in_neighbors], 0.0)
        names |= dict.fromkeys(self._names_in(self._guessed_types), _IN_GUESSED_TYPE)
        names |= dict.fromkeys(self._names_in(self._receiver_scopes), _IN_SCOPE)
        if isinstance(self._cursor.expression, Name):
            names |= self._bare_names()
        own = set() if self._is_receiver_unknown() else self._names_defined_in_buffer()
        scores = {name: weight + self._score_name(name) for name, weight in names.items() if name not in own}
        for name in heapq.nlargest(_MAX_RESOLVED_NAMES, scores, key=scores.__getitem__):
            for symbol in self._resolve(name)[:_MAX_SYMBOLS_PER_NAME]:
                if symbol.definition.kind != "module":
                    yield scores[name], symbol

    def _names_defined_in_buffer(self) -> set[str]:
        """Return the names that the buffer defines in the receiver or scope. They need no signature."""
        path = self._cursor.path
        defined = self._store.symbols_in(path)
        inside = [
            owner for owner in self._receiver_scopes if isinstance(owner, ScopeRef) and owner.path == path
        ]
        if isinstance(self._cursor.expression, Name):  # A method need not shadow a function of its name.
            inside = [ScopeRef(path)]
        return {symbol.name for symbol in defined if symbol.owner in inside}

    def _score_name(self, name: str) -> float:
        nearby = self._nearby
        score = _CALLED_BY_NEIGHBORS * log1p(len(nearby.in_neighbors.get(name, ())))
        score += _CALLED_ON_ANY_RECEIVER * log1p(nearby.on_any_receiver.get(name, 0))
        if calls := nearby.in_buffer.get(name):
            score += _CALLED_IN_BUFFER * (1 + max(self._proximity(use.line) for use in calls))
        if own_words := split_words(name):
            proximity = sum(self._word_proximity.get(word, 0) for word in own_words)
            score += _SHARES_WORDS * proximity / len(own_words)
        if self._cursor.prefix and name.lower().startswith(self._cursor.prefix.lower()):
            score += _MATCHES_PREFIX
        return score

    def _resolve(self, name: str) -> list[Declaration]:
        """Resolve a name as if it were typed at the cursor. If the receiver's type is unknown, guess."""
        cursor = self._cursor
        referents = self._resolver.resolve(cursor.path, replace(cursor.expression, text=name), "call")
        if only_symbols(referents) or not self._is_receiver_unknown():
            return only_symbols(referents)
        owners = self._guessed_types
        members = [item for owner in owners for item in self._resolver.member(owner, name, "call")]
        if found := only_symbols(members):
            return found
        for path, use in self._nearby.in_neighbors.get(name, {}).items():
            if targets := self._saved_graph.resolve(path, use):
                return [target.symbol for target in targets]
        is_called_nearby = name in self._nearby.in_buffer or name in self._nearby.in_neighbors
        return self._guess_by_name(name) if is_called_nearby else []

    def _guess_by_name(self, name: str) -> list[Declaration]:
        """Return the definitions of a name whose owner and path best match the receiver and the buffer's path."""
        hints = set(split_words(f"{self._nearby.receiver} {self._cursor.path}"))

        def shared_words(named: tuple[str, Definition]) -> int:
            path, definition = named
            return len(hints.intersection(split_words(f"{path} {definition.qualified}")))

        named = [row for row in self._store.definitions_named(name) if self._is_of_family(row[0])]
        return [
            Declaration(path, name, binding)
            for path, definition in heapq.nlargest(_MAX_SYMBOLS_PER_NAME, named, key=shared_words)
            for binding in self._store.facts(path).bindings.get(name, [])
            if binding.definition == definition
        ]

    def _find_receiver_scopes(self) -> list[Value]:
        """Return the receiver's values, or for a bare name the enclosing scopes."""
        path, _, _, expression, _ = self._cursor
        if isinstance(expression, Member):
            return self._resolver.infer_types(path, expression.receiver)
        return [ScopeRef(path, scope) for scope in self._cursor.facts.enclosing_scopes(expression.scope)]

    def _is_receiver_unknown(self) -> bool:
        return Unresolved.UNKNOWN in self._receiver_scopes or not self._receiver_scopes

    def _guess_types(self) -> list[Value]:
        """Return the types that are named like the receiver, then those that the buffer imports."""
        receiver = self._nearby.receiver.strip("$_")
        rows = self._index.catalog.definitions_named([receiver], _MAX_SYMBOLS_PER_NAME)
        named = {row.definition.name for row in rows if row.definition.kind == "type"}
        found = [symbol for name in sorted(named) for symbol in self._store.symbols_named(name, self._family)]
        found += [symbol for name in self._imports for symbol in self._resolve_global(name)]
        types = [symbol for symbol in found if symbol.definition.kind == "type"]
        return [
            value for item in types for value in self._resolver.infer_types(item.path, item.binding.value)
        ]

    def _bare_names(self) -> dict[str, float]:
        """Weigh the imported names, and those defined in the same folder, which may need no import."""
        siblings = self._index.cached(_files_by_folder).get(dirname(self._cursor.path), [])
        names = dict.fromkeys(self._defined_in(siblings, owner=""), _IN_SCOPE)
        mentions = Counter(tokenize("\n".join(self._cursor.buffer.lines)))  # Facts leave out distant bodies.
        for name in self._imports:
            names[name] = _IMPORTED if mentions[name] > 1 else _IMPORTED + _UNUSED_IMPORT
        return names

    def _names_in(self, owners: Iterable[Value]) -> Iterator[str]:
        """Yield the members of some types or modules, including inherited and re-exported ones."""
        queue = list(dict.fromkeys(owners))
        for owner in queue:
            found: list[Value] = []
            if isinstance(owner, ModuleRef):
                paths = self._resolver.files_of(owner)
                yield from self._defined_in(paths, owner="")
                found += map(ScopeRef, paths) if len(paths) == 1 else ()
            elif isinstance(owner, ScopeRef):
                yield from self._members(owner)
                found += self._resolver.ancestors(owner)
            queue += [value for value in found if value not in queue]

    def _members(self, owner: ScopeRef) -> Iterator[str]:
        for name, bindings in self._store.facts(owner.path).bindings.items():
            if any(item.definition or item.kind == "alias" for item in bindings if item.scope == owner.scope):
                yield name
        scope = self._store.scope(owner)
        if scope.kind == "type" and scope.name:  # Go and Rust declare methods outside their type.
            named = self._store.definitions_named(scope.name)
            paths = [path for path, definition in named if definition.kind == "extension"]
            if self._store.rules(owner.path).structural_typing:
                paths += self._index.cached(_files_by_folder).get(dirname(owner.path), [])
            yield from self._defined_in(paths, scope.name)

    def _defined_in(self, paths: list[str], owner: str) -> Iterator[str]:
        """Yield the names that these files define in a type, or at their top level if `owner` is empty."""
        catalog = self._index.catalog
        others = [path for path in paths if path != self._cursor.path and self._is_of_family(path)]
        for row in catalog.definitions_in(catalog.files[path].id for path in others[:_MAX_FILES]):
            if row.definition.qualified.rpartition(".")[0] == owner:
                yield row.definition.name

    # Symbols that the buffer already uses

    def _score_used_symbols(self) -> Iterator[tuple[float, Declaration]]:
        """Score the imports and the nearest calls, since the cursor may be among their arguments."""
        cursor = self._cursor
        scored = []
        for uses in cursor.facts.uses.values():
            use = min(uses, key=lambda use: abs(use.line - cursor.line))
            if use.kind != "use" or use.expression.text in self._imports:
                scored.append((_USED + _USED_NEARBY * self._proximity(use.line) ** 4, use))
        for score, use in heapq.nlargest(_MAX_USES, scored, key=lambda pair: pair[0]):
            for symbol in only_symbols(self._resolver.resolve_use(cursor.path, use))[:1]:
                yield score, symbol

    def _resolve_global(self, name: str) -> list[Declaration]:
        return only_symbols(self._resolver.resolve(self._cursor.path, Name(name, FILE_SCOPE), "use"))

    def _proximity(self, line: int) -> float:
        """Return 1 on the cursor's line, and 0.5 at `_CONTEXT_LINES` away."""
        return _CONTEXT_LINES / (_CONTEXT_LINES + abs(line - self._cursor.line))

    def _nearby_words(self) -> dict[str, float]:
        """Map each word near the cursor to its proximity. The enclosing function's name counts as 1."""
        cursor = self._cursor
        lines = cursor.buffer.lines
        last = min(cursor.line + _CONTEXT_LINES // 2, len(lines))
        numbers = range(max(cursor.line - _CONTEXT_LINES, 1), last + 1)
        context = {
            word: self._proximity(number)
            for number in sorted(numbers, key=self._proximity)
            for word in split_words(lines[number - 1])
        }
        for symbol in self._store.symbols_in(cursor.path):
            if symbol.is_function and symbol.contains(cursor.path, cursor.line):
                context |= dict.fromkeys(split_words(symbol.name), 1.0)
        return context

    def _is_of_family(self, path: str) -> bool:
        return self._store.is_in_family(path, self._family)


def _files_by_folder(index: IndexSnapshot) -> dict[str, list[str]]:
    folders: dict[str, list[str]] = {}
    for path in sorted(index.catalog.files):
        folders.setdefault(dirname(path), []).append(path)
    return folders

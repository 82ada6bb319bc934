"""Finds the uses of a symbol: every use of its name or an alias is resolved, and kept if it may mean the symbol."""

from collections import deque
from collections.abc import Iterator
from functools import cached_property
from posixpath import basename, dirname
from typing import NamedTuple

from indexer.graph.hierarchy import Hierarchy
from indexer.graph.resolver import Resolver
from indexer.graph.sources import Sources
from indexer.graph.values import Declared, Opaque, identities, symbols
from indexer.store.facts import Block, Name, Use, UseKind


class Reference(NamedTuple):
    path: str
    line: int
    column: int
    kind: UseKind
    certain: bool


class _Spelling(NamedTuple):
    name: str
    word: str  # Any file that uses the name has this word.


class UsageSearch:
    """One search, for symbols that share a name and a language family."""

    def __init__(
        self, sources: Sources, resolver: Resolver, hierarchy: Hierarchy, targets: list[Declared]
    ) -> None:
        self._sources = sources
        self._resolver = resolver
        self._hierarchy = hierarchy
        self._targets = targets
        self._name = targets[0].name
        self._rules = sources.rules(targets[0].path)
        self._wanted = identities(targets)
        # A call to one of these may run a target.
        self._overridden = identities(base for target in targets for base in hierarchy.overridden(target))

    def references(self) -> Iterator[Reference]:
        spellings = deque([_Spelling(self._name, self._name)])
        seen = set(spellings)
        while spellings:
            name, word = spellings.popleft()
            for path in self._files_with(word):
                for use in self._sources.facts(path).uses.get(name, []):
                    yield from self._judge(path, use)
                new = [alias for alias in self._aliases(path, name) if alias not in seen]
                spellings += new
                seen.update(new)

    def _files_with(self, word: str) -> list[str]:
        paths = self._sources.mentioning(word, self._rules.family)
        self._sources.load(paths)
        return paths

    def _judge(self, path: str, use: Use) -> Iterator[Reference]:
        meanings = self._resolver.meanings(path, use.expression, use.kind)
        meant = identities(meanings)
        if meant & self._wanted:
            certain = identities(symbols(meanings)) <= self._wanted
            yield Reference(path, use.line, use.column, use.kind, certain)
        elif meant & self._overridden or (Opaque.UNKNOWN in meanings and self._could_mean_target(use)):
            yield Reference(path, use.line, use.column, use.kind, certain=False)

    def _could_mean_target(self, use: Use) -> bool:
        """Whether a use that did not resolve has a form in which a target can be used."""
        if use.expression.text != self._name:
            return False
        if isinstance(use.expression, Name):
            return self._has_global or (self._has_member and self._rules.bare_members == "everywhere")
        if use.kind == "use":
            return not self._is_likely_field and (self._has_member or self._has_global)
        return self._has_member or self._has_global

    @cached_property
    def _has_member(self) -> bool:
        return any(map(self._hierarchy.is_member, self._targets))

    @cached_property
    def _has_global(self) -> bool:
        return any(self._resolver.scope(target.owner).kind == "module" for target in self._targets)

    @cached_property
    def _is_likely_field(self) -> bool:
        """Whether `x.name`, when it is not called, reads a field of that name and not a target function."""
        if not all(
            target.is_function and isinstance(target.binding.value, Block) for target in self._targets
        ):
            return False
        if any(map(self._hierarchy.is_constructor, self._targets)):
            return True
        return any(
            binding.kind == "variable" and self._hierarchy.is_member(Declared(path, self._name, binding))
            for path in self._files_with(self._name)
            for binding in self._sources.facts(path).bindings.get(self._name, [])
        )

    def _aliases(self, path: str, name: str) -> Iterator[_Spelling]:
        """The other names that a file gives to a target."""
        facts = self._sources.facts(path)
        for alias in facts.renames.get(name, []):
            for binding in facts.bindings[alias]:
                if self._wanted & identities(
                    self._resolver.meanings(path, Name(alias, binding.scope), "import")
                ):
                    yield _Spelling(alias, _module_word(path) if alias == "default" else alias)


def _module_word(path: str) -> str:
    """A word that an import of the file has, though it may give the default export any name."""
    stem, _, _ = basename(path).partition(".")
    if stem != "index":
        return stem
    return basename(dirname(path)) or "."

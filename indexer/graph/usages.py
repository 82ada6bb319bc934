"""Finds the uses of a symbol: every use of its name or an alias is resolved, and kept if it may mean the symbol."""

from collections import deque
from collections.abc import Iterator, Sequence
from posixpath import basename, dirname
from typing import NamedTuple

from indexer.common.compat import cached_property
from indexer.graph.declarations import Body, Declaration, Opaque, Package, declarations, identities
from indexer.graph.facts import Block, Member, Name, Use, UseKind
from indexer.graph.hierarchy import Hierarchy
from indexer.graph.resolver import Resolver
from indexer.graph.sources import Sources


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
        self, sources: Sources, resolver: Resolver, hierarchy: Hierarchy, targets: Sequence[Declaration]
    ) -> None:
        self._sources = sources
        self._resolver = resolver
        self._hierarchy = hierarchy
        self._targets = targets
        self._name = targets[0].name
        self._rules = sources.rules(targets[0].path)
        self._wanted = identities(targets)
        self._arities = set(map(resolver.arity, targets))
        # A call to one of these may run a target.
        self._overridden = identities(base for target in targets for base in hierarchy.overridden(target))

    def references(self) -> Iterator[Reference]:
        spellings = deque([_Spelling(self._name, self._name)])
        seen = set(spellings)
        while spellings:
            name, word = spellings.popleft()
            for path in self._sources.loaded_with(word, self._rules.family):
                for use in self._sources.facts(path).uses.get(name, []):
                    yield from self._judge(path, use)
                new = [alias for alias in self._aliases(path, name) if alias not in seen]
                spellings += new
                seen.update(new)

    def _judge(self, path: str, use: Use) -> Iterator[Reference]:
        meanings = self._resolver.meanings_of(path, use)
        meant = declarations(meanings)
        if any(map(self._is_target, meant)):
            rivals = [item for item in meant if item.binding.definition or self._hierarchy.is_member(item)]
            yield Reference(path, use.line, use.column, use.kind, all(map(self._is_target, rivals)))
        elif identities(meant) & self._overridden or (
            Opaque.UNKNOWN in meanings and self._could_mean_target(path, use)
        ):
            yield Reference(path, use.line, use.column, use.kind, certain=False)

    def _is_target(self, declared: Declaration) -> bool:
        """Overloads count as one symbol, unless calls can be told apart by their arguments."""
        return declared.identity in self._wanted and self._resolver.arity(declared) in self._arities

    def _could_mean_target(self, path: str, use: Use) -> bool:
        """Whether a use that did not resolve has a form in which a target can be used."""
        if use.expression.text != self._name:
            return False
        if isinstance(use.expression, Name):
            return self._has_global or (self._has_member and self._rules.bare_members == "everywhere")
        if self._sources.rules(path).typed and self._has_unrelated_type(path, use.expression):
            return False
        if use.kind == "use":
            return not self._is_likely_field and (self._has_member or self._has_global)
        return self._has_member or self._has_global

    def _has_unrelated_type(self, path: str, member: Member) -> bool:
        """Whether the receiver has a named type that no narrowing or merging could give a target."""
        names = set()
        for receiver in self._resolver.evaluate(path, member.receiver):
            if Opaque.UNKNOWN in self._resolver.member(receiver, member.text, "use"):
                return False
            if isinstance(receiver, Body | Package):
                if isinstance(receiver, Package) or not self._hierarchy.is_named_type(receiver):
                    return False
                names |= self._hierarchy.lineage(receiver)
        return bool(names) and not any(names & self._hierarchy.lineage(item.owner) for item in self._targets)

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
        return any(map(self._holds_data, self._sources.members_named(self._name, self._rules.family)))

    def _holds_data(self, member: Declaration) -> bool:
        """Whether a member is a field, other than one that stands for a method, as in `{ total: cart.total }`."""
        if member.binding.kind != "variable":
            return False
        values = self._resolver.evaluate(member.path, member.binding.value)
        if not self._hierarchy.is_named_type(member.owner) and Opaque.UNKNOWN in values:
            return not self._has_member
        bodies = [value for value in values if isinstance(value, Body)]
        return not any(self._resolver.scope(body).kind == "function" for body in bodies)

    def _aliases(self, path: str, name: str) -> Iterator[_Spelling]:
        """The other names that a file gives to a target."""
        facts = self._sources.facts(path)
        for alias in facts.renames.get(name, []):
            for binding in facts.bindings[alias]:
                if self._wanted & identities(
                    self._resolver.follow(Declaration(path, alias, binding), "import")
                ):
                    yield _Spelling(alias, _module_word(path) if alias == "default" else alias)


def _module_word(path: str) -> str:
    """A word that an import of the file has, though it may give the default export any name."""
    stem, _, _ = basename(path).partition(".")
    if stem != "index":
        return stem
    return basename(dirname(path)) or "."

"""Relates the members of types to those of their bases: overrides, implementations and constructors."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache

from indexer.graph.declarations import (
    Declaration,
    ScopeRef,
    SymbolKey,
    Unresolved,
    only_declarations,
    symbol_keys,
)
from indexer.graph.fact_store import FactStore
from indexer.graph.facts import TYPE_SCOPES
from indexer.graph.resolver import Resolver


class TypeHierarchy:
    def __init__(self, store: FactStore, resolver: Resolver) -> None:
        self._store = store
        self._resolver = resolver
        self._overriding_by_base = cache(self._group_by_base)

    def base_methods_of(self, method: Declaration) -> list[Declaration]:
        """Return the members of bases and interfaces that a method overrides or implements."""
        if not self.is_member(method) or self.is_constructor(method):
            return []
        rules = self._store.rules(method.path)
        own_types = self._resolver.extended_types(method.owner)
        ancestors = self._resolver.ancestors_in_repo(method.owner)
        bases = [base for base in ancestors if rules.monkey_patching or base not in own_types]
        found = [member for base in bases for member in self._resolver.own_members(base, method.name)]
        if own_types and rules.structural_typing:
            methods = self._store.symbols_named(method.name, rules.family)
            found += [other for other in methods if self._implements(method.owner, other.owner)]
        others = [member for member in found if member.key != method.key]
        return [self._store.as_symbol(member) for member in others if self._is_same_member(method, member)]

    def overriding_methods_of(self, methods: Collection[Declaration]) -> list[Declaration]:
        """Return the members that override or implement any of these methods, which share one name."""
        members = [method for method in methods if self.is_member(method) and not self.is_constructor(method)]
        if not members:
            return []
        wanted = symbol_keys(members)
        by_base = self._overriding_by_base(members[0].name, self._store.rules(members[0].path).family)
        overriding = dict.fromkeys(other for member in members for other in by_base.get(member.key, []))
        return [
            self._store.as_symbol(other)
            for other in overriding
            if other.key not in wanted and any(self._is_same_member(member, other) for member in members)
        ]

    def types_of_constructor(self, method: Declaration) -> list[Declaration]:
        """Return a constructor's type, or nothing for any other method."""
        if not self.is_constructor(method):
            return []
        scope = self._store.scope(method.owner)
        symbols = self._store.symbols_in(method.path)
        return [item for item in symbols if item.name == scope.name and item.binding.scope == scope.parent]

    def accessors_of(self, symbol: Declaration) -> tuple[str, ...]:
        return self._store.accessors(symbol.path) if self.is_member(symbol) and not symbol.is_function else ()

    def has_external_base(self, member: Declaration) -> bool:
        """Return whether a member's type has a base outside the index, which may have that member too."""
        ancestors = self._resolver.ancestors(member.owner) if self.is_member(member) else []
        return any(isinstance(ancestor, Unresolved) for ancestor in ancestors)

    def ancestor_names(self, owner: ScopeRef) -> set[str]:
        """Return the names of a type and of all that it inherits from."""
        types = [owner, *self._resolver.ancestors_in_repo(owner)]
        return {self._store.scope(item).name for item in types} - {""}

    def is_named_type(self, owner: ScopeRef) -> bool:
        scope = self._store.scope(owner)
        return scope.kind == "type" and bool(scope.name)

    def is_member(self, symbol: Declaration) -> bool:
        return self._store.scope(symbol.owner).kind in TYPE_SCOPES

    def is_local(self, symbol: Declaration) -> bool:
        return self._store.scope(symbol.owner).kind in ("function", "block")

    def is_constructor(self, symbol: Declaration) -> bool:
        scope = self._store.scope(symbol.owner)
        name = self._store.rules(symbol.path).constructor or scope.name
        return symbol.is_function and scope.kind == "type" and symbol.name == name

    def _group_by_base(self, name: str, family: str) -> dict[SymbolKey, list[Declaration]]:
        """Group the members of that name by each member that they override."""
        groups = defaultdict(list)
        for member in self._store.members_named(name, family):
            for key in symbol_keys(self.base_methods_of(member)):
                groups[key].append(member)
        return groups

    def _is_same_member(self, one: Declaration, other: Declaration) -> bool:
        """Return whether two members of one name, in a type and its base, are the same member."""
        if self._store.rules(one.path).separate_method_namespace and one.is_function != other.is_function:
            return False
        namesakes = (self._resolver.own_members(item.owner, item.name) for item in (one, other))
        is_overloaded = any(len(members) > 1 for members in namesakes)
        return not is_overloaded or self._resolver.arity(one) == self._resolver.arity(other)

    def _implements(self, extension: ScopeRef, interface: ScopeRef) -> bool:
        """Return whether a type has every method of an interface, by name."""
        if self._store.scope(interface).kind != "type":
            return False
        symbols = self._store.symbols_in(interface.path)
        required = [symbol.name for symbol in symbols if symbol.owner == interface]
        return all(only_declarations(self._resolver.member(extension, name, "call")) for name in required)

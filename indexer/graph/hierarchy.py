"""How the members of types stand in for one another: overrides, implementations and constructors."""

from collections.abc import Collection

from indexer.graph.resolver import Resolver
from indexer.graph.sources import Sources
from indexer.graph.values import Body, Declared, Opaque, declarations, identities
from indexer.store.facts import TYPE_SCOPES


class Hierarchy:
    def __init__(self, sources: Sources, resolver: Resolver) -> None:
        self._sources = sources
        self._resolver = resolver

    def overridden(self, method: Declared) -> list[Declared]:
        """The members of bases and interfaces that a method overrides or implements."""
        if not self.is_member(method) or self.is_constructor(method):
            return []
        own_types = self._resolver.extended(method.owner)
        bases = [base for base in self._resolver.ancestors(method.owner) if base not in own_types]
        found = [
            member
            for base in bases
            if isinstance(base, Body)
            for member in self._resolver.declared(base, method.name)
        ]
        if own_types and self._sources.rules(method.path).structural:
            found += [other for other in self._rivals(method) if self._implements(method.owner, other.owner)]
        return [member for member in found if member.identity != method.identity]

    def overrides(self, methods: Collection[Declared]) -> list[Declared]:
        """The methods that override or implement any of these, which share one name."""
        members = [method for method in methods if self.is_member(method) and not self.is_constructor(method)]
        if not members:
            return []
        wanted = identities(members)
        others = [other for other in self._rivals(members[0]) if other.identity not in wanted]
        return [other for other in others if wanted & identities(self.overridden(other))]

    def constructed_types(self, method: Declared) -> list[Declared]:
        """The type that is called to run a method, if the method is a constructor."""
        if not self.is_constructor(method):
            return []
        scope = self._resolver.scope(method.owner)
        symbols = self._sources.symbols_in(method.path)
        return [
            symbol for symbol in symbols if symbol.name == scope.name and symbol.binding.scope == scope.parent
        ]

    def may_inherit(self, member: Declared) -> bool:
        """Whether a member's type has a base outside the index, which may have that member too."""
        ancestors = self._resolver.ancestors(member.owner) if self.is_member(member) else []
        return any(isinstance(ancestor, Opaque) for ancestor in ancestors)

    def is_member(self, symbol: Declared) -> bool:
        return self._resolver.scope(symbol.owner).kind in TYPE_SCOPES

    def is_constructor(self, symbol: Declared) -> bool:
        scope = self._resolver.scope(symbol.owner)
        rules = self._sources.rules(symbol.path)
        return (
            symbol.is_function and scope.kind == "type" and symbol.name == (rules.constructor or scope.name)
        )

    def _rivals(self, method: Declared) -> list[Declared]:
        """Every definition of the method's name in its language family."""
        return self._sources.symbols_named(method.name, self._sources.rules(method.path).family)

    def _implements(self, extension: Body, interface: Body) -> bool:
        """Whether a type has every method of an interface, by name."""
        if self._resolver.scope(interface).kind != "type":
            return False
        required = [
            symbol.name for symbol in self._sources.symbols_in(interface.path) if symbol.owner == interface
        ]
        return all(declarations(self._resolver.member(extension, name, "call")) for name in required)

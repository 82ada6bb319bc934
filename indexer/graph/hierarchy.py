"""How the members of types stand in for one another: overrides, implementations and constructors."""

from collections.abc import Collection

from indexer.graph.declarations import Body, Declaration, Opaque, declarations, identities
from indexer.graph.facts import TYPE_SCOPES
from indexer.graph.resolver import Resolver
from indexer.graph.sources import Sources


class Hierarchy:
    def __init__(self, sources: Sources, resolver: Resolver) -> None:
        self._sources = sources
        self._resolver = resolver

    def overridden(self, method: Declaration) -> list[Declaration]:
        """The members of bases and interfaces that a method overrides or implements."""
        if not self.is_member(method) or self.is_constructor(method):
            return []
        rules = self._sources.rules(method.path)
        own_types = self._resolver.extended(method.owner)
        ancestors = self._resolver.ancestors(method.owner)
        bases = [base for base in ancestors if rules.patching or base not in own_types]
        found = [
            member
            for base in bases
            if isinstance(base, Body)
            for member in self._resolver.declared(base, method.name)
        ]
        if own_types and rules.structural:
            methods = self._sources.symbols_named(method.name, rules.family)
            found += [other for other in methods if self._implements(method.owner, other.owner)]
        others = [member for member in found if member.identity != method.identity]
        return [self._sources.as_symbol(member) for member in others if self._correspond(method, member)]

    def overrides(self, methods: Collection[Declaration]) -> list[Declaration]:
        """The members that override or implement any of these, which share one name."""
        members = [method for method in methods if self.is_member(method) and not self.is_constructor(method)]
        if not members:
            return []
        wanted = identities(members)
        namesakes = self._sources.members_named(members[0].name, self._sources.rules(members[0].path).family)
        return [
            self._sources.as_symbol(other)
            for other in namesakes
            if other.identity not in wanted
            and wanted & identities(self.overridden(other))
            and any(self._correspond(member, other) for member in members)
        ]

    def constructed_types(self, method: Declaration) -> list[Declaration]:
        """The type that is called to run a method, if the method is a constructor."""
        if not self.is_constructor(method):
            return []
        scope = self._resolver.scope(method.owner)
        symbols = self._sources.symbols_in(method.path)
        return [
            symbol for symbol in symbols if symbol.name == scope.name and symbol.binding.scope == scope.parent
        ]

    def may_inherit(self, member: Declaration) -> bool:
        """Whether a member's type has a base outside the index, which may have that member too."""
        ancestors = self._resolver.ancestors(member.owner) if self.is_member(member) else []
        return any(isinstance(ancestor, Opaque) for ancestor in ancestors)

    def lineage(self, body: Body) -> set[str]:
        """The names of a type and of all that it inherits from."""
        bodies = [body, *(base for base in self._resolver.ancestors(body) if isinstance(base, Body))]
        return {self._resolver.scope(item).name for item in bodies} - {""}

    def is_named_type(self, body: Body) -> bool:
        scope = self._resolver.scope(body)
        return scope.kind == "type" and bool(scope.name)

    def is_member(self, symbol: Declaration) -> bool:
        return self._resolver.scope(symbol.owner).kind in TYPE_SCOPES

    def is_constructor(self, symbol: Declaration) -> bool:
        scope = self._resolver.scope(symbol.owner)
        rules = self._sources.rules(symbol.path)
        return (
            symbol.is_function and scope.kind == "type" and symbol.name == (rules.constructor or scope.name)
        )

    def _correspond(self, one: Declaration, other: Declaration) -> bool:
        """Whether two members of one name, in a type and its base, are the same member."""
        if self._sources.rules(one.path).methods_apart and one.is_function != other.is_function:
            return False
        is_overloaded = any(len(self._resolver.declared(item.owner, item.name)) > 1 for item in (one, other))
        return not is_overloaded or self._resolver.arity(one) == self._resolver.arity(other)

    def _implements(self, extension: Body, interface: Body) -> bool:
        """Whether a type has every method of an interface, by name."""
        if self._resolver.scope(interface).kind != "type":
            return False
        required = [
            symbol.name for symbol in self._sources.symbols_in(interface.path) if symbol.owner == interface
        ]
        return all(declarations(self._resolver.member(extension, name, "call")) for name in required)

"""Finds a symbol's references, by resolving every use of its name or of an alias."""

from collections import deque
from collections.abc import Iterator, Sequence
from posixpath import basename, dirname
from typing import NamedTuple

from indexer.common.compat import cached_property
from indexer.graph.declarations import (
    Declaration,
    ModuleRef,
    ScopeRef,
    Unresolved,
    only_declarations,
    symbol_keys,
)
from indexer.graph.fact_store import FactStore
from indexer.graph.facts import Block, Member, Name, Unknown, Use, UseKind
from indexer.graph.hierarchy import TypeHierarchy
from indexer.graph.resolver import Resolver
from indexer.graph.spellings import respell


class ReferenceSite(NamedTuple):
    """The position of a name that refers to a symbol."""

    path: str
    line: int
    column: int
    kind: UseKind
    certain: bool

    @classmethod
    def at_definition(cls, symbol: Declaration, certain: bool = True) -> "ReferenceSite":
        """Return the site of a related definition, such as an override."""
        return cls(symbol.path, *symbol.position, "inherit", certain)


class _SearchName(NamedTuple):
    name: str
    prefilter_word: str  # Every file that uses the name contains this word.


class ReferenceFinder:
    """A search for the references of some target symbols that share a name and a language family."""

    def __init__(
        self, store: FactStore, resolver: Resolver, hierarchy: TypeHierarchy, targets: Sequence[Declaration]
    ) -> None:
        self._store = store
        self._resolver = resolver
        self._hierarchy = hierarchy
        self._targets = targets
        self._name = targets[0].name
        self._rules = store.rules(targets[0].path)
        accessors = [
            (item, respell(form, item.name)) for item in targets for form in hierarchy.accessors_of(item)
        ]
        self._spellings = {self._name, *(name for _, name in accessors)}
        # Ruby's `@total` is declared apart from its `attr_reader`.
        self._target_keys = symbol_keys(targets) | {(field.owner, name, False) for field, name in accessors}
        self._arities = set(map(resolver.arity, targets))
        bases = [base for target in targets for base in hierarchy.base_methods_of(target)]
        self._overridden_keys = symbol_keys(bases)  # A call to one of these may dispatch to a target.
        self._has_member_target = any(map(hierarchy.is_member, targets))
        self._has_global_target = any(store.scope(target.owner).kind == "module" for target in targets)

    def run(self) -> Iterator[ReferenceSite]:
        queue = deque(_SearchName(name, name) for name in sorted(self._spellings))
        for target in self._targets:
            if target.definition.kind == "component":  # Its file need not contain its name.
                queue += [
                    *self._aliases(target.path, self._name),
                    _SearchName(self._name, respell("{kebab}", self._name)),
                ]
        seen = set(queue)
        while queue:
            name, word = queue.popleft()
            for path in self._store.load_files_containing(word, self._rules.family):
                for use in self._store.facts(path).uses.get(name, []):
                    yield from self._match_use(path, use)
                new = [alias for alias in self._aliases(path, name) if alias not in seen]
                queue += new
                seen.update(new)
        if self._name.startswith(("get", "set")) and self._targets[0].is_function and self._has_member_target:
            yield from self._uses_as_field(respell("{camel}", self._name[3:]))

    def _uses_as_field(self, name: str) -> Iterator[ReferenceSite]:
        """Yield the places where Kotlin may call a Java getter or setter by the name of its field."""
        if self._rules.family != "jvm" or not name:
            return
        owners = {target.owner for target in self._targets}
        for path in self._store.files_containing(name, self._rules.family):
            uses = (
                self._store.facts(path).uses.get(name, [])
                if self._store.rules(path).getters_as_fields
                else []
            )
            for use in uses:
                declared = only_declarations(self._resolver.resolve_use(path, use))
                if all(item.owner in owners for item in declared):
                    yield ReferenceSite(path, use.line, use.column, use.kind, certain=False)

    def _match_use(self, path: str, use: Use) -> Iterator[ReferenceSite]:
        referents = self._resolver.resolve_use(path, use)
        declarations = only_declarations(referents)
        if any(map(self._is_target, declarations)):
            candidates = [
                item for item in declarations if item.binding.definition or self._hierarchy.is_member(item)
            ]
            yield ReferenceSite(path, use.line, use.column, use.kind, all(map(self._is_target, candidates)))
        elif symbol_keys(declarations) & self._overridden_keys or (
            Unresolved.UNKNOWN in referents and self._may_refer_to_target(path, use)
        ):
            yield ReferenceSite(path, use.line, use.column, use.kind, certain=False)

    def _is_target(self, declared: Declaration) -> bool:
        """Treat overloads as one symbol, unless their numbers of parameters differ."""
        return declared.key in self._target_keys and self._resolver.arity(declared) in self._arities

    def _may_refer_to_target(self, path: str, use: Use) -> bool:
        """Return whether an unresolved use has a form that could refer to a target."""
        if use.expression.text not in self._spellings:
            return False
        if isinstance(use.expression, Name):
            sees_members = self._rules.implicit_self == "everywhere" or self._store.rules(path).is_component
            return self._has_global_target or (self._has_member_target and sees_members)
        if self._store.rules(path).statically_typed and self._has_unrelated_type(path, use.expression):
            return False
        is_in_markup = self._store.rules(path).is_component and use.expression.receiver == Unknown()
        if use.kind == "use" and not is_in_markup and self._is_likely_field:
            return False
        return self._has_member_target or self._has_global_target

    def _has_unrelated_type(self, path: str, member: Member) -> bool:
        """Return whether the receiver has a named type that shares no ancestor with a target's type."""
        names = set()
        for receiver in self._resolver.infer_types(path, member.receiver):
            if Unresolved.UNKNOWN in self._resolver.member(receiver, member.text, "use"):
                return False
            if isinstance(receiver, ScopeRef | ModuleRef):
                if isinstance(receiver, ModuleRef) or not self._hierarchy.is_named_type(receiver):
                    return False
                names |= self._hierarchy.ancestor_names(receiver)
        related = (names & self._hierarchy.ancestor_names(target.owner) for target in self._targets)
        return bool(names) and not any(related)

    @cached_property
    def _is_likely_field(self) -> bool:
        """Whether an uncalled `x.name` more likely reads a field of that name than a target function."""
        if not all(item.is_function and isinstance(item.binding.value, Block) for item in self._targets):
            return False
        if any(map(self._hierarchy.is_constructor, self._targets)):
            return True
        return any(map(self._is_data_field, self._store.members_named(self._name, self._rules.family)))

    def _is_data_field(self, member: Declaration) -> bool:
        """Return whether a member is a field that does not hold a method, unlike `{ total: cart.total }`."""
        if member.binding.kind != "variable":
            return False
        values = self._resolver.infer_types(member.path, member.binding.value)
        if not self._hierarchy.is_named_type(member.owner) and Unresolved.UNKNOWN in values:
            return not self._has_member_target
        bodies = [value for value in values if isinstance(value, ScopeRef)]
        return not any(self._store.scope(body).kind == "function" for body in bodies)

    def _aliases(self, path: str, name: str) -> Iterator[_SearchName]:
        """Yield the aliases that a file gives to a target."""
        for alias in self._store.facts(path).aliases.get(name, []):
            aliased = self._resolver.follow_aliases(self._store.declarations(path, alias), "import")
            if self._target_keys & symbol_keys(aliased):
                yield _SearchName(alias, _import_word(path) if alias == "default" else alias)


def _import_word(path: str) -> str:
    """Return a word that every import of the file contains. A default export can be imported by any name."""
    stem, _, _ = basename(path).partition(".")
    if stem != "index":
        return stem
    return basename(dirname(path)) or "."

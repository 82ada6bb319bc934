"""Resolves a name through scopes, imports, aliases and the type of its receiver.

Every result is a list of alternatives. Results are memoized, so a resolver is valid for one index snapshot.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import wraps
from itertools import takewhile
from typing import Any, Concatenate, ParamSpec, TypeVar

from indexer.graph.declarations import (
    ContainerValue,
    Declaration,
    ModuleRef,
    Referent,
    ScopeRef,
    Unresolved,
    Value,
    only_declarations,
)
from indexer.graph.fact_store import FactStore
from indexer.graph.facts import (
    INSTANCE,
    TYPE_SCOPES,
    Block,
    Builtin,
    Call,
    Container,
    Either,
    Element,
    Expression,
    Import,
    Instance,
    Member,
    Name,
    SelfRef,
    Super,
    Use,
    UseKind,
)
from indexer.graph.imports import IMPORT_RESOLVERS, ImportResolver
from indexer.graph.spellings import accessed_fields

_CALL_SIGNATURE = "()"  # The name of the member that makes a type callable, as in TypeScript.
_PROPS = "(props)"  # The name that a query gives to the first parameter of a possible JSX component.
_MAX_LOOKUP_DEPTH = 100  # Each level takes several frames of the Python stack.

Params = ParamSpec("Params")
Item = TypeVar("Item")


class _Memo:
    """Memoizes recursive lookups that may form a cycle. A lookup that re-enters itself gets an empty result.

    Results computed from that empty result are discarded when the cycle's outermost lookup returns, so they
    do not depend on where the cycle was entered.
    """

    def __init__(self) -> None:
        self._results: dict[Hashable, list[Any]] = {}
        self._active: dict[Hashable, int] = {}  # The lookups on the stack, with their depths.
        self._cycle_depth = _MAX_LOOKUP_DEPTH  # Of the outermost lookup that was re-entered.
        self._provisional: list[Hashable] = []

    def get(self, key: Hashable, compute: Callable[[], Iterable[Item]]) -> list[Item]:
        if (known := self._results.get(key)) is not None:
            return known
        if key in self._active:
            self._cycle_depth = min(self._cycle_depth, self._active[key])
            return []
        depth = len(self._active)
        if depth == _MAX_LOOKUP_DEPTH:
            return []
        self._active[key] = depth
        try:
            result = self._results[key] = list(dict.fromkeys(compute()))
        finally:
            del self._active[key]
        if self._cycle_depth < depth:
            self._provisional.append(key)
        elif self._cycle_depth == depth:
            self._cycle_depth = _MAX_LOOKUP_DEPTH
            while self._provisional:
                del self._results[self._provisional.pop()]
        return result


def _memoized(
    method: Callable[Concatenate["Resolver", Params], Iterable[Item]],
) -> Callable[Concatenate["Resolver", Params], list[Item]]:
    @wraps(method)
    def run(self: "Resolver", /, *arguments: Params.args, **options: Params.kwargs) -> list[Item]:
        return self._memo.get((method, *arguments), lambda: method(self, *arguments, **options))

    return run


class Resolver:
    def __init__(self, store: FactStore) -> None:
        self._store = store
        self._import_resolvers = {name: system(store) for name, system in IMPORT_RESOLVERS.items()}
        self._memo = _Memo()

    # Names

    @_memoized
    def resolve(self, path: str, name: Name | Member, kind: UseKind) -> list[Referent]:
        """Return what a name refers to, with all aliases followed."""
        if isinstance(name, Name):
            found = self.look_up(path, name, kind)
        else:
            owners = self.infer_types(path, name.receiver)
            if name.is_keyword:
                owners = [target for owner in owners for target in self._keyword_owners(owner)]
            found = [member for owner in owners for member in self.member(owner, name.text, kind)]
            if name.is_keyword and not only_declarations(found):
                return [Unresolved.EXTERNAL_OBJECT]  # It names a parameter.
        return self.follow_aliases(found, kind) or [Unresolved.UNKNOWN]

    def _keyword_owners(self, callee: Value) -> list[Value]:
        """Return the types whose fields a call's keywords name: a dataclass, or a JSX component's props."""
        if not isinstance(callee, ScopeRef):
            return []
        if self._store.scope(callee).kind == "function":
            return self._values_of(self._bound_in(callee, _PROPS))
        constructor = self.member(callee, self._store.rules(callee.path).constructor, "call")
        return [] if only_declarations(constructor) else [callee]

    def resolve_use(self, path: str, use: Use) -> list[Referent]:
        """Resolve a use. Among overloads, keep the nearest that accept the call's number of arguments."""
        referents = self.resolve(path, use.expression, use.kind)
        argument_count = self._store.facts(path).arities.get((use.line, use.column))
        if argument_count is None:
            return referents
        methods = only_declarations(referents)
        bases = [base for method in methods for base in self.ancestors_in_repo(method.owner)]
        for members in [methods, *(self.own_members(base, use.expression.text) for base in bases)]:
            overloads = [member for member in members if member.is_function]
            if matching := [method for method in overloads if self.arity(method) in (None, argument_count)]:
                return list(matching)
        return referents

    def arity(self, method: Declaration) -> int | None:
        """Return the number of parameters, if the language has overloads."""
        return self._store.facts(method.path).arities.get(method.position)

    def look_up(self, path: str, name: Name, kind: UseKind) -> list[Referent]:
        """Search the enclosing scopes from the inside out, then the modules that need no import."""
        rules = self._store.rules(path)
        is_method = kind == "call" and rules.separate_method_namespace and rules.implicit_self == "everywhere"
        unknown: list[Referent] = []
        for namespace, sees_members in self._namespaces_to_search(path, name.scope):
            if sees_members:
                found = self.member(namespace, name.text, kind)
            elif isinstance(namespace, ScopeRef):
                bound = self._bound_in(namespace, name.text)
                found = [item for item in bound if item.binding.kind == "type parameter"]
            declared = only_declarations(found)
            if name.is_type or is_method:  # No variable can shadow these.
                declared = [item for item in declared if item.binding.kind != "variable"]
            if declared:
                return list(declared)
            unknown += [item for item in found if item is Unresolved.UNKNOWN]
        return [*unknown, self._imports(path).resolve_unbound(path, name)]

    def _namespaces_to_search(self, path: str, innermost: int) -> Iterator[tuple[ScopeRef | ModuleRef, bool]]:
        """Yield each namespace in which a bare name is looked up, and whether its members are visible."""
        rules = self._store.rules(path)
        scopes = self._store.facts(path).scopes
        sees_members = rules.implicit_self != "nowhere"
        for scope in self._store.facts(path).enclosing_scopes(innermost):
            yield ScopeRef(path, scope), sees_members or scopes[scope].kind not in TYPE_SCOPES
            if scopes[scope].kind != "block" and rules.implicit_self == "type body":
                sees_members = False
        for module in self._imports(path).implicit_imports(path):
            yield module, True

    def follow_aliases(self, referents: Iterable[Referent], kind: UseKind) -> list[Referent]:
        """Replace each alias with its targets."""
        targets: list[Referent] = []
        for referent in referents:
            if not isinstance(referent, Declaration) or referent.binding.kind != "alias":
                targets.append(referent)
            elif isinstance(referent.binding.value, Name | Member):
                targets += self.resolve(referent.path, referent.binding.value, kind)
            else:
                targets += self.infer_types(referent.path, referent.binding.value)
        return targets

    def _imports(self, path: str) -> ImportResolver:
        return self._import_resolvers[self._store.rules(path).module_system]

    # Members of types and modules

    @_memoized
    def member(self, owner: Value, name: str, kind: UseKind) -> list[Referent]:
        """Return the nearest member of that name, in the owner or its ancestors."""
        if isinstance(owner, Unresolved):
            return [owner]
        if isinstance(owner, ContainerValue):
            return [Unresolved.EXTERNAL_OBJECT]
        if found := self._direct_member(owner, name, kind):
            return found
        ancestors = self.ancestors(owner) if isinstance(owner, ScopeRef) else []
        unresolved: list[Referent] = []
        for ancestor in ancestors:
            if not isinstance(ancestor, ScopeRef | ModuleRef):
                continue
            found = self._direct_member(ancestor, name, kind)
            declared = only_declarations(found)
            if any(target is not Unresolved.UNKNOWN for target in self.follow_aliases(declared, kind)):
                return found
            if declared:  # Keep looking: this file may only import the name, and a later one define it.
                unresolved = unresolved or found
        fields = [field for base in [owner, *ancestors] for field in self._fields_with_accessor(base, name)]
        return unresolved or fields[:1] or ([Unresolved.UNKNOWN] if Unresolved.UNKNOWN in ancestors else [])

    def _fields_with_accessor(self, owner: Value, name: str) -> list[Referent]:
        """Return the fields for which a compiler may generate a member of that name, such as a getter."""
        if not isinstance(owner, ScopeRef) or self._store.scope(owner).kind not in TYPE_SCOPES:
            return []
        names = accessed_fields(self._store.accessors(owner.path), name)
        return [item for field in names for item in self._bound_in(owner, field) if not item.is_function]

    def files_of(self, module: ModuleRef) -> list[str]:
        return self._import_resolvers[module.system].files(module)

    def _direct_member(self, owner: ScopeRef | ModuleRef, name: str, kind: UseKind) -> list[Referent]:
        if isinstance(owner, ModuleRef):
            imports = self._import_resolvers[owner.system]
            found = [item for scope in imports.scopes(owner, name) for item in self.member(scope, name, kind)]
            submodule = imports.submodule(owner, name)
            if submodule and all(item.binding.kind == "alias" for item in only_declarations(found)):
                found.append(submodule)
            return found
        declared = self.own_members(owner, name)
        rules = self._store.rules(owner.path)
        if rules.separate_method_namespace and self._store.scope(owner).kind in TYPE_SCOPES:
            methods = [item for item in declared if item.is_function]
            fields = [item for item in declared if not item.is_function]
            return list(methods if kind == "call" else fields or methods)
        return list(declared)

    def own_members(self, owner: ScopeRef, name: str) -> list[Declaration]:
        """Return the bindings of a name in a scope and in its extensions, without inherited ones."""
        found = self._bound_in(owner, name)
        scope = self._store.scope(owner)
        ignore_monkey_patches = found and self._store.rules(owner.path).monkey_patching
        if scope.kind in ("type", "function") and scope.name and not ignore_monkey_patches:
            for path in dict.fromkeys([owner.path, *self._store.files_with_member(scope.name, name)]):
                candidates = self._store.declarations(path, name)
                found += [item for item in candidates if owner in self.extended_types(item.owner)]
        return found

    def _bound_in(self, owner: ScopeRef, name: str) -> list[Declaration]:
        bindings = self._store.facts(owner.path).bindings.get(name, [])
        return [Declaration(owner.path, name, item) for item in bindings if item.scope == owner.scope]

    def extended_types(self, owner: ScopeRef) -> list[Value]:
        """Return the types that an extension adds to. For any other scope, there are none."""
        extends = self._store.scope(owner).extends
        return self.infer_types(owner.path, extends) if extends else []

    @_memoized
    def ancestors(self, owner: ScopeRef) -> list[Value]:
        """Return all that a scope inherits from, nearest first. A shared base comes after all its subtypes."""
        parents = list(self.extended_types(owner))
        for part in [owner, *self._extensions(owner)]:
            parents += self._infer_all(part.path, self._store.scope(part).bases)
        lineage: list[Value] = []
        for parent in parents:
            lineage += [parent, *self.ancestors(parent)] if isinstance(parent, ScopeRef) else [parent]
        last_first = dict.fromkeys(reversed(lineage))
        return [value for value in reversed(last_first) if value != owner]

    def ancestors_in_repo(self, owner: ScopeRef) -> list[ScopeRef]:
        """Return the ancestors that are defined in the repository."""
        return [base for base in self.ancestors(owner) if isinstance(base, ScopeRef)]

    def _extensions(self, owner: ScopeRef) -> Iterator[ScopeRef]:
        """Yield the blocks that add to a type, such as Rust's `impl`."""
        scope = self._store.scope(owner)
        if scope.kind != "type":
            return
        named = self._store.definitions_named(scope.name)
        for path in dict.fromkeys(path for path, definition in named if definition.kind == "extension"):
            for number, other in enumerate(self._store.facts(path).scopes):
                if other.name == scope.name and owner in self.extended_types(ScopeRef(path, number)):
                    yield ScopeRef(path, number)

    # Expressions

    @_memoized
    def infer_types(self, path: str, expression: Expression) -> list[Value]:
        match expression:
            case Name() | Member():
                return self._values_of(self.resolve(path, expression, "use"))
            case Call(Name() | Member() as name):
                return self._results_of(self._values_of(self.resolve(path, name, "call")))
            case Call(callee):
                return self._results_of(self.infer_types(path, callee))
            case Instance(declared):
                types = self.infer_types(path, declared)
                return [Unresolved.EXTERNAL_OBJECT if item is Unresolved.EXTERNAL else item for item in types]
            case Container(item):
                return [ContainerValue(tuple(self.infer_types(path, Instance(item))))]
            case Element(container):
                values = self.infer_types(path, container)
                scopes = [value for value in values if isinstance(value, ScopeRef)]
                inherited = [base for owner in scopes for base in self.ancestors(owner)]
                containers = [value for value in values + inherited if isinstance(value, ContainerValue)]
                return [value for items in containers for value in items.values] or [Unresolved.UNKNOWN]
            case Either(options):
                return self._infer_all(path, options)
            case Block(scope):
                return [ScopeRef(path, scope)]
            case SelfRef(scope):
                return self._enclosing_type(path, scope)
            case Super(scope):
                return [base for owner in self._enclosing_type(path, scope) for base in self._bases(owner)]
            case Import():
                return list(self._imports(path).resolve(path, expression))
            case Builtin():
                return [Unresolved.EXTERNAL_OBJECT]
        return [Unresolved.UNKNOWN]

    def _infer_all(self, path: str, expressions: Iterable[Expression]) -> list[Value]:
        return [value for expression in expressions for value in self.infer_types(path, expression)]

    def _results_of(self, callees: list[Value]) -> list[Value]:
        return [result for callee in callees for result in self._call_results(callee)]

    def _values_of(self, referents: Iterable[Referent]) -> list[Value]:
        values: list[Value] = []
        for referent in referents:
            if isinstance(referent, Declaration):
                values += self.infer_types(referent.path, referent.binding.value)
            elif referent is Unresolved.EXTERNAL_OBJECT:  # Its members may hold the repository's objects.
                values.append(Unresolved.UNKNOWN)
            else:
                values.append(referent)
        return values

    def _call_results(self, callee: Value) -> list[Value]:
        if isinstance(callee, ModuleRef):  # The result of `require` can be called.
            exported = self._values_of(self.follow_aliases(self.member(callee, "default", "call"), "call"))
            return [value for value in exported if isinstance(value, ScopeRef)] or [Unresolved.UNKNOWN]
        if not isinstance(callee, ScopeRef):
            return [Unresolved.UNKNOWN]
        scope = self._store.scope(callee)
        if scope.kind != "function":
            methods = self._values_of(only_declarations(self.member(callee, _CALL_SIGNATURE, "call")))
            return self._results_of(methods) or [callee]
        return self._infer_all(callee.path, scope.returns) or [Unresolved.UNKNOWN]

    def _enclosing_type(self, path: str, innermost: int) -> list[Value]:
        """Return the type of `self` in a scope. An anonymous object is `self` only in its own methods."""
        scopes = self._store.facts(path).scopes
        in_method = False
        for number in self._store.facts(path).enclosing_scopes(innermost):
            scope = scopes[number]
            if scope.kind in TYPE_SCOPES and (scope.name or in_method):
                owner = ScopeRef(path, number)
                if instance := self._component_instance(owner):
                    return instance
                extended = [value for value in self.extended_types(owner) if isinstance(value, ScopeRef)]
                return [value for value in extended if self._store.scope(value).name == scope.name] or [owner]
            in_method = scope.kind == "function" and bool(scope.name)
        return [Unresolved.UNKNOWN]

    def _component_instance(self, literal: ScopeRef) -> list[Value]:
        """Return the Vue component whose options are this object, or have it as a part such as `methods`."""
        facts = self._store.facts(literal.path)
        literals = takewhile(
            lambda scope: facts.scopes[scope].kind == "type", facts.enclosing_scopes(literal.scope)
        )
        bound = [
            item for scope in literals for item in self._bound_in(literal._replace(scope=scope), INSTANCE)
        ]
        return self._values_of(bound[:1])

    def _bases(self, owner: Value) -> list[Value]:
        if not isinstance(owner, ScopeRef):
            return [Unresolved.UNKNOWN]
        return self._infer_all(owner.path, self._store.scope(owner).bases) or [Unresolved.EXTERNAL]

"""What a name means: through scopes, imports, aliases and the type of its receiver.

Every answer is a list of alternatives. A resolver remembers its answers, so it serves one state of the index.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from indexer.graph.declarations import Body, Declaration, Items, Meaning, Opaque, Package, Value, declarations
from indexer.graph.facts import (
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
    Scope,
    Self,
    Super,
    Use,
    UseKind,
)
from indexer.graph.memo import Memo
from indexer.graph.modules import SYSTEMS
from indexer.graph.sources import Sources

_CALL_SIGNATURE = "()"  # The member by which a type says what calling its values gives.

Arguments = ParamSpec("Arguments")
Item = TypeVar("Item")


def _remembered(
    step: Callable[Concatenate["Resolver", Arguments], Iterable[Item]],
) -> Callable[Concatenate["Resolver", Arguments], list[Item]]:
    @wraps(step)
    def run(self: "Resolver", /, *arguments: Arguments.args, **options: Arguments.kwargs) -> list[Item]:
        return self._memo.answer((step, *arguments), lambda: step(self, *arguments, **options))

    return run


class Resolver:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._modules = {name: system(sources) for name, system in SYSTEMS.items()}
        self._memo = Memo()

    # What a name means

    @_remembered
    def meanings(self, path: str, name: Name | Member, kind: UseKind) -> list[Meaning]:
        """The declarations that a use stands for, with aliases followed to their end."""
        if isinstance(name, Name):
            found = self._look_up(path, name, kind)
        else:
            receivers = self.evaluate(path, name.receiver)
            found = [meaning for receiver in receivers for meaning in self.member(receiver, name.text, kind)]
        return [meaning for item in found for meaning in self.follow(item, kind)] or [Opaque.UNKNOWN]

    def meanings_of(self, path: str, use: Use) -> list[Meaning]:
        """As `meanings`, but of overloads the nearest that take the call's number of arguments."""
        meanings = self.meanings(path, use.expression, use.kind)
        given = self._sources.facts(path).arities.get((use.line, use.column))
        if given is None:
            return meanings
        methods = declarations(meanings)
        bases = [
            base for method in methods for base in self.ancestors(method.owner) if isinstance(base, Body)
        ]
        for overloads in [methods, *(self.declared(base, use.expression.text) for base in bases)]:
            if fitting := [
                item for item in overloads if item.is_function and self.arity(item) in (None, given)
            ]:
                return list(fitting)
        return meanings

    def arity(self, method: Declaration) -> int | None:
        """The number of parameters, if that tells overloads apart."""
        return self._sources.facts(method.path).arities.get((method.binding.line, method.binding.column))

    def _look_up(self, path: str, name: Name, kind: UseKind) -> list[Meaning]:
        """Search the scopes around a name from the inside out, then the packages that need no import."""
        rules = self._sources.rules(path)
        is_method = kind == "call" and rules.methods_apart and rules.bare_members == "everywhere"
        maybe: list[Meaning] = []
        for place, sees_members in self._places_around(path, name.scope):
            if sees_members:
                found = self.member(place, name.text, kind)
            elif isinstance(place, Body):
                found = [
                    item for item in self._own(place, name.text) if item.binding.kind == "type parameter"
                ]
            declared = [item for item in found if isinstance(item, Declaration)]
            if name.is_type or is_method:  # No variable can hide these.
                declared = [item for item in declared if item.binding.kind != "variable"]
            if declared:
                return list(declared)
            maybe += [item for item in found if item is Opaque.UNKNOWN]
        return [*maybe, self._modules[rules.modules].unbound(path, name)]

    def _places_around(self, path: str, innermost: int) -> Iterator[tuple[Body | Package, bool]]:
        """Each place in which a bare name is looked for, and whether its members are in sight."""
        rules = self._sources.rules(path)
        scopes = self._sources.facts(path).scopes
        sees_members = rules.bare_members != "nowhere"
        for scope in self._sources.facts(path).outwards(innermost):
            yield Body(path, scope), sees_members or scopes[scope].kind not in TYPE_SCOPES
            if scopes[scope].kind != "block" and rules.bare_members == "type body":
                sees_members = False
        for package in self._modules[rules.modules].implicit(path):
            yield package, True

    def follow(self, meaning: Meaning, kind: UseKind) -> list[Meaning]:
        """What an alias stands for. Anything else stands for itself."""
        if not isinstance(meaning, Declaration) or meaning.binding.kind != "alias":
            return [meaning]
        value = meaning.binding.value
        if isinstance(value, Name | Member):
            return self.meanings(meaning.path, value, kind)
        return list(self.evaluate(meaning.path, value))

    # What a type or a module holds

    @_remembered
    def member(self, owner: Value, name: str, kind: UseKind) -> list[Meaning]:
        """The nearest member of that name, in the owner or what it inherits from."""
        if isinstance(owner, Opaque):
            return [owner]
        if isinstance(owner, Items):
            return [Opaque.EXTERNAL_OBJECT]
        if found := self._direct_member(owner, name, kind):
            return found
        ancestors = self.ancestors(owner) if isinstance(owner, Body) else []
        dead_ends: list[Meaning] = []
        for ancestor in ancestors:
            found = self._direct_member(ancestor, name, kind) if isinstance(ancestor, Body | Package) else []
            meant = [meaning for item in declarations(found) for meaning in self.follow(item, kind)]
            if any(meaning is not Opaque.UNKNOWN for meaning in meant):
                return found
            if declarations(found):  # A file behind `export *` may import the name from that very module.
                dead_ends = dead_ends or found
        return dead_ends or ([Opaque.UNKNOWN] if Opaque.UNKNOWN in ancestors else [])

    def files_of(self, package: Package) -> list[str]:
        return self._modules[package.system].files(package)

    def _direct_member(self, owner: Body | Package, name: str, kind: UseKind) -> list[Meaning]:
        if isinstance(owner, Package):
            modules = self._modules[owner.system]
            parts = modules.parts(owner, name)
            found = [item for part in parts for item in self.member(part, name, kind)]
            child = modules.child(owner, name)
            if child and not any(
                isinstance(item, Declaration) and item.binding.kind != "alias" for item in found
            ):
                found.append(child)
            return found
        declared = self.declared(owner, name)
        if self._sources.rules(owner.path).methods_apart and self.scope(owner).kind in TYPE_SCOPES:
            methods = [item for item in declared if item.is_function]
            others = [item for item in declared if not item.is_function]
            if kind == "call":
                return list(methods)
            return list(others or methods)
        return list(declared)

    def declared(self, owner: Body, name: str) -> list[Declaration]:
        """The bindings of a name in a scope itself, and in the extensions of a type."""
        found = self._own(owner, name)
        scope = self.scope(owner)
        is_only_patched = found and self._sources.rules(owner.path).patching
        if scope.kind in ("type", "function") and scope.name and not is_only_patched:
            for path in dict.fromkeys([owner.path, *self._sources.files_with_member(scope.name, name)]):
                for binding in self._sources.facts(path).bindings.get(name, []):
                    if owner in self.extended(Body(path, binding.scope)):
                        found.append(Declaration(path, name, binding))
        return found

    def _own(self, owner: Body, name: str) -> list[Declaration]:
        bindings = self._sources.facts(owner.path).bindings.get(name, [])
        return [
            Declaration(owner.path, name, binding) for binding in bindings if binding.scope == owner.scope
        ]

    def extended(self, body: Body) -> list[Value]:
        """The type that an extension adds to. Any other scope extends nothing."""
        extends = self.scope(body).extends
        return self.evaluate(body.path, extends) if extends else []

    @_remembered
    def ancestors(self, body: Body) -> list[Value]:
        """All that a scope inherits from, nearest first. A shared base comes after all its heirs."""
        parents = list(self.extended(body))
        for part in [body, *self._extensions(body)]:
            parents += [value for base in self.scope(part).bases for value in self.evaluate(part.path, base)]
        lineage: list[Value] = []
        for parent in parents:
            lineage += [parent, *self.ancestors(parent)] if isinstance(parent, Body) else [parent]
        last_first = dict.fromkeys(reversed(lineage))
        return [value for value in reversed(last_first) if value != body]

    def _extensions(self, body: Body) -> Iterator[Body]:
        """The blocks that add to a type, such as Rust's `impl`."""
        scope = self.scope(body)
        if scope.kind != "type":
            return
        named = self._sources.definitions_named(scope.name)
        for path in dict.fromkeys(path for path, definition in named if definition.kind == "extension"):
            for number, other in enumerate(self._sources.facts(path).scopes):
                if other.name == scope.name and body in self.extended(Body(path, number)):
                    yield Body(path, number)

    # What an expression evaluates to

    @_remembered
    def evaluate(self, path: str, expression: Expression) -> list[Value]:
        match expression:
            case Name() | Member():
                return self._values(self.meanings(path, expression, "use"))
            case Call(callee):
                return [result for value in self._callees(path, callee) for result in self._results(value)]
            case Instance(declared):
                values = self.evaluate(path, declared)
                return [Opaque.EXTERNAL_OBJECT if value is Opaque.EXTERNAL else value for value in values]
            case Container(item):
                return [Items(tuple(self.evaluate(path, Instance(item))))]
            case Element(container):
                values = self.evaluate(path, container)
                inherited = [
                    base for value in values if isinstance(value, Body) for base in self.ancestors(value)
                ]
                containers = [value for value in values + inherited if isinstance(value, Items)]
                return [value for items in containers for value in items.values] or [Opaque.UNKNOWN]
            case Either(options):
                return [value for option in options for value in self.evaluate(path, option)]
            case Block(scope):
                return [Body(path, scope)]
            case Self(scope):
                return self._enclosing_type(path, scope)
            case Super(scope):
                return [
                    parent for body in self._enclosing_type(path, scope) for parent in self._parents(body)
                ]
            case Import():
                return list(self._modules[self._sources.rules(path).modules].locate(path, expression))
            case Builtin():
                return [Opaque.EXTERNAL_OBJECT]
        return [Opaque.UNKNOWN]

    def _values(self, meanings: list[Meaning]) -> list[Value]:
        values: list[Value] = []
        for meaning in meanings:
            if isinstance(meaning, Declaration):
                values += self.evaluate(meaning.path, meaning.binding.value)
            elif meaning is Opaque.EXTERNAL_OBJECT:  # A member of one.
                values.append(Opaque.UNKNOWN)
            else:
                values.append(meaning)
        return values

    def _callees(self, path: str, callee: Expression) -> list[Value]:
        if isinstance(callee, Name | Member):
            return self._values(self.meanings(path, callee, "call"))
        return self.evaluate(path, callee)

    def _results(self, callee: Value) -> list[Value]:
        if isinstance(callee, Package):  # As `require` gives it.
            default = self.member(callee, "default", "call")
            exported = [meaning for item in default for meaning in self.follow(item, "call")]
            return [value for value in self._values(exported) if isinstance(value, Body)] or [Opaque.UNKNOWN]
        if not isinstance(callee, Body):
            return [Opaque.UNKNOWN]
        scope = self.scope(callee)
        if scope.kind != "function":
            signatures = self._values(list(declarations(self.member(callee, _CALL_SIGNATURE, "call"))))
            return [result for signature in signatures for result in self._results(signature)] or [callee]
        results = [value for result in scope.returns for value in self.evaluate(callee.path, result)]
        return results or [Opaque.UNKNOWN]

    def _enclosing_type(self, path: str, innermost: int) -> list[Value]:
        """The type around a scope. An object without a name counts only for its own methods."""
        scopes = self._sources.facts(path).scopes
        in_method = False
        for number in self._sources.facts(path).outwards(innermost):
            scope = scopes[number]
            if scope.kind in TYPE_SCOPES and (scope.name or in_method):
                body = Body(path, number)
                extended = [value for value in self.extended(body) if isinstance(value, Body)]
                return [value for value in extended if self.scope(value).name == scope.name] or [body]
            in_method = scope.kind == "function" and bool(scope.name)
        return [Opaque.UNKNOWN]

    def _parents(self, body: Value) -> list[Value]:
        if not isinstance(body, Body):
            return [Opaque.UNKNOWN]
        bases = [value for base in self.scope(body).bases for value in self.evaluate(body.path, base)]
        return bases or [Opaque.EXTERNAL]

    def scope(self, body: Body) -> Scope:
        return self._sources.facts(body.path).scopes[body.scope]

"""What the resolver returns: the declarations that a name refers to, and the values of expressions."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from indexer.graph.facts import FILE_SCOPE, Binding, UseKind
from indexer.graph.languages import ModuleSystem
from indexer.storage.records import Definition


class Unresolved(Enum):
    """A value whose members cannot be looked up."""

    UNKNOWN = auto()  # It could be anything in the repository.
    EXTERNAL = auto()  # A module, a type or a function from outside the repository.
    EXTERNAL_OBJECT = auto()  # An instance of an external type, which may hold the repository's objects.


class ScopeRef(NamedTuple):
    """The scope of a function, module or type. A type also represents its instances."""

    path: str
    scope: int = FILE_SCOPE


class ModuleRef(NamedTuple):
    """The module or package that an import names. The form of `name` depends on the module system."""

    system: ModuleSystem
    name: str


class ContainerValue(NamedTuple):
    """A list, map or other container, with the possible values of its elements."""

    values: "tuple[Value, ...]"


class Declaration(NamedTuple):
    """A binding, with its name and file."""

    path: str
    name: str
    binding: Binding

    @property
    def owner(self) -> ScopeRef:
        return ScopeRef(self.path, self.binding.scope)

    @property
    def definition(self) -> Definition:
        """The definition of a symbol. A local variable or an import has none."""
        assert self.binding.definition
        return self.binding.definition

    @property
    def position(self) -> tuple[int, int]:
        """The line and column of the name."""
        return self.binding.line, self.binding.column

    @property
    def is_function(self) -> bool:
        return self.binding.definition is not None and self.binding.definition.kind == "function"

    @property
    def use_kind(self) -> UseKind:
        """The kind of use that finds it, where a field and a method can share a name."""
        return "call" if self.is_function else "use"

    @property
    def key(self) -> "SymbolKey":
        """The key that overloads share, as do a getter and its setter."""
        return self.owner, self.name, self.is_function

    def contains(self, path: str, line: int) -> bool:
        return path == self.path and self.definition.start <= line <= self.definition.end

    def text(self, lines: list[str]) -> str:
        """Cut a symbol's definition out of the lines of its file."""
        return "\n".join(lines[self.definition.start - 1 : self.definition.end])


Value: TypeAlias = ScopeRef | ModuleRef | ContainerValue | Unresolved
Referent: TypeAlias = Declaration | Value
SymbolKey: TypeAlias = tuple[ScopeRef, str, bool]


def only_declarations(referents: Iterable[Referent]) -> list[Declaration]:
    return [referent for referent in referents if isinstance(referent, Declaration)]


def only_symbols(referents: Iterable[Referent]) -> list[Declaration]:
    """Keep the declarations that are definitions."""
    return [declaration for declaration in only_declarations(referents) if declaration.binding.definition]


def symbol_keys(referents: Iterable[Referent]) -> set[SymbolKey]:
    return {declaration.key for declaration in only_declarations(referents)}

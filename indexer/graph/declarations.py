"""What a name can stand for, and what an expression can evaluate to."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from indexer.graph.facts import FILE_SCOPE, Binding
from indexer.graph.languages import ModuleSystem
from indexer.store.records import Definition


class Opaque(Enum):
    UNKNOWN = auto()  # It could be anything in the repository.
    EXTERNAL = auto()  # A module, a type or a function from outside the repository.
    EXTERNAL_OBJECT = auto()  # An instance of an external type, which may hold the repository's objects.


class Body(NamedTuple):
    """A function, a module or a type. A type stands for its instances too."""

    path: str
    scope: int = FILE_SCOPE


class Package(NamedTuple):
    """What an import names: one file, or several."""

    system: ModuleSystem
    name: str


class Items(NamedTuple):
    """A container."""

    values: "tuple[Value, ...]"


class Declaration(NamedTuple):
    """A name, at the place where it is bound."""

    path: str
    name: str
    binding: Binding

    @property
    def owner(self) -> Body:
        return Body(self.path, self.binding.scope)

    @property
    def definition(self) -> Definition:
        """Only for a binding that is a definition, as opposed to a local variable or an import."""
        assert self.binding.definition
        return self.binding.definition

    @property
    def is_function(self) -> bool:
        return self.binding.definition is not None and self.binding.definition.kind == "function"

    @property
    def identity(self) -> "Identity":
        """Overloads, and a getter with its setter, are one symbol."""
        return self.owner, self.name, self.is_function


Value: TypeAlias = Body | Package | Items | Opaque
Meaning: TypeAlias = Declaration | Value
Identity: TypeAlias = tuple[Body, str, bool]


def declarations(meanings: Iterable[Meaning]) -> list[Declaration]:
    return [meaning for meaning in meanings if isinstance(meaning, Declaration)]


def symbols(meanings: Iterable[Meaning]) -> list[Declaration]:
    """The declarations that are definitions."""
    return [declared for declared in declarations(meanings) if declared.binding.definition]


def identities(meanings: Iterable[Meaning]) -> set[Identity]:
    return {declared.identity for declared in declarations(meanings)}

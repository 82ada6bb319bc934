"""What one file says about names. Facts depend on that file's text alone, so they never go stale.

Scopes are numbered within their file, and scope 0 is the file itself. Lines count from 1.
"""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct, msgpack

from indexer.store.records import Definition

FILE_SCOPE = 0
TYPE_SCOPES = ("type", "extension")

ScopeKind = Literal["module", "type", "extension", "function", "block"]
BindingKind = Literal["definition", "variable", "alias", "type parameter"]
UseKind = Literal["call", "import", "inherit", "use"]


class _Expression(Struct, frozen=True, array_like=True, tag=True, gc=False):
    """Code, reduced to what it takes to tell its type."""


class Name(_Expression, frozen=True):
    text: str
    scope: int
    is_type: bool = False  # The syntax allows only a type here, so no variable can hide it.


class Member(_Expression, frozen=True):
    """`receiver.text`"""

    receiver: "Expression"
    text: str


class Call(_Expression, frozen=True):
    callee: "Expression"


class Instance(_Expression, frozen=True):
    """A value that was declared, constructed or cast as a type."""

    of: "Expression"


class Container(_Expression, frozen=True):
    """A list, a map or any other generic type that holds `item`."""

    item: "Expression"


class Element(_Expression, frozen=True):
    """What indexing a container, or looping over it, gives."""

    container: "Expression"


class Either(_Expression, frozen=True):
    options: tuple["Expression", ...]


class Block(_Expression, frozen=True):
    """A function, a type or an object that is written out in place."""

    scope: int


class Self(_Expression, frozen=True):
    scope: int


class Super(_Expression, frozen=True):
    scope: int


class Import(_Expression, frozen=True):
    path: str  # As the code spells it.
    nested: bool = False  # In a module that is written inside the file.


class Builtin(_Expression, frozen=True):
    """A value of the language's own, such as a string."""


class Unknown(_Expression, frozen=True):
    pass


Expression: TypeAlias = (
    Name
    | Member
    | Call
    | Instance
    | Container
    | Element
    | Either
    | Block
    | Self
    | Super
    | Import
    | Builtin
    | Unknown
)


class Scope(Struct, array_like=True, gc=False):
    kind: ScopeKind
    parent: int | None
    name: str = ""
    extends: Expression | None = None  # The type that an extension adds to.
    bases: tuple[Expression, ...] = ()  # A type's parents, or what a wildcard import brings in.
    returns: tuple[Expression, ...] = ()


class Binding(Struct, frozen=True, array_like=True, gc=False):
    """A name gets its meaning. An alias, such as an import, is another name for the same thing."""

    kind: BindingKind
    scope: int
    value: Expression
    line: int
    column: int
    definition: Definition | None = None


class Use(Struct, array_like=True, gc=False):
    expression: Name | Member
    kind: UseKind
    line: int
    column: int  # In bytes, from 1.


class Facts(Struct, array_like=True):
    package: str  # As the file declares it, with dots.
    scopes: list[Scope]
    bindings: dict[str, list[Binding]]  # By name.
    uses: dict[str, list[Use]]  # By name.
    renames: dict[str, list[str]]  # The other names that aliases give to each name.
    # Where methods are overloaded: the number of parameters or arguments, by the line and column of the name.
    arities: dict[tuple[int, int], int]

    def outwards(self, scope: int | None) -> Iterator[int]:
        """A scope, then each one around it."""
        while scope is not None:
            yield scope
            scope = self.scopes[scope].parent


_DECODER = msgpack.Decoder(Facts)


def decode_facts(encoded: bytes) -> Facts:
    """Nothing is stored of a file that ends the parser."""
    return _DECODER.decode(encoded) if encoded else Facts("", [Scope("module", parent=None)], {}, {}, {}, {})

"""The scopes, bindings and uses of one file. Edits to other files do not affect them.

Scopes are numbered within their file, and scope 0 is the file itself. Lines count from 1.
"""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct, msgpack

from indexer.storage.records import Definition

FILE_SCOPE = 0
TYPE_SCOPES = ("type", "extension")
INSTANCE = "this"  # The member of a Vue component's options that holds its methods, data and properties.

ScopeKind = Literal["module", "type", "extension", "function", "block"]
BindingKind = Literal["definition", "variable", "alias", "type parameter"]
UseKind = Literal["call", "import", "inherit", "use"]


class _Expression(Struct, frozen=True, array_like=True, tag=True, gc=False):
    """An expression, reduced to what is needed to infer its type."""


class Name(_Expression, frozen=True):
    text: str
    scope: int
    is_type: bool = False  # The syntax allows only a type here, so no variable can shadow it.


class Member(_Expression, frozen=True):
    """`receiver.text`"""

    receiver: "Expression"
    text: str
    is_keyword: bool = False  # It is written as `receiver(text=...)`.


class Call(_Expression, frozen=True):
    callee: "Expression"


class Instance(_Expression, frozen=True):
    """A value that was declared, constructed or cast as a type."""

    of: "Expression"


class Container(_Expression, frozen=True):
    """A list, a map or any other generic type that holds `item`."""

    item: "Expression"


class Element(_Expression, frozen=True):
    """The result of indexing a container or iterating over it."""

    container: "Expression"


class Either(_Expression, frozen=True):
    """A union. With no options, it is null."""

    options: tuple["Expression", ...]


class Block(_Expression, frozen=True):
    """A function, class or object literal."""

    scope: int


class SelfRef(_Expression, frozen=True):
    scope: int


class Super(_Expression, frozen=True):
    scope: int


class Import(_Expression, frozen=True):
    path: str  # As written in the source.
    nested: bool = False  # Inside an inline module.


class Builtin(_Expression, frozen=True):
    """A value of a built-in type, such as a string."""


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
    | SelfRef
    | Super
    | Import
    | Builtin
    | Unknown
)


class LexicalScope(Struct, array_like=True, gc=False):
    kind: ScopeKind
    parent: int | None
    name: str = ""
    extends: Expression | None = None  # The type that an extension adds to.
    bases: tuple[Expression, ...] = ()  # A type's bases, or the targets of wildcard imports.
    returns: tuple[Expression, ...] = ()


class Binding(Struct, frozen=True, array_like=True, gc=False):
    """The place where a name is bound. An alias, such as an import, names something that is bound elsewhere."""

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


class FileFacts(Struct, array_like=True):
    package: str  # As the file declares it, with dots.
    scopes: list[LexicalScope]
    bindings: dict[str, list[Binding]]  # By name.
    uses: dict[str, list[Use]]  # By name.
    aliases: dict[str, list[str]]  # The aliases of each name, as in `import a as b`.
    # In languages with overloads: the number of parameters or arguments, by the name's line and column.
    arities: dict[tuple[int, int], int]
    line_count: int = 0
    # The long form of each shorthand such as `{ total }`, if it has one, by the line and column after it.
    shorthands: dict[tuple[int, int], str] = {}

    def enclosing_scopes(self, scope: int | None) -> Iterator[int]:
        """Yield a scope, then each scope around it."""
        while scope is not None:
            yield scope
            scope = self.scopes[scope].parent


_DECODER = msgpack.Decoder(FileFacts)


def decode_facts(encoded: bytes) -> FileFacts:
    """Decode stored facts. A file that crashed the parser is stored as empty bytes, and has none."""
    if not encoded:
        return FileFacts("", [LexicalScope("module", parent=None)], {}, {}, {}, {})
    return _DECODER.decode(encoded)

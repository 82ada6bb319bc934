"""From a syntax node to an expression, by what the reference query captured."""

from tree_sitter import Node

from indexer.chunking.references.captures import Captures, Match, text_of
from indexer.chunking.references.scopes import ScopeTree
from indexer.store.facts import (
    FILE_SCOPE,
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
    Self,
    Super,
    Unknown,
)

_MOST_STEPS = 24  # The start of a longer chain is unknown.


class ExpressionReader:
    def __init__(self, captures: Captures, tree: ScopeTree) -> None:
        self._forms = captures.forms
        self._names = captures.ids("name")
        self._type_names = captures.ids("type_name")
        self._blocks = captures.ids("function", "object")
        self._tree = tree

    def read(self, node: Node, steps: int = 0) -> Expression:
        if steps > _MOST_STEPS:
            return Unknown()
        if node.id in self._forms:
            return self._read_form(self._forms[node.id], steps + 1)
        if node.id in self._type_names or node.id in self._names:
            return Name(text_of(node), self._tree.at(node.start_byte), is_type=node.id in self._type_names)
        if node.id in self._blocks:
            return Block(self._tree.by_key[node.id])
        return Unknown()

    def core(self, node: Node) -> Node:
        """The name in something like `(await Cart<T>)`."""
        form = self._forms.get(node.id)
        while form and form.role in ("same", "container") and "of" in form.nodes:
            node = form.nodes["of"][0]
            form = self._forms.get(node.id)
        return node

    def _read_form(self, form: Match, steps: int) -> Expression:
        operands = [self.read(node, steps) for node in form.nodes.get("of", [])]
        scope = self._tree.at(form.node.start_byte)
        match form.role:
            case "member":
                receiver = operands[0] if operands else Unknown()
                return Member(receiver, form.name_of(form.first("key") or form.node))
            case "call":
                return Call(operands[0])
            case "new" | "instance":
                return Instance(operands[0])
            case "same":
                return operands[0] if len(operands) == 1 else Either(tuple(operands))
            case "container":
                container = Container(self.read(form.nodes["item"][0], steps))
                return Either((operands[0], container)) if operands else container
            case "element":
                return Element(operands[0])
            case "self":
                return Self(scope)
            case "super":
                return Super(scope)
            case "module":
                nested = self._tree.around(scope, ["module"]) != FILE_SCOPE
                return Import(form.name_of(form.node), nested)
            case "builtin":
                return Builtin()
            case "nothing":
                return Either(())
        return Unknown()

"""From a file's text to its facts. This runs in worker processes."""

import re
from collections import defaultdict
from collections.abc import Iterator

import msgspec
from tree_sitter import Node

from indexer.common.worker import cpu_limit
from indexer.graph.captures import Captures, ExpressionReader, Match, Range, ScopeTree, text_of
from indexer.graph.facts import (
    FILE_SCOPE,
    Binding,
    BindingKind,
    Block,
    Call,
    Element,
    Expression,
    Facts,
    Instance,
    Member,
    Name,
    Scope,
    ScopeKind,
    Unknown,
    Use,
    UseKind,
)
from indexer.parsing import definitions
from indexer.parsing.embedded import Embedded, find_embedded
from indexer.parsing.macros import without_annotations
from indexer.store.records import Definition

# The processor time that one file may take.
_SECONDS = 5
_SECONDS_PER_MEGABYTE = 20

_DEFINITION_SCOPES: dict[str, ScopeKind] = {
    "function": "function",
    "type": "type",
    "extension": "extension",
    "module": "module",
}
_CAPTURED_SCOPES: dict[str, ScopeKind] = {"function": "function", "object": "type", "scope": "block"}
_DOTTED_NAME = re.compile(rb"\w+(\.\w+){0,9}")
_BINDING_KINDS: dict[str, BindingKind] = {"alias": "alias", "type_parameter": "type parameter"}


def encoded_facts(language: str, text: str) -> bytes:
    with cpu_limit(_SECONDS + _SECONDS_PER_MEGABYTE * len(text) / 1e6):
        return msgspec.msgpack.encode(extract_facts(language, text))


def extract_facts(language: str, text: str) -> Facts:
    source = without_annotations(language, text + "\n")
    root = definitions.parse(language, source)
    assert root is not None
    return _Extractor(language, root, find_embedded(language, root, source.encode())).facts()


class _Extractor:
    def __init__(self, language: str, root: Node, embedded: list[Embedded]) -> None:
        self._captures = Captures()
        self._captures.add(language, root)
        for tree in embedded:
            self._captures.add(tree.language, tree.root)
        self._definitions = definitions.match_definitions(language, root, embedded)
        self._declared = {match.node.id for match in self._captures.declarations.values()}
        self._tree = ScopeTree(list(self._ranges()), root.end_byte)
        self._reader = ExpressionReader(self._captures, self._tree)
        self._bindings: dict[str, list[Binding]] = defaultdict(list)
        self._getters = self._captures.ids("getter")
        self._hoisted = self._captures.ids("hoisted")
        self._owners = {
            match.node.id: match.nodes["owner"][0] for match in self._captures.relations["attached"]
        }
        self._not_uses = {node.start_byte for node in self._captures.marked["ignore"]}

    def facts(self) -> Facts:
        self._bind_names()
        self._bind_assignments()
        self._describe_scopes()
        package = ".".join(re.findall(r"\w+", " ".join(map(text_of, self._captures.marked["package"][:1]))))
        return Facts(
            package, self._tree.scopes, self._bindings, self._uses(), self._renames(), self._arities()
        )

    def _ranges(self) -> Iterator[Range]:
        marked = self._captures.marked
        for _, (node, kind, name, _) in self._definitions:
            if kind in _DEFINITION_SCOPES and name.id not in self._declared:
                yield Range(node.id, node.start_byte, node.end_byte, _DEFINITION_SCOPES[kind])
        opened = self._captures.ids("open")
        for capture, scope_kind in _CAPTURED_SCOPES.items():
            for node in marked[capture]:
                if node.id not in opened:
                    yield Range(node.id, node.start_byte, node.end_byte, scope_kind)
        for node in marked["outside"] + marked["base"] + marked["extends"]:
            yield Range(("outside", node.id), node.start_byte, node.end_byte, "block", looks_outside=True)
        for node in marked["statement"]:
            yield Range(("after", node.id), node.end_byte, None, "block")

    def _bind_names(self) -> None:
        defined = {match.name.id: definition for definition, match in self._definitions}
        for (node_id, name), declaration in self._captures.declarations.items():
            definition = defined.get(node_id)
            self._bind(name, declaration, definition if definition and definition.name == name else None)
        for definition, match in self._definitions:
            if not any(
                binding.definition is definition for binding in self._bindings.get(definition.name, [])
            ):
                self._define(definition, match)

    def _bind_assignments(self) -> None:
        """A variable that is declared with no type and no value holds what is later assigned to it."""
        for match in self._captures.relations["assigned"]:
            bindings = self._bindings.get(text_of(match.node), [])
            declared = {binding.scope: binding for binding in reversed(bindings)}
            scope: int | None = self._tree.at(match.node.start_byte)
            while scope is not None and scope not in declared:
                scope = self._tree.scopes[scope].parent
            if scope is not None and declared[scope].value == Unknown():
                bindings.append(Binding("variable", scope, self._value(match), *_place(match.node)))

    def _bind(self, name: str, match: Match, definition: Definition | None) -> None:
        """Bind a name that the reference query declares."""
        scope = self._tree.declaring(match.node.start_byte)
        if match.role == "local":
            scope = self._tree.by_key["after", match.nodes["statement"][0].id]
        elif match.role == "field":
            scope = self._tree.around(scope, ["type"]) or scope
        elif match.node.id in self._hoisted:
            scope = self._tree.around(scope, ["function", "module"]) or FILE_SCOPE
        if not _is_also_a_use(match):
            self._not_uses.add(match.node.start_byte)
        kind = _BINDING_KINDS.get(match.role, "variable")
        if definition and kind == "variable":
            kind = "definition"
        self._bindings[name].append(Binding(kind, scope, self._value(match), *_place(match.node), definition))

    def _value(self, match: Match) -> Expression:
        if declared := match.first("type"):
            return Instance(self._reader.read(declared))
        if assigned := match.first("value"):
            return self._reader.read(assigned)
        if iterated := match.first("items"):
            return Element(self._reader.read(iterated))
        return Unknown()

    def _define(self, definition: Definition, match: definitions.Match) -> None:
        """Bind the name of a definition that the reference query says nothing of."""
        name = _name_leaf(match.name, definition.name)
        body = self._tree.by_key.get(match.node.id)
        if body is None:
            scope = self._tree.declaring(match.node.start_byte)
            value: Expression = Unknown()
        else:
            self._tree.scopes[body].name = definition.name
            scope = self._tree.scopes[body].parent or FILE_SCOPE
            value = Call(Block(body)) if name.id in self._getters else Block(body)
            if definition.kind == "extension":
                self._tree.scopes[body].extends = Name(definition.name, scope, is_type=True)
                return
            if definition.kind == "function" and len(match.name_parts) > 1:  # A method outside its type.
                owner = Name(match.name_parts[-2], scope)
                scope = self._tree.insert_above(body, Scope("extension", scope, owner.text, extends=owner))
            elif name.id in self._owners:
                receiver = self._reader.read(self._owners[name.id])
                scope = self._tree.insert_above(body, Scope("extension", scope, extends=receiver))
        self._not_uses.add(name.start_byte)
        self._bindings[definition.name].append(Binding("definition", scope, value, *_place(name), definition))

    def _describe_scopes(self) -> None:
        marked = self._captures.marked
        read = self._reader.read
        for node in marked["base"] + marked["wildcard"]:
            self._scope_of(node).bases += (read(node),)
        for node in marked["extends"]:
            self._scope_of(node).extends = read(node)
        for node in marked["returns"]:
            self._function_of(node).returns += (Instance(read(node)),)
        declared = {id(self._function_of(node)) for node in marked["returns"]}
        for node in marked["returned"]:
            function = self._function_of(node)
            returned = read(node)
            if id(function) not in declared:
                function.returns += (returned,)
            elif isinstance(returned, Block):
                self._tree.scopes[returned.scope].bases += function.returns
        for match in self._captures.relations["implements"]:
            written = read(match.node)
            if isinstance(written, Block):
                self._tree.scopes[written.scope].bases += (read(match.nodes["type"][0]),)

    def _scope_of(self, node: Node) -> Scope:
        return self._tree.scopes[self._scope_around(node)]

    def _function_of(self, node: Node) -> Scope:
        return self._tree.scopes[self._tree.around(self._scope_around(node), ["function"]) or FILE_SCOPE]

    def _scope_around(self, node: Node) -> int:
        """The scope that holds a node, which may be a scope itself."""
        scope = self._tree.declaring(node.start_byte)
        if self._tree.by_key.get(node.id) == scope:
            return self._tree.scopes[scope].parent or FILE_SCOPE
        return scope

    def _uses(self) -> dict[str, list[Use]]:
        marked = self._captures.marked
        # By position: code that is embedded in a macro is captured twice, and the second time says more.
        named = {node.start_byte: (node, node) for node in marked["name"] + marked["type_name"]}
        for form in self._captures.forms.values():
            if form.role == "member":
                key = form.first("key") or form.node
                named[key.start_byte] = (key, form.node)
        kinds = self._use_kinds()
        uses = defaultdict(list)
        for position in sorted(named.keys() - self._not_uses):
            key, node = named[position]
            expression = self._reader.read(node)
            if isinstance(expression, Name | Member):
                uses[expression.text].append(Use(expression, kinds.get(node.id, "use"), *_place(key)))
        for node in marked["quoted"]:
            if node.start_byte not in self._not_uses:
                for use in self._uses_in_string(node):
                    uses[use.expression.text].append(use)
        return uses

    def _uses_in_string(self, node: Node) -> Iterator[Use]:
        """The names in a type that is written as a string, such as "list[Cart]"."""
        line, column = _place(node)
        scope = self._tree.at(node.start_byte)
        for path in _DOTTED_NAME.finditer((node.text or b"").partition(b"\n")[0]):
            expression: Name | Member | None = None
            start = column + path.start()
            for part in path[0].decode().split("."):
                expression = Member(expression, part) if expression else Name(part, scope)
                yield Use(expression, "use", line, start)
                start += len(part) + 1

    def _arities(self) -> dict[tuple[int, int], int]:
        return {
            _place(match.node): len(
                [item for item in match.nodes["list"][0].named_children if not item.is_extra]
            )
            for match in self._captures.relations["counted"]
        }

    def _use_kinds(self) -> dict[int, UseKind]:
        """The nodes that are called, inherited from or imported, by id."""
        kinds: dict[int, UseKind] = {}
        called = [
            form.nodes["of"][0] for form in self._captures.forms.values() if form.role in ("call", "new")
        ]
        for node in called + self._captures.marked["callee"]:
            kinds[self._reader.core(node).id] = "call"
        for node in self._captures.marked["base"]:
            kinds[self._reader.core(node).id] = "inherit"
        imports = list(self._captures.marked["import"])
        while imports:
            node = imports.pop()
            kinds[node.id] = "import"
            imports += node.children
        return kinds

    def _renames(self) -> dict[str, list[str]]:
        renames = defaultdict(list)
        for name, bindings in self._bindings.items():
            for binding in bindings:
                value = binding.value
                if binding.kind == "alias" and isinstance(value, Name | Member) and value.text != name:
                    renames[value.text].append(name)
        return renames


def _is_also_a_use(declaration: Match) -> bool:
    """Whether a declared name also stands for something, as in `import a.B` or `self.b = 1`."""
    value = declaration.first("value")
    if value is None:
        return False
    is_in_value = value.start_byte <= declaration.node.start_byte < value.end_byte
    return is_in_value or declaration.role == "field" or "name" in declaration.settings


def _name_leaf(node: Node, name: str) -> Node:
    """The node of the name itself, within something like `*Cart::total(int tax)`."""
    for child in node.named_children:
        leaf = _name_leaf(child, name)
        if text_of(leaf) == name:
            return leaf
    return node


def _place(node: Node) -> tuple[int, int]:
    row, column = node.start_point
    return row + 1, column + 1

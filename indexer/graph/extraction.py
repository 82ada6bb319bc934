"""The worker that extracts a file's facts. queries/README.md describes the captures that it reads."""

import re
from collections import defaultdict
from collections.abc import Iterator

import msgspec
from tree_sitter import Node

from indexer.common.text import split_lines
from indexer.common.workers import cpu_limit
from indexer.graph import templates
from indexer.graph.captures import CaptureMatch, Captures, ExpressionBuilder, ScopeRange, ScopeTree
from indexer.graph.facts import (
    FILE_SCOPE,
    INSTANCE,
    Binding,
    BindingKind,
    Block,
    Call,
    Element,
    Expression,
    FileFacts,
    Instance,
    LexicalScope,
    Member,
    Name,
    ScopeKind,
    Unknown,
    Use,
    UseKind,
)
from indexer.graph.languages import COMPONENT_LANGUAGES
from indexer.parsing.definitions import DefinitionNode, find_definitions
from indexer.parsing.grammars import SyntaxTree, node_text, parse_with_injections
from indexer.storage.records import Definition

_CPU_SECONDS_PER_FILE = 5
_CPU_SECONDS_PER_MEGABYTE = 20

_DEFINITION_SCOPES: dict[str, ScopeKind] = {
    "function": "function",
    "type": "type",
    "extension": "extension",
    "module": "module",
}
_CAPTURED_SCOPES: dict[str, ScopeKind] = {"function": "function", "object": "type", "scope": "block"}
_WORD = re.compile(rb"[\w\x80-\xff]+")
_DOTTED_NAME = re.compile(rb"\w+(\.\w+){0,9}")
_BINDING_KINDS: dict[str, BindingKind] = {"alias": "alias", "type_parameter": "type parameter"}


def extract_facts(language: str, text: str) -> bytes:
    """Return the encoded `FileFacts` of a text."""
    with cpu_limit(_CPU_SECONDS_PER_FILE + _CPU_SECONDS_PER_MEGABYTE * len(text) / 1e6):
        tree = parse_with_injections(language, text)
        assert tree is not None
        return msgspec.msgpack.encode(_FactExtractor(tree, text).extract())


class _FactExtractor:
    def __init__(self, tree: SyntaxTree, text: str) -> None:
        is_component = tree.language in COMPONENT_LANGUAGES
        roots, self._unparsed = templates.parse_template_code(tree, text) if is_component else ([], [])
        self._captures = Captures(tree.roots() + [(templates.LANGUAGE, root) for root in roots])
        self._language = tree.language
        self._line_count = len(split_lines(text))
        self._definitions = find_definitions(tree)
        self._declared = {match.node.id for match in self._captures.declarations.values()}
        self._scope_tree = ScopeTree(list(self._scope_ranges()), tree.root.end_byte)
        self._scopes = self._scope_tree.scopes
        self._expressions = ExpressionBuilder(self._captures, self._scope_tree)
        self._bindings: dict[str, list[Binding]] = defaultdict(list)
        self._getters = self._captures.ids("getter")
        self._hoisted = self._captures.ids("hoisted")
        attached = self._captures.relations["attached_method"]
        self._owners = {match.node.id: match.nodes["owner"][0] for match in attached}
        self._non_use_offsets = {node.start_byte for node in self._captures.nodes["ignore"]}

    def extract(self) -> FileFacts:
        self._bind_names()
        self._bind_assignments()
        self._add_bases_and_returns()
        self._add_instances()
        package = ".".join(re.findall(r"\w+", " ".join(map(node_text, self._captures.nodes["package"][:1]))))
        uses = self._uses()
        if self._language == "svelte":
            self._bind_stores(uses)
        shorthands = {
            (match.node.end_point.row + 1, match.node.end_point.column + 1): match.settings.get("expand")
            or ""
            for match in self._captures.relations["shorthand"]
        }
        names = (self._bindings, uses, self._aliases())
        return FileFacts(package, self._scopes, *names, self._arities(), self._line_count, shorthands)

    def _scope_ranges(self) -> Iterator[ScopeRange]:
        nodes = self._captures.nodes
        for _, (node, kind, name, _, end) in self._definitions:
            if kind in _DEFINITION_SCOPES and name.id not in self._declared:
                yield ScopeRange(node.id, node.start_byte, end.end_byte, _DEFINITION_SCOPES[kind])
        opened = self._captures.ids("no_scope")
        for capture, scope_kind in _CAPTURED_SCOPES.items():
            for node in nodes[capture]:
                if node.id not in opened:
                    yield ScopeRange(node.id, node.start_byte, node.end_byte, scope_kind)
        for node in nodes["outer_scope"] + nodes["base"] + nodes["extends"]:
            yield ScopeRange(("outer", node.id), node.start_byte, node.end_byte, "block", skips_parent=True)
        for node in nodes["statement"]:
            yield ScopeRange(("after", node.id), node.end_byte, None, "block")

    def _bind_names(self) -> None:
        defined = {(match.name.id, definition.name): definition for definition, match in self._definitions}
        for (node_id, name), declaration in self._captures.declarations.items():
            self._bind_declaration(name, declaration, defined.get((node_id, name)))
        for definition, match in self._definitions:
            bindings = self._bindings.get(definition.name, [])
            if not any(binding.definition is definition for binding in bindings):
                self._bind_definition(definition, match)

    def _bind_assignments(self) -> None:
        """Give a variable that is declared without a type or value whatever is later assigned to it."""
        for match in self._captures.relations["assigned"]:
            bindings = self._bindings.get(node_text(match.node), [])
            declared = {binding.scope: binding for binding in reversed(bindings)}
            scope: int | None = self._scope_tree.scope_at(match.node.start_byte)
            while scope is not None and scope not in declared:
                scope = self._scopes[scope].parent
            if scope is not None and declared[scope].value == Unknown():
                value = self._declared_value(match)
                bindings.append(Binding("variable", scope, value, *_position(match.node)))

    def _bind_declaration(self, name: str, match: CaptureMatch, definition: Definition | None) -> None:
        """Bind a name that the reference query declares."""
        scope = self._scope_tree.declaration_scope_at(match.node.start_byte)
        if match.capture == "local":
            scope = self._scope_tree.by_key["after", match.nodes["statement"][0].id]
        elif match.capture == "field":
            scope = self._scope_tree.nearest(scope, ["type"]) or scope
        elif match.node.id in self._hoisted:
            scope = self._scope_tree.nearest(scope, ["function", "module"]) or FILE_SCOPE
        if not _is_also_a_use(match):
            self._non_use_offsets.add(match.node.start_byte)
        kind = _BINDING_KINDS.get(match.capture, "variable")
        if definition and kind == "variable":
            kind = "definition"
        value = self._declared_value(match)
        if definition and definition.kind == "type" and isinstance(value, Block):  # `type Cart = { ... }`
            self._scopes[value.scope].name = name
        self._bindings[name].append(Binding(kind, scope, value, *_position(match.node), definition))

    def _declared_value(self, match: CaptureMatch) -> Expression:
        if declared := match.first("type"):
            return Instance(self._expressions.build(declared))
        if assigned := match.first("value"):
            return self._expressions.build(assigned)
        if iterated := match.first("items"):
            return Element(self._expressions.build(iterated))
        return Unknown()

    def _bind_definition(self, definition: Definition, match: DefinitionNode) -> None:
        """Bind the name of a definition that the reference query does not declare."""
        name = _find_name_node(match.name, definition.name)
        body = self._scope_tree.by_key.get(match.node.id)
        if body is None:
            scope = self._scope_tree.declaration_scope_at(match.node.start_byte)
            value: Expression = Unknown()
        else:
            self._scopes[body].name = definition.name
            scope = self._scopes[body].parent or FILE_SCOPE
            value = Call(Block(body)) if name.id in self._getters else Block(body)
            if definition.kind == "extension":
                self._scopes[body].extends = Name(definition.name, scope, is_type=True)
                return
            if definition.kind == "function" and len(match.name_parts) > 1:  # A method outside its type.
                owner = Name(match.name_parts[-2], scope)
                extension = LexicalScope("extension", scope, owner.text, extends=owner)
                scope = self._scope_tree.insert_parent(body, extension)
            elif name.id in self._owners:
                receiver = self._expressions.build(self._owners[name.id])
                extension = LexicalScope("extension", scope, extends=receiver)
                scope = self._scope_tree.insert_parent(body, extension)
        self._non_use_offsets.add(name.start_byte)
        binding = Binding("definition", scope, value, *_position(name), definition)
        self._bindings[definition.name].append(binding)

    def _add_bases_and_returns(self) -> None:
        nodes = self._captures.nodes
        build = self._expressions.build
        for node in nodes["base"] + nodes["wildcard"]:
            self._enclosing_scope(node).bases += (build(node),)
        for node in nodes["extends"]:
            self._enclosing_scope(node).extends = build(node)
        for node in nodes["return_type"]:
            self._enclosing_function(node).returns += (Instance(build(node)),)
        declared = {id(self._enclosing_function(node)) for node in nodes["return_type"]}
        for node in nodes["return_value"]:
            function = self._enclosing_function(node)
            returned = build(node)
            if id(function) not in declared:
                function.returns += (returned,)
            elif isinstance(returned, Block):
                self._scopes[returned.scope].bases += function.returns
        for match in self._captures.relations["implements"]:
            literal = build(match.node)
            if isinstance(literal, Block):
                self._scopes[literal.scope].bases += (build(match.nodes["type"][0]),)

    def _add_instances(self) -> None:
        """Join the parts of a Vue component's options into the instance that `this` and its template see."""
        instances: dict[int, int] = {}  # By the scope of the options.
        for match in self._captures.relations["part"]:
            options = self._scope_tree.by_key[match.nodes["options"][0].id]
            if options not in instances:
                instances[options] = len(self._scopes)
                self._scopes.append(LexicalScope("type", options, bases=(Unknown(),)))
                self._bindings[INSTANCE].append(Binding("variable", options, Block(instances[options]), 0, 0))
            part = self._expressions.build(match.node)
            if "watchers" in match.nodes:  # Each is named after what it watches, as an override is.
                self._scopes[self._scope_tree.by_key[match.node.id]].bases += (Block(instances[options]),)
            else:
                self._scopes[instances[options]].bases += (
                    Member(part, INSTANCE) if "mixin" in match.nodes else part,
                )
        for node in self._captures.nodes["template"]:
            exported = Member(Name("default", FILE_SCOPE), INSTANCE)
            self._scopes[self._scope_tree.by_key[node.id]].bases = (exported, Unknown())

    def _bind_stores(self, uses: dict[str, list[Use]]) -> None:
        """Make Svelte's `$cart` an alias of the store `cart`."""
        for name in uses.keys() - self._bindings.keys():
            if name.startswith("$") and name[1:] in self._bindings:
                self._bindings[name].append(Binding("alias", FILE_SCOPE, Name(name[1:], FILE_SCOPE), 0, 0))

    def _enclosing_scope(self, node: Node) -> LexicalScope:
        return self._scopes[self._enclosing_scope_id(node)]

    def _enclosing_function(self, node: Node) -> LexicalScope:
        function = self._scope_tree.nearest(self._enclosing_scope_id(node), ["function"])
        return self._scopes[function or FILE_SCOPE]

    def _enclosing_scope_id(self, node: Node) -> int:
        """Return the scope that contains a node. If the node is a scope, that is its parent."""
        scope = self._scope_tree.declaration_scope_at(node.start_byte)
        if self._scope_tree.by_key.get(node.id) == scope:
            return self._scopes[scope].parent or FILE_SCOPE
        return scope

    def _uses(self) -> dict[str, list[Use]]:
        nodes = self._captures.nodes
        # Keyed by offset, since code in a macro is captured twice. The later capture is more precise.
        named = {node.start_byte: (node, node) for node in nodes["name"] + nodes["type_name"]}
        for match in self._captures.expressions.values():
            if match.capture in ("member", "named"):
                key = match.first("key") or match.node
                named[key.start_byte] = (key, match.node)
        kinds = self._use_kinds()
        uses = defaultdict(list)
        for offset in sorted(named.keys() - self._non_use_offsets):
            key, node = named[offset]
            expression = self._expressions.build(node)
            if isinstance(expression, Name | Member):
                uses[expression.text].append(Use(expression, kinds.get(node.id, "use"), *_position(key)))
        for node in nodes["string_type"]:
            if node.start_byte not in self._non_use_offsets:
                for use in self._uses_in_string(node):
                    uses[use.expression.text].append(use)
        for span in [*self._unparsed, *map(templates.TextSpan.of, nodes["unparsed"])]:
            for word in _WORD.finditer(span.text):
                row, column = span.point_at(word.start())
                name = word[0].decode()
                uses[name].append(Use(Member(Unknown(), name), "use", row + 1, column + 1))
        return uses

    def _uses_in_string(self, node: Node) -> Iterator[Use]:
        """Yield the names in a type that is written as a string, such as "list[Cart]"."""
        line, column = _position(node)
        scope = self._scope_tree.scope_at(node.start_byte)
        for path in _DOTTED_NAME.finditer((node.text or b"").partition(b"\n")[0]):
            expression: Name | Member | None = None
            start = column + path.start()
            for part in path[0].decode().split("."):
                expression = Member(expression, part) if expression else Name(part, scope)
                yield Use(expression, "use", line, start)
                start += len(part) + 1

    def _arities(self) -> dict[tuple[int, int], int]:
        return {
            _position(match.node): sum(not item.is_extra for item in match.nodes["list"][0].named_children)
            for match in self._captures.relations["arity"]
        }

    def _use_kinds(self) -> dict[int, UseKind]:
        """Return the kind of each node that is called, inherited from or imported, by node id."""
        kinds: dict[int, UseKind] = {}
        expressions = self._captures.expressions.values()
        called = [match.nodes["of"][0] for match in expressions if match.capture in ("call", "new")]
        for node in called + self._captures.nodes["callee"]:
            kinds[self._expressions.unwrap(node).id] = "call"
        for node in self._captures.nodes["base"]:
            kinds[self._expressions.unwrap(node).id] = "inherit"
        imports = list(self._captures.nodes["import"])
        while imports:
            node = imports.pop()
            kinds[node.id] = "import"
            imports += node.children
        return kinds

    def _aliases(self) -> dict[str, list[str]]:
        aliases = defaultdict(list)
        for name, bindings in self._bindings.items():
            for binding in bindings:
                value = binding.value
                if binding.kind == "alias" and isinstance(value, Name | Member) and value.text != name:
                    aliases[value.text].append(name)
        return aliases


def _is_also_a_use(declaration: CaptureMatch) -> bool:
    """Return whether a declared name also refers to something, as in `import a.B` or `self.b = 1`."""
    value = declaration.first("value")
    if value is None:
        return False
    is_in_value = value.start_byte <= declaration.node.start_byte < value.end_byte
    return is_in_value or declaration.capture == "field" or "name" in declaration.settings


def _find_name_node(node: Node, name: str) -> Node:
    """Return the node of the bare name inside a declarator such as `*Cart::total(int tax)`."""
    for child in node.named_children:
        leaf = _find_name_node(child, name)
        if node_text(leaf) == name:
            return leaf
    return node


def _position(node: Node) -> tuple[int, int]:
    row, column = node.start_point
    return row + 1, column + 1

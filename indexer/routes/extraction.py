"""Extract a file's declarations with its language's query, in a worker. `queries/README.md` has the captures."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from posixpath import dirname, join, normpath
from typing import NamedTuple

from tree_sitter import Node, Query, QueryCursor

from indexer.common.workers import cpu_limit
from indexer.parsing.grammars import last_row, load_grammar, node_text, parse, read_query
from indexer.routes.declarations import Declaration, Reference, conventions, methods_in

_CPU_SECONDS = 5
_MAX_CONSTANT_DEPTH = 3
_KINDS = ("route", "group", "mount", "detail")
_CAPTURES_WITHOUT_TEXT = (*_KINDS, "body")
_CHAIN_NODE = re.compile(r"call|invocation|member_|selector|field_expression|attribute$")
_ANNOTATION_NODE = re.compile(r"decorator|attribute_item|comment")
_STRING_OR_NAME = re.compile(r"""([\w$@]*)(["'`])(.*?)\2|(?<![\w:]):(\w+)|([\w$]+(?:(?:\.|::)\w+)*)""", re.S)
_INTERPOLATION = r"[$#]\{([^{}]*)\}|\{?\$(\w+)\}?|%[sv]"
_INLINE_HANDLER = re.compile(r"=>|\b(func|function|lambda)\b|^(do\b|\{\s|(async |move )*\|)")
_IMPORT_CALL = re.compile(
    r"""\b(?:import|require)\(\s*["']([^"']+)["']\s*\)(?:.*\w\.(\w+)\)|\.(\w+))?""", re.S
)
_NOT_A_NAME = re.compile(r"(?s:\.(as_view|bind)\(.*)|\w+=\{[^{}<]*\}|</\w+>|\b(this|self)\.")
_QUALIFIED_NAME = re.compile(r"\w+(?:(?:[.#@/\\]|::|->)\w+)*")

Fields = defaultdict[str, list[str]]


class _Binding(NamedTuple):
    """A variable, function or class."""

    name: str
    value: Node
    start: int  # The value's offsets.
    end: int


class _Group(NamedTuple):
    declaration: Declaration
    start: int  # It prefixes what is declared between these offsets.
    end: int
    variable_end: int  # And what is declared on its variable, up to here.
    controller: str
    module: str


def extract_declarations(path: str, language: str, text: str) -> list[Declaration]:
    with cpu_limit(_CPU_SECONDS):
        root = parse(language, text + "\n")
        assert root is not None
        return list(_Extractor(path, _query(language), root).declarations())


@cache
def _query(language: str) -> Query:
    return Query(load_grammar(language), read_query(Path(__file__).with_name("queries"), language))


class _Extractor:
    def __init__(self, path: str, query: Query, root: Node) -> None:
        self._path = path
        self._imports: dict[str, Reference] = {}
        self._bindings: list[_Binding] = []
        self._groups: list[_Group] = []
        self._fields: dict[Node, Fields] = defaultdict(lambda: defaultdict(list))
        self._places: dict[Node, Node] = {}  # The capture that stands for a declaration's place.
        for pattern, captures in QueryCursor(query).matches(root):
            nodes = {name: captured[0] for name, captured in captures.items()}
            self._add_match(nodes, query.pattern_settings(pattern))
        self._bindings.sort(key=lambda binding: -binding.start)

    def _add_match(self, nodes: dict[str, Node], settings: dict[str, str | None]) -> None:
        texts = {name: node_text(node) for name, node in nodes.items() if name not in _CAPTURES_WITHOUT_TEXT}
        if "import" in nodes:
            name = texts["import"]
            self._imports[name] = _imported(self._path, texts.get("from", ""), texts.get("as", name))
        elif "variable" in nodes:
            self._bindings.append(
                _Binding(texts["variable"].lstrip("$"), nodes["body"], *nodes["body"].byte_range)
            )
        else:
            kinds = [name for name in _KINDS if name in nodes]
            kind = kinds[0]
            fields = self._fields[nodes[kind]]
            if option := conventions()["options"].get(texts.get("key", "").strip("\"':")):
                texts[f"option.{option}"] = texts["value"]
            for name, text in {**dict.fromkeys(kinds), **texts, **settings}.items():
                fields[name].append(text or "")
            if kind != "detail":
                place = next(
                    name for name in ("method", "path", "target", "controller", kind) if name in nodes
                )
                self._places.setdefault(nodes[kind], nodes[place])

    def declarations(self) -> Iterator[Declaration]:
        for node, place in sorted(self._places.items(), key=lambda item: item[1].start_byte):
            fields = self._fields[node]
            fields |= {name.removeprefix("option."): texts for name, texts in fields.items() if "." in name}
            yield from self._declare(node, place, fields)

    def _declare(self, node: Node, place: Node, fields: Fields) -> Iterator[Declaration]:
        offset = place.start_byte
        node = _annotated(node)
        enclosing = [item for item in self._bindings if item.start < node.end_byte <= item.end]
        names = [binding.name for binding in enclosing]
        router = next(iter(re.findall(r"\w+", _NOT_A_NAME.sub("", "".join(fields["router"][:1])))), "")
        group = self._group_at(offset, router)
        patterns = [_fill_in(value, names) for text in fields["path"] for value in self._values(text)]
        if "route" in fields and not patterns and (fields["path"] or not group):
            return
        methods = methods_in(" ".join([*fields["method"], *re.findall(r"^[A-Z]+ ", "".join(patterns))]))
        declaration = Declaration(
            self._path,
            [re.sub(r"^[A-Z]+ +|^~(?=/)", "", pattern) for pattern in dict.fromkeys(patterns)] or [""],
            is_route="route" in fields,
            methods=methods,
            line=place.start_point.row + 1,
            end=last_row(node) + 1,
            targets=[target for text in fields["target"] for target in self._references(text)],
            parent=group.declaration if group else None,
            owners=frozenset([router, *names]),
            router=self._imports.get(router),
        )
        module = "/".join(
            [group.module if group else "", *(text.strip("\"':") for text in fields["module"][:1])]
        )
        controller = next(iter(fields["controller"]), group.controller if group else "")
        if declaration.is_route:
            declaration.handlers = self._handlers(fields["handler"] or fields["action"], controller, module)
        if fields["resource"]:
            for action, route in _resource_routes(declaration, fields):
                yield replace(route, handlers=self._handlers([action], controller, module))
            declaration.patterns = [f"{pattern}/{{id?}}" for pattern in declaration.patterns]
        if "group" in fields or "mount" in fields:
            end = _chain_end(node) if "group" in fields else node.end_byte
            assigned = [item for item in self._bindings if item.end == end > offset >= item.start]
            declaration.variable = assigned[0].name if assigned else ""
            scope_end = next((item.end for item in enclosing if item not in assigned), 1 << 32)
            self._groups.append(_Group(declaration, offset, end, scope_end, controller, module))
        yield declaration

    def _group_at(self, offset: int, router: str) -> _Group | None:
        for group in reversed(self._groups):
            is_its_variable = router and router == group.declaration.variable
            if group.start < offset < (group.variable_end if is_its_variable else group.end):
                return group
        return None

    def _values(self, expression: str, depth: int = 0) -> list[str]:
        """Evaluate a string, a sum or a list of strings, with the file's constants. Return [] if all is unknown."""
        values: list[str] = []
        for prefix, quote, string, symbol, name in _STRING_OR_NAME.findall(expression):
            if name:
                values += self._constant(name, depth) or (["/{?}"] if values else [])
            elif quote and prefix != "r":
                holes = rf"{_INTERPOLATION}|\{{([^{{}}]*)\}}" if prefix in ("f", "$") else _INTERPOLATION
                values.append(re.sub(holes, lambda hole: self._interpolate(hole, depth), string))
            else:
                values.append(string or symbol)
        is_list = expression[:1] + expression[-1:] in ("[]", "{}")
        return values if is_list or not values else ["".join(values)]

    def _interpolate(self, hole: re.Match[str], depth: int) -> str:
        known = self._constant("".join(filter(None, hole.groups())), depth)
        return known[0] if known else "{?}" if hole.start() else ""

    def _constant(self, name: str, depth: int) -> list[str]:
        name = re.split(r"\W", name)[-1]
        values = (item.value for item in self._bindings if item.name == name and depth < _MAX_CONSTANT_DEPTH)
        value = next((value for value in values if re.search("string|binary", value.type)), None)
        return self._values(node_text(value), depth + 1)[:1] if value else []

    def _handlers(self, texts: list[str], controller: str, module: str) -> list[Reference]:
        text = " ".join(texts)
        if _INLINE_HANDLER.search(text) and not _IMPORT_CALL.search(text):
            return []
        if controller and (action := re.fullmatch(r"""["':/]*(\w+)["']?""", text)):
            text = controller.removesuffix("::class").strip("\"':") + f"#{action[1]}"
        # Rails writes `users#show` for `UsersController.show`.
        text = re.sub(
            r"(?<![\w/])((?:[a-z\d_]+/)*[a-z\d_]+)#", lambda name: f"{module}/{name[1]}_controller#", text
        )
        # A variable that holds a handler stands for the function that made it.
        values = (item.value for item in self._bindings if item.name == text and "call" in item.value.type)
        factories = [item for value in values for item in self._references(node_text(value))[:1]]
        return self._references(text)[::-1] + factories

    def _references(self, text: str) -> list[Reference]:
        if imported := _IMPORT_CALL.search(text):
            return [_imported(self._path, imported[1], imported[2] or imported[3] or "default")]
        references = []
        text = re.sub(r"""::class(?:\s*,\s*["'])?""", ".", _NOT_A_NAME.sub("", text))
        for name in _QUALIFIED_NAME.findall(text):
            first, *rest = re.findall(r"\w+", name)
            parts, module = self._imports.get(first, Reference((first,)))
            references.append(Reference((*parts, *rest), module))
        return references


def _imported(origin: str, module: str, name: str) -> Reference:
    """Name an import in the file `origin`. JavaScript's extensions may differ from those of the files."""
    if re.search("[/\"']", module):
        module = re.sub(r"\.[cm]?[jt]sx?$", "", module.strip("\"'"))
    else:  # Python's `..a.b` is `../a/b`.
        dots = len(module) - len(module.lstrip("."))
        module = "./" * (dots > 0) + "../" * (dots - 1) + module[dots:].replace(".", "/")
    if module.startswith("."):
        module = normpath(join(dirname(origin), module))
    return Reference(tuple(re.findall(r"\w+", name)) or (name,), module)


def _resource_routes(resource: Declaration, fields: Fields) -> Iterator[tuple[str, Declaration]]:
    """Yield each action that a resource implies, with its route."""
    resource.patterns = [pattern.replace(".", "/{id}/") for pattern in resource.patterns]
    for action, rule in conventions()["resources"][fields["resource"][0]].items():
        if action in "".join(fields["only"] or action) and action not in "".join(fields["except"]):
            methods, _, suffix = rule.partition("/")
            patterns = [f"{pattern}/{suffix}" for pattern in resource.patterns]
            route = replace(
                resource, patterns=patterns, is_route=True, methods=methods_in(methods), targets=()
            )
            yield action, route


def _fill_in(pattern: str, names: list[str]) -> str:
    """Replace `[action]` and `[controller]` with the enclosing names, which come innermost first."""
    controller = next((name for name in names if name.endswith("Controller")), "").removesuffix("Controller")
    action = "".join(names[:1]).removesuffix("Async")
    return pattern.replace("[action]", action).replace("[controller]", controller)


def _annotated(node: Node) -> Node:
    """Return the definition that a decorator precedes. Any other node is returned as it is."""
    while _ANNOTATION_NODE.search(node.type) and node.next_named_sibling:
        node = node.next_named_sibling
    return node


def _chain_end(node: Node) -> int:
    """Return the end of the chain of calls that starts with a node, as `group("/a").get("/b")` does."""
    while node.parent and node.parent.start_byte == node.start_byte and _CHAIN_NODE.search(node.parent.type):
        node = node.parent
    return node.end_byte

"""The worker that parses parameter and argument lists, using the node types that grammars have in common."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import TypeVar

from tree_sitter import Node

from indexer.common.workers import cpu_limit
from indexer.graph.signatures import CallArguments, Parameter, Position, Signature
from indexer.parsing.grammars import node_text, parse_with_injections
from indexer.parsing.syntax_errors import new_errors

Parsed = TypeVar("Parsed")
ListItem = list[Node]  # The nodes between two commas.

_CPU_SECONDS = 5
_MAX_ANCESTORS = 4  # How far above a name its list is looked for.
_PARAMETER_LIST = re.compile(r"(formal_|method_|function_value_)?parameters|parameter_list")
_ARGUMENT_LIST = re.compile(r"(value_)?arguments|argument_list")
_WRAPPERS = ("call_suffix", "arrow_function", "function_expression")
# What may come between a name and its list: type parameters, or the start of a function expression.
_BEFORE_PARAMETERS = re.compile(
    r"\s*(\??|(:[^=]*)?=\s*(async\s*)?(function\s*\w*\s*)?)(<.*>|\[.*\])?\s*", re.S
)
_BEFORE_ARGUMENTS = re.compile(r"\s*((::)?<.*>|\?\.|!)?\s*", re.S)
_NOT_AN_ITEM = re.compile(r"[()]|.*comment|attribute_item|block_(parameter|argument)|positional_separator")
_VARIADIC_KEYWORDS = re.compile(r"(dictionary|hash)_splat")
_VARIADIC = re.compile(r"splat|variadic|spread|rest_pattern|repeated|forward|^\.\.\.$|^params$")
_OPTIONAL = re.compile(r"optional_parameter|default_parameter|^=$|equals_value_clause")
_RECEIVER = re.compile(r"(&\s*('\w+\s+)?)?(mut\s+)?(self|cls|this)\b")
_EXPLICIT_RECEIVER_LANGUAGES = ("python", "rust", "typescript", "tsx")


def parse_signatures(language: str, text: str, names: list[Position]) -> dict[Position, Signature]:
    """Parse the signature of the function named at each position. Omit any that cannot be parsed."""
    return _parse_at(language, text, names, lambda name: _read_signature(language, name))


def parse_calls(language: str, text: str, names: list[Position]) -> dict[Position, CallArguments]:
    """Parse the arguments of the call whose name is at each position."""
    return _parse_at(language, text, names, _read_arguments)


def has_new_syntax_errors(path: str, before: str, after: str) -> bool:
    return bool(new_errors(path, before, after))


def _parse_at(
    language: str, text: str, names: list[Position], read: Callable[[Node], Parsed | None]
) -> dict[Position, Parsed]:
    with cpu_limit(_CPU_SECONDS):
        tree = parse_with_injections(language, text)
        assert tree is not None
        results = {}
        for line, column in names:
            start = (line - 1, column - 1)
            for _, root in tree.roots():
                name = root.descendant_for_point_range(start, (line - 1, column))
                if name and tuple(name.start_point) == start and (result := read(name)):
                    results[line, column] = result
        return results


def _list_after(name: Node, node_type: re.Pattern[str], between: re.Pattern[str]) -> Node | None:
    """Return the parameter or argument list that follows a name, unless it has a syntax error."""
    ancestor = name.parent
    for _ in range(_MAX_ANCESTORS):
        if ancestor is None:
            break
        for node in _unwrapped_children(ancestor):
            if node_type.fullmatch(node.type) and node.start_byte >= name.end_byte:
                offset = ancestor.start_byte
                gap = (ancestor.text or b"")[name.end_byte - offset : node.start_byte - offset]
                return node if between.fullmatch(gap.decode()) and not node.has_error else None
        ancestor = ancestor.parent
    return None


def _unwrapped_children(node: Node) -> Iterator[Node]:
    for child in node.children:
        yield from child.children if child.type in _WRAPPERS else [child]


def _split_items(node: Node) -> list[ListItem]:
    nodes = [child for child in node.children if not _NOT_AN_ITEM.fullmatch(child.type)]
    return [list(item) for is_comma, item in groupby(nodes, lambda child: child.type == ",") if not is_comma]


def _has_node_type(item: ListItem, node_type: re.Pattern[str]) -> bool:
    return any(node_type.search(part.type) for node in item for part in [node, *node.children])


def _read_signature(language: str, name: Node) -> Signature | None:
    node = _list_after(name, _PARAMETER_LIST, _BEFORE_PARAMETERS)
    if node is None:
        is_bare_method = language == "ruby" and name.parent and name.parent.type.endswith("method")
        return Signature((), text="()") if is_bare_method else None
    items = [item for item in _split_items(node) if node_text(item[0]) != "void"]
    may_have_receiver = items and language in _EXPLICIT_RECEIVER_LANGUAGES
    receiver = _RECEIVER.match(node_text(items[0][0])) if may_have_receiver else None
    parameters: list[Parameter] = []
    keyword_only = False
    variadic = False
    variadic_keywords = False
    for item in items[1:] if receiver else items:
        if _has_node_type(item, _VARIADIC_KEYWORDS):
            variadic_keywords = True
        elif item[0].type == "keyword_separator":
            keyword_only = True
        elif _has_node_type(item, _VARIADIC) or node_text(item[0]) == "vararg":
            variadic = True
            keyword_only = True
        elif item[0].type == "keyword_parameter":
            has_default = item[0].child_by_field_name("value") is not None
            parameters.append(Parameter(_parameter_names(item)[0], has_default, keyword_only=True))
        else:
            optional = language == "lua" or _has_node_type(item, _OPTIONAL)
            parameters += [Parameter(text, optional, keyword_only) for text in _parameter_names(item)]
    has_receiver = receiver is not None and receiver[0].endswith("self")
    return Signature(tuple(parameters), has_receiver, variadic, variadic_keywords, _one_line(node))


def _parameter_names(item: ListItem) -> list[str]:
    """Return the names that a parameter declares. In Go, several can share one type."""
    node = next((node for node in item if "modifier" not in node.type), item[0])
    while True:
        named = node.children_by_field_name("name")
        if named and node.type != "variable_name":
            return [node_text(name).lstrip("$") for name in named if name.is_named]
        inner = [node.child_by_field_name(field) for field in ("pattern", "declarator", "left")]
        deeper = next(filter(None, inner), None)
        if deeper is None:
            return [re.split(r"[:=]", node_text(node))[0].strip("&*$ ")]
        node = deeper


def _read_arguments(name: Node) -> CallArguments | None:
    node = _list_after(name, _ARGUMENT_LIST, _BEFORE_ARGUMENTS) or _list_in_macro(name)
    if node is None:
        return None
    items = _split_items(node)
    counted = [item for item in items if not _is_spread(item[0])]
    keywords = frozenset(filter(None, (_keyword_name(item[0]) for item in counted)))
    has_trailing_lambda = node.next_sibling is not None and node.next_sibling.type == "annotated_lambda"
    has_spread = len(counted) < len(items) or has_trailing_lambda
    return CallArguments(len(counted) - len(keywords), keywords, has_spread, _one_line(node))


def _list_in_macro(name: Node) -> Node | None:
    """Return the argument tokens of a call in a Rust macro, unless a closure or generic could add commas."""
    node = name.next_sibling
    if node is None or node.type != "token_tree" or not node_text(node).startswith("("):
        return None
    return None if any(child.type in ("|", "<") for child in node.children) else node


def _is_spread(node: Node) -> bool:
    parts = node.children if node.type in ("argument", "value_argument") else [node]
    return any(_VARIADIC.search(part.type) for part in parts)


def _keyword_name(node: Node) -> str:
    if node.type not in ("keyword_argument", "pair", "argument", "value_argument"):
        return ""
    found = re.match(r"(\w+)\s*(:(?!:)|=(?![=>]))", node_text(node))
    return found[1] if found else ""


def _one_line(node: Node) -> str:
    return " ".join(node_text(node).split())

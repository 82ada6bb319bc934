"""Reads lists of parameters and of arguments, by the node names that grammars share. This runs in a worker."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import TypeVar

from tree_sitter import Node

from indexer.common.worker import cpu_limit
from indexer.graph.captures import text_of
from indexer.graph.signatures import Arguments, Parameter, Position, Signature
from indexer.parsing.definitions import parse
from indexer.parsing.embedded import find_embedded
from indexer.parsing.macros import without_annotations
from indexer.parsing.syntax_errors import new_errors

Shape = TypeVar("Shape")
Item = list[Node]  # What stands between two commas.

_SECONDS = 5
_HIGHEST = 4  # Nodes from a name up to the one that has its list.
_PARAMETER_LIST = re.compile(r"(formal_|method_|function_value_)?parameters|parameter_list")
_ARGUMENT_LIST = re.compile(r"(value_)?arguments|argument_list")
_WRAPPERS = ("call_suffix", "arrow_function", "function_expression")
# What may stand between a name and its own list: type parameters, or the opening of a function value.
_BEFORE_PARAMETERS = re.compile(
    r"\s*(\??|(:[^=]*)?=\s*(async\s*)?(function\s*\w*\s*)?)(<.*>|\[.*\])?\s*", re.S
)
_BEFORE_ARGUMENTS = re.compile(r"\s*((::)?<.*>|\?\.|!)?\s*", re.S)
_NO_ITEM = re.compile(r"[()]|.*comment|attribute_item|block_(parameter|argument)|positional_separator")
_MORE_KEYWORDS = re.compile(r"(dictionary|hash)_splat")
_MORE = re.compile(r"splat|variadic|spread|rest_pattern|repeated|forward|^\.\.\.$|^params$")
_OPTIONAL = re.compile(r"optional_parameter|default_parameter|^=$|equals_value_clause")
_RECEIVER = re.compile(r"(&\s*('\w+\s+)?)?(mut\s+)?(self|cls|this)\b")
_WRITTEN_RECEIVERS = ("python", "rust", "typescript", "tsx")


def signatures(language: str, text: str, names: list[Position]) -> dict[Position, Signature]:
    """The signatures of the functions whose names stand at these positions. One that is unclear is left out."""
    return _read(language, text, names, lambda name: _signature(language, name))


def calls(language: str, text: str, names: list[Position]) -> dict[Position, Arguments]:
    """The arguments with which the names at these positions are called."""
    return _read(language, text, names, _arguments)


def breaks_syntax(path: str, before: str, after: str) -> bool:
    return bool(new_errors(path, before, after))


def _read(
    language: str, text: str, names: list[Position], read: Callable[[Node], Shape | None]
) -> dict[Position, Shape]:
    with cpu_limit(_SECONDS):
        source = without_annotations(language, text + "\n")
        root = parse(language, source)
        assert root is not None
        roots = [root, *(tree.root for tree in find_embedded(language, root, source.encode()))]
        shapes = {}
        for line, column in names:
            start = (line - 1, column - 1)
            for tree in roots:
                name = tree.descendant_for_point_range(start, (line - 1, column))
                if name and tuple(name.start_point) == start and (shape := read(name)):
                    shapes[line, column] = shape
        return shapes


def _list_after(name: Node, kind: re.Pattern[str], between: re.Pattern[str]) -> Node | None:
    """The list that belongs to a name, if it was parsed without an error."""
    holder = name.parent
    for _ in range(_HIGHEST):
        if holder is None:
            break
        for node in _children(holder):
            if kind.fullmatch(node.type) and node.start_byte >= name.end_byte:
                gap = (holder.text or b"")[
                    name.end_byte - holder.start_byte : node.start_byte - holder.start_byte
                ]
                return node if between.fullmatch(gap.decode()) and not node.has_error else None
        holder = holder.parent
    return None


def _children(node: Node) -> Iterator[Node]:
    for child in node.children:
        yield from child.children if child.type in _WRAPPERS else [child]


def _items(node: Node) -> list[Item]:
    nodes = [child for child in node.children if not _NO_ITEM.fullmatch(child.type)]
    return [list(item) for is_comma, item in groupby(nodes, lambda child: child.type == ",") if not is_comma]


def _has(item: Item, kind: re.Pattern[str]) -> bool:
    return any(kind.search(part.type) for node in item for part in [node, *node.children])


def _signature(language: str, name: Node) -> Signature | None:
    node = _list_after(name, _PARAMETER_LIST, _BEFORE_PARAMETERS)
    if node is None:
        is_bare_method = language == "ruby" and name.parent and name.parent.type.endswith("method")
        return Signature((), text="()") if is_bare_method else None
    items = [item for item in _items(node) if text_of(item[0]) != "void"]
    receiver = _RECEIVER.match(text_of(items[0][0])) if items and language in _WRITTEN_RECEIVERS else None
    parameters: list[Parameter] = []
    keyword_only = False
    more_positional = False
    more_keywords = False
    for item in items[1:] if receiver else items:
        if _has(item, _MORE_KEYWORDS):
            more_keywords = True
        elif item[0].type == "keyword_separator":
            keyword_only = True
        elif _has(item, _MORE) or text_of(item[0]) == "vararg":
            more_positional = True
            keyword_only = True
        elif item[0].type == "keyword_parameter":
            has_default = item[0].child_by_field_name("value") is not None
            parameters.append(Parameter(_names(item)[0], has_default, keyword_only=True))
        else:
            optional = language == "lua" or _has(item, _OPTIONAL)
            parameters += [Parameter(text, optional, keyword_only) for text in _names(item)]
    has_receiver = receiver is not None and receiver[0].endswith("self")
    return Signature(tuple(parameters), has_receiver, more_positional, more_keywords, _one_line(node))


def _names(item: Item) -> list[str]:
    """The names that a parameter declares. Go can give one type to several."""
    node = next((node for node in item if "modifier" not in node.type), item[0])
    while True:
        named = node.children_by_field_name("name")
        if named and node.type != "variable_name":
            return [text_of(name).lstrip("$") for name in named if name.is_named]
        inner = [node.child_by_field_name(field) for field in ("pattern", "declarator", "left")]
        deeper = next(filter(None, inner), None)
        if deeper is None:
            return [re.split(r"[:=]", text_of(node))[0].strip("&*$ ")]
        node = deeper


def _arguments(name: Node) -> Arguments | None:
    node = _list_after(name, _ARGUMENT_LIST, _BEFORE_ARGUMENTS) or _list_in_macro(name)
    if node is None:
        return None
    items = _items(node)
    counted = [item for item in items if not _is_spread(item[0])]
    keywords = frozenset(filter(None, (_keyword(item[0]) for item in counted)))
    has_trailing_lambda = node.next_sibling is not None and node.next_sibling.type == "annotated_lambda"
    is_open = len(counted) < len(items) or has_trailing_lambda
    return Arguments(len(counted) - len(keywords), keywords, is_open, _one_line(node))


def _list_in_macro(name: Node) -> Node | None:
    """In a Rust macro a call is bare tokens. Its commas can be counted unless a closure or a type has some."""
    node = name.next_sibling
    if node is None or node.type != "token_tree" or not text_of(node).startswith("("):
        return None
    return None if any(child.type in ("|", "<") for child in node.children) else node


def _is_spread(node: Node) -> bool:
    parts = node.children if node.type in ("argument", "value_argument") else [node]
    return any(_MORE.search(part.type) for part in parts)


def _keyword(node: Node) -> str:
    if node.type not in ("keyword_argument", "pair", "argument", "value_argument"):
        return ""
    found = re.match(r"(\w+)\s*(:(?!:)|=(?![=>]))", text_of(node))
    return found[1] if found else ""


def _one_line(node: Node) -> str:
    return " ".join(text_of(node).split())

"""Loads tree-sitter grammars and queries, and parses text into syntax trees.

A query in `queries/injections/` captures each node that holds unparsed code, under the name of its language.
"""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple, cast

from tree_sitter import Language, Node, Parser, Query, QueryCursor, Range
from tree_sitter_language_pack import SupportedLanguage, get_language

from indexer.common.file_types import known_languages

QUERY_FOLDER = Path(__file__).with_name("queries")

_MAX_INJECTION_DEPTH = 4
_OPENING_BRACKETS = ("{", "(", "[")

_C_LANGUAGES = {"c", "cpp", "cuda", "objc", "arduino"}
_MACRO_ARGUMENTS = r"(?:\((?:[^()]|\([^()]*\)){0,400}\))"
_MACRO = rf"(?:_*[A-Z][A-Z\d_]++\b{_MACRO_ARGUMENTS}?)"
_MULTIWORD_MACRO = r"(?:_*[A-Z][A-Z\d]*+_[A-Z\d_]++\b)"  # The underscore rules out `BOOL` and `NULL`.
# In each pattern, group 1 is the macros.
_ANNOTATION_MACROS = [
    # class API_EXPORT Widget : Base {
    re.compile(
        rf"(?:class|struct|union|enum)\s+((?:{_MACRO}\s+){{1,4}})(?!final\b)\w+(?:\s+final)?\s*(?:\{{|:(?!:))"
    ),
    # void lock() const EXCLUDES_LOCK(mutex) {
    re.compile(
        rf"\)(?:\s+(?:const|noexcept|override|final))*\s+((?:{_MULTIWORD_MACRO}{_MACRO_ARGUMENTS}?\s*){{1,4}})\{{"
    ),
    # Q_OBJECT, alone on a line that does not continue the previous one.
    re.compile(rf"^(?<![,(=\\]\n)[ \t]*({_MULTIWORD_MACRO})[ \t]*$", re.M),
]
_PRISMA_BLOCK = re.compile(r"^[ \t]*(?:model|enum|type|view) +(\w+) *\{([^\n]*\n.*?)^[ \t]*\}", re.M | re.S)


class Injection(NamedTuple):
    """Code that the file's own grammar leaves unparsed: a component's script, or the items in a macro."""

    host: Node  # The node of the outer tree that holds the code.
    language: str
    root: Node  # Its positions are relative to the whole file.


class SyntaxTree(NamedTuple):
    language: str
    root: Node
    injections: list[Injection]

    def roots(self) -> list[tuple[str, Node]]:
        """Return the language and root of the file's own tree, then of each injection."""
        return [(self.language, self.root), *((inner.language, inner.root) for inner in self.injections)]


@cache
def load_grammar(language: str) -> Language:
    return get_language(cast(SupportedLanguage, language))


def read_query(folder: Path, name: str) -> str:
    """Return a query's source with its `; inherits:` lines expanded, or "" if there is no such file."""
    file = folder / f"{name}.scm"
    source = file.read_text(encoding="utf-8") if file.exists() else ""
    return re.sub(r"; inherits: (\w+)", lambda match: read_query(folder, match[1]), source)


def parse(language: str, text: str) -> Node | None:
    """Parse the text exactly as it is. Return None if the language has no grammar."""
    if language == "text" or language not in known_languages():
        return None
    return Parser(load_grammar(language)).parse(text.encode()).root_node


def parse_with_injections(language: str, text: str) -> SyntaxTree | None:
    """Parse a whole file and the code injected into it. Return None if the language has no grammar."""
    source = _blank_annotation_macros(language, text + "\n")
    if language == "prisma":  # Its grammar lacks much of today's syntax, so it only gets the outline.
        source = _PRISMA_BLOCK.sub(lambda block: f"model {block[1]} {{ a A{blank_out(block[2])}}}", source)
    root = parse(language, source)
    return SyntaxTree(language, root, _find_injections(language, root, source.encode())) if root else None


def node_text(node: Node) -> str:
    return (node.text or b"").decode()


def last_row(node: Node) -> int:
    """Return the row of a node's last character. Some grammars include the trailing newline in a node."""
    row, column = node.end_point
    return row - 1 if column == 0 and row > node.start_point.row else row


def error_nodes(root: Node | None) -> Iterator[Node]:
    """Yield the outermost ERROR and MISSING nodes."""
    stack = [root] if root and root.has_error else []
    while stack:
        node = stack.pop()
        if node.is_error or node.is_missing:
            yield node
        else:
            stack += [child for child in node.children if child.has_error]


def error_size(root: Node | None) -> int:
    """Return roughly how many bytes failed to parse, or 0 if the tree has no error."""
    size = sum(1 + node.end_byte - node.start_byte for node in error_nodes(root))
    return size or int(bool(root and root.has_error))  # A missing token may have no visible node.


def _find_injections(language: str, root: Node, source: bytes, depth: int = 0) -> list[Injection]:
    query = _injection_query(language)
    if query is None or depth == _MAX_INJECTION_DEPTH:
        return []
    injections = []
    for inner_language, hosts in QueryCursor(query).captures(root).items():
        if inner_language.startswith("_"):
            continue
        for host in hosts:
            parser = Parser(load_grammar(inner_language), included_ranges=[_range_inside_brackets(host)])
            inner_root = parser.parse(source).root_node
            injections.append(Injection(host, inner_language, inner_root))
            injections += _find_injections(inner_language, inner_root, source, depth + 1)
    return injections


@cache
def _injection_query(language: str) -> Query | None:
    source = read_query(QUERY_FOLDER / "injections", language)
    return Query(load_grammar(language), source) if source else None


def _range_inside_brackets(node: Node) -> Range:
    if node.child_count < 2 or node.children[0].type not in _OPENING_BRACKETS:
        return node.range
    opening = node.children[0]
    closing = node.children[-1]
    return Range(opening.end_point, closing.start_point, opening.end_byte, closing.start_byte)


def _blank_annotation_macros(language: str, text: str) -> str:
    """Replace C macros that annotate a definition with spaces. The grammar would take them for its name."""
    if language in _C_LANGUAGES:
        for pattern in _ANNOTATION_MACROS:
            text = pattern.sub(_blank_first_group, text)
    return text


def _blank_first_group(match: re.Match[str]) -> str:
    before = match.string[match.start() : match.start(1)]
    after = match.string[match.end(1) : match.end()]
    return before + blank_out(match[1]) + after


def blank_out(text: str) -> str:
    """Replace everything but newlines with spaces, so that line numbers stay the same."""
    return re.sub(r"[^\n]", " ", text)

"""A command line as tree-sitter's bash grammar reads it, and its words as the shell would pass them on."""

import re
import shlex
from collections.abc import Iterator
from functools import cache

from tree_sitter import Language, Node, Parser

REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}

_CHAINS = {"program", "list", "pipeline"}
_SEPARATORS = {"&&", "||", ";", "|", "|&", "comment"}
_JOINED = {"command_name", "concatenation", "variable_assignment"}
_LITERALS = {"word", "number", "raw_string", "string_content", "variable_name", "=", '"'}
_HARMLESS_REDIRECT = re.compile(r"[12]?>&[12]|[12&]?>>? ?/dev/null|< ?/dev/null")
# The grammar takes these for spaces, or passes over them, and the shell does not.
_MISREAD = re.compile(r"[^\S \t\n]|\\\s|\n\\|\s-\s+\d>|[\x00-\x08\ufeff]")
_EXPANDS = re.compile(r"[$`]")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(\\.|[^"\\])*\"""", re.S)
_BRACE_LIST = re.compile(r"\{.*(,|\.\.).*\}", re.S)


def parse(line: str) -> Node:
    return Parser(_bash()).parse(line.encode(errors="replace")).root_node


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def unquoted(node: Node) -> str:
    """A word without its quotes and backslashes. An expansion stays as it is written."""
    text = text_of(node)
    match node.type:
        case "word":
            return re.sub(r"\\(.)", r"\1", text)
        case "raw_string":
            return text[1:-1]
        case "ansi_c_string":
            return text[2:-1]
        case "string":
            return re.sub(r'\\([$`"\\])', r"\1", text[1:-1])
        case kind if kind in _JOINED:
            return "".join(map(unquoted, node.children))
    return text


def plain_commands(line: str) -> list[tuple[str, ...]] | None:
    """The words of each command in a chain. None if the line also expands, writes a file or does anything else."""
    line = line.strip(" \t\n").replace(" \\\n", " ")
    tree = parse(line)
    if tree.has_error or _MISREAD.search(line):
        return None
    commands = []
    for node in _links(tree):
        if node.type != "command" or not _is_literal(node):
            return None
        text = text_of(node)
        if _BRACE_LIST.search(_QUOTED.sub("", text)):
            return None
        try:  # The grammar can split a word in two, as it does `'a'\\#`.
            commands.append(tuple(shlex.split(text)))
        except ValueError:
            return None
    return commands or None


def _links(tree: Node) -> Iterator[Node]:
    """The parts of a chain, in order, less its separators and harmless redirections."""
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if node.type in _CHAINS or node.type == "redirected_statement":
            waiting += reversed(node.children)
        elif node.type not in _SEPARATORS and not _is_harmless_redirect(node):
            yield node


def _is_harmless_redirect(node: Node) -> bool:
    return node.type == "file_redirect" and bool(_HARMLESS_REDIRECT.fullmatch(text_of(node)))


def _is_literal(node: Node) -> bool:
    if node.type in (*_JOINED, "string", "command"):
        return all(map(_is_literal, node.children))
    if node.type == "word" and _EXPANDS.search(text_of(node)):
        return False
    return node.type in _LITERALS and not node.children


@cache
def _bash() -> Language:
    from tree_sitter_language_pack import get_language  # Slow to import, and most questions run no command.

    return get_language("bash")

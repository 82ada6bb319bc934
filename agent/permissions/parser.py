"""Finds every simple command that a command line would run, also in substitutions, wrappers and `sh -c`."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from tree_sitter import Language, Node, Parser

from agent.permissions.command import ShellCommand, run_on_found_files, scripts, wrapped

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


def parse_literal_commands(line: str) -> list[tuple[str, ...]] | None:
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


_SUBSHELLS = {"subshell", "command_substitution", "process_substitution"}
_LOOPS = {"for_statement", "while_statement"}
_WRITES = {">", ">>", ">|", "&>", "&>>"}


def commands_in(line: str, folder: Path) -> list[ShellCommand]:
    """The commands of a line that starts in `folder`. A wrapper is listed, and so is what it runs."""
    return _read_script(line, ShellCommand((), folder))


def _read_script(script: str, outer: ShellCommand) -> list[ShellCommand]:
    # The grammar splits a word at a continuation, and joins a line that starts with a backslash to the last.
    script = script.replace("\\\n", "").replace("\n\\", "\n \\")
    trees = [parse(script)]
    if trees[0].has_error:  # The shell runs the lines before a mistake, and the grammar can be wrong.
        trees += map(parse, script.split("\n"))
    return [command for tree in trees for command in _Reader(outer).read(tree, outer.sources)]


class _Reader:
    """Walks a syntax tree in the order in which the shell runs it."""

    def __init__(self, outer: ShellCommand) -> None:
        self._outer = outer
        self._folder = outer.folder
        self._open_loops = 0

    def read(
        self, node: Node, piped: Sequence[ShellCommand], redirects: Sequence[Node] = ()
    ) -> list[ShellCommand]:
        """The commands in a node. The grammar puts `redirects` outside it, though they are its last command's."""
        children = node.named_children
        if node.type == "command":
            return self._read_command(node, piped, redirects)
        if node.type == "redirected_statement" and children[0].type not in REDIRECTS:
            return self.read(children[0], piped, [*children[1:], *redirects])
        folder = self._folder
        open_loops = self._open_loops
        if node.type in _LOOPS:
            self._open_loops += 1
        found: list[ShellCommand] = []
        for child in children:
            given = [*piped, *found] if node.type == "pipeline" else piped
            found += self.read(child, given, redirects if child == children[-1] else ())
        if not children:
            found += self._read_all(redirects, piped)
        self._open_loops = open_loops
        if node.type in _SUBSHELLS:
            self._folder = folder
        return found

    def _read_all(self, nodes: Sequence[Node], piped: Sequence[ShellCommand]) -> list[ShellCommand]:
        return [command for node in nodes for command in self.read(node, piped)]

    def _read_command(
        self, node: Node, piped: Sequence[ShellCommand], outside: Sequence[Node]
    ) -> list[ShellCommand]:
        parts = [*node.named_children, *outside]
        # The grammar also puts the rest of a here-document's first line inside its redirection.
        pieces = [piece for part in parts for piece in _pieces(part)]
        piped_on = [piece for piece in pieces if piece.type == "pipeline"]
        substituted = self._read_all([piece for piece in pieces if piece not in piped_on], ())
        words = tuple(unquoted(word) for part in parts for word in _words_in(part))
        has_variable = any("$" in word for word in words)
        command = ShellCommand(
            words,
            self._folder,
            sources=(*piped, *substituted),
            document="\n".join(filter(None, map(_document_in, pieces))),
            inputs=_redirected_files(pieces, {"<"}),
            outputs=_redirected_files(pieces, _WRITES),
            is_fed=self._outer.is_fed or (self._open_loops > 0 and has_variable),
        )
        if words and command.program in ("cd", "pushd"):
            self._folder = command.path(next(iter(command.operands), "~"))
        found = [*substituted, *_with_inner_commands(command)]
        return found + self._read_all(piped_on, found)


def _with_inner_commands(command: ShellCommand) -> list[ShellCommand]:
    if not command.words:
        return []
    found = [command]
    for inner in filter(None, [wrapped(command), *run_on_found_files(command)]):
        found += _with_inner_commands(inner)
    for script in filter(None, scripts(command)):
        found += _read_script(script, command if command.has("-c") else replace(command, sources=()))
    return found


def _pieces(part: Node) -> list[Node]:
    return part.named_children if part.type == "heredoc_redirect" else [part]


def _words_in(part: Node) -> list[Node]:
    """The words that a part gives its command. The grammar takes those after a redirection for its targets."""
    if part.type == "file_redirect":
        return part.children_by_field_name("destination")[1:]
    if part.type in REDIRECTS:
        return part.children_by_field_name("argument")
    return [] if part.type in ("variable_assignment", "comment") else [part]


def _document_in(piece: Node) -> str:
    if piece.type == "herestring_redirect":
        return unquoted(piece.children[-1])
    return text_of(piece) if piece.type == "heredoc_body" else ""


def _redirected_files(pieces: Sequence[Node], operators: set[str]) -> tuple[str, ...]:
    redirects = [piece for piece in pieces if any(child.type in operators for child in piece.children)]
    targets = [redirect.child_by_field_name("destination") for redirect in redirects]
    return tuple(map(unquoted, filter(None, targets)))

"""Parses a command line with tree-sitter's bash grammar.

`find_all_commands` is lenient, so that risk detection misses nothing. `parse_literal_commands` is strict, so
that the allowlist approves only lines that it fully understands.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from tree_sitter import Language, Node, Parser

from agent.permissions.command import ShellCommand

# Node types of the grammar.
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_SUBSHELLS = {"subshell", "command_substitution", "process_substitution"}
_LOOPS = {"for_statement", "while_statement"}
_CHAINS = {"program", "list", "pipeline", "redirected_statement"}
_SEPARATORS = {"&&", "||", ";", "|", "|&"}
_COMPOUND_WORDS = {"command_name", "concatenation", "variable_assignment"}
_LITERALS = {"word", "number", "raw_string", "string_content", "variable_name", "=", '"'}
_OUTPUT_OPERATORS = {">", ">>", ">|", "&>", "&>>"}

_HARMLESS_REDIRECT = re.compile(r"[12]?>&[12]|[12&]?>>? ?/dev/null|< ?/dev/null")
# The grammar skips these or treats them as spaces, but the shell does not.
_MISPARSED = re.compile(r"[^\S \t\n]|\\\s|\n\\|\s-\s+\d>|[\x00-\x08\ufeff]")
_EXPANSION = re.compile(r"[$`]")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(\\.|[^"\\])*\"""", re.S)
_BRACE_EXPANSION = re.compile(r"\{.*(,|\.\.).*\}", re.S)


class LiteralCommand(NamedTuple):
    words: tuple[str, ...]
    text: str  # As written, with its quotes.


def find_all_commands(script: str, parent: ShellCommand) -> list[ShellCommand]:
    """Return every command that `parent` would run for a script, also in substitutions, wrappers and `sh -c`."""
    # The grammar splits a word at a continuation, and joins a line that starts with a backslash to the last.
    script = script.replace("\\\n", "").replace("\n\\", "\n \\")
    trees = [_parse(script)]
    if trees[0].has_error:  # The shell runs the lines before a syntax error, and the grammar can be wrong.
        trees += map(_parse, script.split("\n"))
    return [command for tree in trees for command in _CommandVisitor(parent).visit(tree, parent.upstream)]


class _CommandVisitor:
    """Walks a syntax tree in execution order, tracking the working directory."""

    def __init__(self, parent: ShellCommand) -> None:
        self._parent = parent
        self._folder = parent.folder
        self._is_in_loop = False

    def visit(
        self, node: Node, upstream: Sequence[ShellCommand], redirects: Sequence[Node] = ()
    ) -> list[ShellCommand]:
        """Return a node's commands. The grammar puts the last command's `redirects` outside the node."""
        children = node.named_children
        if node.type == "command":
            return self._visit_command(node, upstream, redirects)
        if node.type == "redirected_statement" and children[0].type not in _REDIRECTS:
            return self.visit(children[0], upstream, [*children[1:], *redirects])
        folder = self._folder
        was_in_loop = self._is_in_loop
        self._is_in_loop |= node.type in _LOOPS
        commands: list[ShellCommand] = []
        for child in children:
            child_upstream = [*upstream, *commands] if node.type == "pipeline" else upstream
            commands += self.visit(child, child_upstream, redirects if child == children[-1] else ())
        if not children:
            commands += self._visit_all(redirects, upstream)
        self._is_in_loop = was_in_loop
        if node.type in _SUBSHELLS:
            self._folder = folder
        return commands

    def _visit_all(self, nodes: Sequence[Node], upstream: Sequence[ShellCommand]) -> list[ShellCommand]:
        return [command for node in nodes for command in self.visit(node, upstream)]

    def _visit_command(
        self, node: Node, upstream: Sequence[ShellCommand], redirects: Sequence[Node]
    ) -> list[ShellCommand]:
        children = [*node.named_children, *redirects]
        # The grammar puts the rest of a here-document's first line inside its redirection.
        parts = [part for child in children for part in _flatten_heredoc(child)]
        pipelines = [part for part in parts if part.type == "pipeline"]
        substitutions = self._visit_all([part for part in parts if part not in pipelines], ())
        words = tuple(_unquote(word) for child in children for word in _word_nodes(child))
        uses_loop_variable = self._is_in_loop and any("$" in word for word in words)
        command = ShellCommand(
            words,
            self._folder,
            upstream=(*upstream, *substitutions),
            heredoc="\n".join(filter(None, map(_heredoc_text, parts))),
            input_files=_redirect_targets(parts, {"<"}),
            output_files=_redirect_targets(parts, _OUTPUT_OPERATORS),
            has_dynamic_arguments=self._parent.has_dynamic_arguments or uses_loop_variable,
        )
        if words and command.program in ("cd", "pushd"):
            self._folder = command.path(next(iter(command.operands), "~"))
        commands = [*substitutions, *_with_nested_commands(command)]
        return commands + self._visit_all(pipelines, commands)


def _with_nested_commands(command: ShellCommand) -> list[ShellCommand]:
    if not command.words:
        return []
    commands = [command]
    for nested in filter(None, [command.wrapped_command(), *command.find_exec_commands()]):
        commands += _with_nested_commands(nested)
    for script in filter(None, command.inline_scripts()):
        parent = command if command.has_option("-c") else replace(command, upstream=())
        commands += find_all_commands(script, parent)
    return commands


def _flatten_heredoc(node: Node) -> list[Node]:
    return node.named_children if node.type == "heredoc_redirect" else [node]


def _word_nodes(node: Node) -> list[Node]:
    """Return the command's words in a child node. The grammar puts words after a redirection inside it."""
    if node.type == "file_redirect":
        return node.children_by_field_name("destination")[1:]
    if node.type in _REDIRECTS:
        return node.children_by_field_name("argument")
    return [] if node.type in ("variable_assignment", "comment") else [node]


def _heredoc_text(node: Node) -> str:
    if node.type == "herestring_redirect":
        return _unquote(node.children[-1])
    return _text(node) if node.type == "heredoc_body" else ""


def _redirect_targets(nodes: Sequence[Node], operators: set[str]) -> tuple[str, ...]:
    redirects = [node for node in nodes if any(child.type in operators for child in node.children)]
    targets = [redirect.child_by_field_name("destination") for redirect in redirects]
    return tuple(map(_unquote, filter(None, targets)))


def _unquote(node: Node) -> str:
    """Return a word without its quotes and backslashes. Expansions are left as written."""
    text = _text(node)
    match node.type:
        case "word":
            return re.sub(r"\\(.)", r"\1", text)
        case "raw_string":
            return text[1:-1]
        case "ansi_c_string":
            return text[2:-1]
        case "string":
            return re.sub(r'\\([$`"\\])', r"\1", text[1:-1])
        case kind if kind in _COMPOUND_WORDS:
            return "".join(map(_unquote, node.children))
    return text


def parse_literal_commands(line: str) -> list[tuple[str, ...]] | None:
    """Return the words of each command in a chain, or None if the line uses any other shell feature."""
    return [part.words for part in parse_chain(line) if isinstance(part, LiteralCommand)] or None


def parse_chain(line: str) -> list[LiteralCommand | str]:
    """Return a chain's commands, operators and harmless redirections, or nothing if the line has anything else."""
    line = line.strip(" \t\n").replace(" \\\n", " ")
    tree = _parse(line)
    if tree.has_error or _MISPARSED.search(line):
        return []
    parts: list[LiteralCommand | str] = []
    for node in _chain_elements(tree):
        text = _text(node)
        if node.type in _SEPARATORS or _is_harmless_redirect(node):
            parts.append(text)
            continue
        if node.type != "command" or not _is_literal(node) or _BRACE_EXPANSION.search(_QUOTED.sub("", text)):
            return []
        if parts and parts[-1] not in _SEPARATORS:
            parts.append(";")  # The grammar has no node for a line break.
        try:  # shlex splits the words, because the grammar can split one in two, as with `'a'\\#`.
            parts.append(LiteralCommand(tuple(shlex.split(text)), text))
        except ValueError:
            return []
    return parts


def _chain_elements(tree: Node) -> Iterator[Node]:
    stack = [tree]
    while stack:
        node = stack.pop()
        if node.type in _CHAINS:
            stack += reversed(node.children)
        elif node.type != "comment":
            yield node


def _is_harmless_redirect(node: Node) -> bool:
    return node.type == "file_redirect" and bool(_HARMLESS_REDIRECT.fullmatch(_text(node)))


def _is_literal(node: Node) -> bool:
    if node.type in (*_COMPOUND_WORDS, "string", "command"):
        return all(map(_is_literal, node.children))
    if node.type == "word" and _EXPANSION.search(_text(node)):
        return False
    return node.type in _LITERALS and not node.children


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _parse(line: str) -> Node:
    return Parser(_bash_grammar()).parse(line.encode(errors="replace")).root_node


@cache
def _bash_grammar() -> Language:
    from tree_sitter_language_pack import get_language  # Slow to import, and most turns run no command.

    return get_language("bash")

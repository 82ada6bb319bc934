"""The facts of an editor's buffer, whose line at the cursor is half written. This runs in a worker."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from indexer.base.worker import cpu_limit
from indexer.chunking.definitions import parse
from indexer.chunking.references.extraction import encoded_facts

CURSOR = "zqCursor"  # Stands for the name that is yet to be typed, so that the facts have a use of it.

_SECONDS = 5
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_STRING_OR_BRACKET = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[()\[\]{}]""")
_LINE_ENDINGS = ("", ";", ":", ": pass", " {", " {}", ",")


def facts_at_cursor(language: str, before: str, after: str) -> bytes:
    with cpu_limit(_SECONDS):
        text = _mended(language, before, after)
    return encoded_facts(language, text)


def damage(root: Node | None) -> int:
    """How much of a tree is in error: 0 for none, and else a figure that grows with the bytes."""
    total = 0
    nodes = [root] if root and root.has_error else []
    while nodes:
        node = nodes.pop()
        if node.is_error or node.is_missing:
            total += 1 + node.end_byte - node.start_byte
        else:
            nodes += [child for child in node.children if child.has_error]
    return total or int(bool(root and root.has_error))  # A missing token can be a hidden one.


def _mended(language: str, before: str, after: str) -> str:
    """The buffer with the end for its line that parses best. An error can cost a function its scope."""
    tried = {}
    for ending in _endings(before, after):
        text = f"{before}{CURSOR}{ending}{after}"
        tried[text] = damage(parse(language, text + "\n"))
        if not tried[text]:
            break
    return min(tried, key=tried.__getitem__)


def _endings(before: str, after: str) -> Iterator[str]:
    line = before.rpartition("\n")[2]
    rest = after.partition("\n")[0]
    if rest.strip():
        yield from ("",) if re.match(r"\w*\(", rest) else ("()", "")
    closers = "" if rest.strip() else _unclosed(line)
    for ending in _LINE_ENDINGS:
        yield f"(){closers}{ending}"


def _unclosed(line: str) -> str:
    """The brackets that would close those which a line leaves open."""
    closers: list[str] = []
    for token in _STRING_OR_BRACKET.findall(line):
        if token in _CLOSERS:
            closers.append(_CLOSERS[token])
        elif closers and token == closers[-1]:
            closers.pop()
    return "".join(reversed(closers))

"""The facts of an editor's buffer, whose line at the cursor is half written. This runs in a worker."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from indexer.common.worker import cpu_limit
from indexer.graph.extraction import encoded_facts
from indexer.parsing.definitions import parse

CURSOR = "zqCursor"  # Stands for the name that is yet to be typed, so that the facts have a use of it.

_SECONDS = 5
_NEAR_LINES = 40
_FUNCTION = re.compile(r"function|method|func_literal")
_CONSTRUCTOR = re.compile(rb"(?i)init|construct|setup")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_STRING_OR_BRACKET = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[()\[\]{}]""")
_LINE_ENDINGS = ("", ";", ":", ": pass", " {", " {}", ",")


def facts_at_cursor(language: str, before: str, after: str) -> bytes:
    with cpu_limit(_SECONDS):
        text = _mended(language, *_abridged(language, before, after))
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


def _abridged(language: str, before: str, after: str) -> tuple[str, str]:
    """Both sides with blank lines for distant comments and bodies. Every fact costs time at each keystroke."""
    head = before.encode()
    source = head + after.encode()
    root = parse(language, before + after) if source.count(b"\n") > 3 * _NEAR_LINES else None
    sides: tuple[list[bytes], list[bytes]] = ([], [])
    position = 0
    distant = sorted(_distant(root, before.count("\n"))) if root else []
    for start, end in sorted([*distant, (len(head), len(head))]):
        left_out = source[start:end]
        last_line = left_out.rpartition(b"\n")[2]
        indentation = last_line[: len(last_line) - len(last_line.lstrip())]
        side = sides[0] if start <= len(head) else sides[1]
        side += [source[position:start], b"\n" * left_out.count(b"\n"), indentation]
        position = end
    return b"".join(sides[0]).decode(), b"".join([*sides[1], source[position:]]).decode()


def _distant(root: Node, row: int) -> Iterator[tuple[int, int]]:
    """The bytes that can be left out. A constructor's body stays, as it may declare fields."""
    nodes = [root]
    while nodes:
        node = nodes.pop()
        if node.start_point.row - _NEAR_LINES <= row <= node.end_point.row + _NEAR_LINES:
            nodes += node.named_children if node.end_point.row - node.start_point.row > _NEAR_LINES else []
        elif "comment" in node.type:
            yield node.start_byte, node.end_byte
        elif _FUNCTION.search(node.type) and (body := node.child_by_field_name("body")):
            name = node.child_by_field_name("name")
            parts = body.children
            is_block = parts and (parts[0].type == "{" or body.type in ("block", "body_statement"))
            if (
                is_block
                and len(parts) > 2
                and not (node.has_error or _CONSTRUCTOR.search((name and name.text) or b""))
            ):
                yield parts[0].end_byte, parts[-1].start_byte
        elif node.end_point.row - node.start_point.row > 2:
            nodes += node.named_children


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

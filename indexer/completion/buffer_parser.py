"""The worker that extracts the facts of a buffer, whose line at the cursor is incomplete."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from indexer.common.workers import cpu_limit
from indexer.graph.extraction import extract_facts
from indexer.parsing.grammars import error_size, parse

_CPU_SECONDS = 5
_NEAR_LINES = 40
_FUNCTION = re.compile(r"function|method|func_literal")
_CONSTRUCTOR = re.compile(rb"(?i)init|construct|setup")
_CLOSING_BRACKET = {"(": ")", "[": "]", "{": "}"}
_STRING_OR_BRACKET = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[()\[\]{}]""")
_TERMINATORS = ("", ";", ":", ": pass", " {", " {}", ",")


def facts_at_cursor(language: str, before: str, placeholder: str, after: str) -> bytes:
    """Return the buffer's encoded facts, with a call of `placeholder` inserted at the cursor."""
    with cpu_limit(_CPU_SECONDS):
        before, after = _blank_distant_code(language, before, after)
        text = _repair_line(language, before, placeholder, after)
    return extract_facts(language, text)


def _blank_distant_code(language: str, before: str, after: str) -> tuple[str, str]:
    """Blank out the comments and function bodies far from the cursor, which saves time on each keystroke."""
    head = before.encode()
    source = head + after.encode()
    root = parse(language, before + after) if source.count(b"\n") > 3 * _NEAR_LINES else None
    sides: tuple[list[bytes], list[bytes]] = ([], [])
    position = 0
    distant = sorted(_distant_ranges(root, before.count("\n"))) if root else []
    for start, end in sorted([*distant, (len(head), len(head))]):
        omitted = source[start:end]
        last_line = omitted.rpartition(b"\n")[2]
        indentation = last_line[: len(last_line) - len(last_line.lstrip())]
        side = sides[0] if start <= len(head) else sides[1]
        side += [source[position:start], b"\n" * omitted.count(b"\n"), indentation]
        position = end
    return b"".join(sides[0]).decode(), b"".join([*sides[1], source[position:]]).decode()


def _distant_ranges(root: Node, row: int) -> Iterator[tuple[int, int]]:
    """Yield the byte ranges that can be omitted. A constructor's body stays, as it may declare fields."""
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
            is_constructor = name and _CONSTRUCTOR.search(name.text or b"")
            if is_block and len(parts) > 2 and not (node.has_error or is_constructor):
                yield parts[0].end_byte, parts[-1].start_byte
        elif node.end_point.row - node.start_point.row > 2:
            nodes += node.named_children


def _repair_line(language: str, before: str, placeholder: str, after: str) -> str:
    """End the cursor's line in the way that parses best. A syntax error can hide the enclosing scope."""
    errors = {}
    for suffix in _possible_suffixes(before, after):
        text = f"{before}{placeholder}{suffix}{after}"
        errors[text] = error_size(parse(language, text + "\n"))
        if not errors[text]:
            break
    return min(errors, key=errors.__getitem__)


def _possible_suffixes(before: str, after: str) -> Iterator[str]:
    line = before.rpartition("\n")[2]
    rest = after.partition("\n")[0]
    if rest.strip():
        yield from ("",) if re.match(r"\w*\(", rest) else ("()", "")
    closers = "" if rest.strip() else _missing_brackets(line)
    for suffix in _TERMINATORS:
        yield f"(){closers}{suffix}"


def _missing_brackets(line: str) -> str:
    """Return the brackets that close those which a line leaves open."""
    closers: list[str] = []
    for token in _STRING_OR_BRACKET.findall(line):
        if token in _CLOSING_BRACKET:
            closers.append(_CLOSING_BRACKET[token])
        elif closers and token == closers[-1]:
            closers.pop()
    return "".join(reversed(closers))

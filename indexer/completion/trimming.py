"""The worker that decides where a model's suggestion should end."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from indexer.common.workers import cpu_limit
from indexer.parsing.grammars import error_size, parse

_CPU_SECONDS = 3
_MAX_CUTS = 6  # Each costs a parse.
_BRACKETS = (("(", ")"), ("[", "]"), ("{", "}"))
_MULTILINE_QUOTES = ('"""', "'''", "`")
_STRING = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'""")
# A list of statements starts where its first statement does, but extends past it.
_STATEMENT_LIST = re.compile(
    r"block|body|statements|sequence|section|document|mapping|declarations|_list$|^do$|^then$"
)


def has_ended(language: str, before: str, suggestion: str, after: str) -> bool:
    """Return whether a suggestion that is still streaming has gone past the end of its syntax node."""
    whole_lines = suggestion.rpartition("\n")[0]
    with cpu_limit(_CPU_SECONDS):
        return bool(whole_lines[_node_end(language, before, whole_lines, after) :].strip())


def trim(language: str, before: str, suggestion: str, after: str) -> str:
    """Cut a suggestion at the end of its syntax node, and drop what already follows the cursor.

    A `)` may repeat the next one or close a call of its own, so each possible cut is scored by parsing.
    """

    def cost(kept: str) -> tuple[int, int, int]:
        text = before + kept + after
        unbalanced = sum(abs(text.count(opener) - text.count(closer)) for opener, closer in _BRACKETS)
        return error_size(parse(language, text + "\n")), unbalanced, len(kept)

    with cpu_limit(_CPU_SECONDS):
        text = suggestion[: _node_end(language, before, suggestion, after)].rstrip()
        cuts = [text[:start].rstrip() for start in _overlap_starts(text, after)][-_MAX_CUTS:]
        return min([*cuts, text], key=cost) if cuts else text


def _node_end(language: str, before: str, suggestion: str, after: str) -> int:
    """Return the length of the lines that complete the node on the cursor's line, or on the first new one."""
    lines = suggestion.split("\n")
    first = next((row for row, line in enumerate(lines) if line.strip()), 0)
    offset = before.count("\n")
    root = parse(language, before + suggestion + after + "\n")
    last = max([first, *(row - offset for row in _last_rows(root, offset, offset + first))])
    # Go by indentation too, since half a block may not parse and some languages have no grammar.
    depth = _indentation(lines[first] if first else before.rpartition("\n")[2] + lines[0])
    for row in range(last + 1, len(lines)):
        if not lines[row].strip():
            continue
        if _indentation(lines[row]) <= depth and not _has_unclosed_delimiter("\n".join(lines[first:row])):
            break
        last = row
    return len("\n".join(lines[: last + 1]))


def _last_rows(root: Node | None, top: int, bottom: int) -> Iterator[int]:
    """Yield the last row of each outermost node that starts in these rows."""
    nodes = list(root.named_children) if root else []
    while nodes:
        node = nodes.pop()
        if node.start_point.row > bottom or node.end_point.row < top:
            continue
        if node.start_point.row < top or node.is_error or _is_statement_list(node):
            nodes += node.named_children
        else:
            yield node.start_point.row + (node.text or b"").rstrip().count(b"\n")


def _is_statement_list(node: Node) -> bool:
    children = node.named_children
    return bool(children and _STATEMENT_LIST.search(node.type)) and children[0].start_byte == node.start_byte


def _has_unclosed_delimiter(code: str) -> bool:
    bare = _STRING.sub("", code)
    is_in_string = any(code.count(quote) % 2 for quote in _MULTILINE_QUOTES)
    return is_in_string or any(bare.count(opener) > bare.count(closer) for opener, closer in _BRACKETS)


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _overlap_starts(suggestion: str, after: str) -> Iterator[int]:
    """Yield the offsets from which a suggestion repeats the text after the cursor."""
    rest = after.partition("\n")[0].strip()
    following = after.lstrip()
    next_line = following.partition("\n")[0].rstrip()
    for token in re.finditer(r"\w+|\S", suggestion):
        tail = suggestion[token.start() :]
        if rest:
            overlaps = tail.startswith(rest) or rest.startswith(tail)
        else:
            starts_line = not suggestion[: token.start()].rpartition("\n")[2].strip()
            is_whole_line = tail.partition("\n")[0].rstrip() == next_line
            overlaps = is_whole_line and (starts_line or not token[0].isalnum())
        if overlaps:
            yield token.start()

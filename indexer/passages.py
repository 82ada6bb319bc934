"""Renders passages, matches and contexts as the text that a model reads."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from indexer.protocol import CodeContext, LineMatch, Outline, Passage, Pointer

CHARACTERS_PER_TOKEN = 4
MAX_MATCH_CHARS = 200  # How much of a matching line a model is shown.
LIKELY_REASON = "may be relevant"
_MAX_REASONS_IN_HEADING = 2


def empty_context() -> CodeContext:
    return CodeContext(passages=[], outlines=[], pointers=[], map="", tokens=0, complete=True)


def format_location(pointer: Mapping[str, Any]) -> str:
    cell = f" (cell {pointer['cell']})" if "cell" in pointer else ""
    return f"{pointer['path']}:{pointer['start_line']}-{pointer['end_line']}{cell}"


def code_fence(text: str) -> str:
    """Wrap text in a Markdown fence that is longer than any run of backticks inside it."""
    longest_run = max(map(len, re.findall("```+", text)), default=2)
    fence = "`" * (longest_run + 1)
    return f"{fence}\n{text}\n{fence}"


def number_lines(lines: Iterable[str], start: int) -> str:
    """Prefix each line with its number and a tab. A model is always shown code in this form."""
    return "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, start))


def render_passages(passages: Iterable[Passage]) -> list[str]:
    """Render one block for each group of consecutive passages from the same file."""
    return [_render_block(list(block)) for _, block in groupby(passages, key=_block_key)]


def render_outline(outline: Outline) -> str:
    reason = "" if outline["path"].endswith("/") else ", which is too long to show whole"
    return f"Outline of {outline['path']}{reason}:\n{outline['text']}\n"


def render_pointers(pointers: Sequence[Pointer]) -> list[str]:
    """Render a block for each reason. The next likeliest code takes one line for each file."""
    blocks = []
    for reason in dict.fromkeys(pointer["reason"] for pointer in pointers):
        group = [pointer for pointer in pointers if pointer["reason"] == reason]
        lines = _ranges_by_file(group) if reason == LIKELY_REASON else map(_render_signature, group)
        blocks.append("\n".join([f"Not shown, {reason}:", *lines, ""]))
    return blocks


def _render_signature(pointer: Pointer) -> str:
    return f"{format_location(pointer)} {pointer['symbol']}".rstrip() + f": {pointer['signature']}"


def _ranges_by_file(pointers: list[Pointer]) -> Iterator[str]:
    for path in dict.fromkeys(pointer["path"] for pointer in pointers):
        in_file = sorted((item for item in pointers if item["path"] == path), key=itemgetter("start_line"))
        ranges = (f"{format_location(item)} {item['symbol'].rpartition('.')[2]}".rstrip() for item in in_file)
        yield f"{path}:" + ", ".join(text.removeprefix(f"{path}:") for text in ranges)


def render_context(context: CodeContext) -> str:
    parts = render_passages(context["passages"])
    parts += map(render_outline, context["outlines"])
    if context["map"]:
        parts.append(f"Map of the repository:\n{context['map']}\n")
    parts += render_pointers(context["pointers"])
    if "notice" in context:
        parts.append(context["notice"])
    return "\n".join(parts)


def render_match(match: Mapping[str, Any]) -> str:
    """Render one line that `grep`, `find_symbol` or `find_references` found."""
    cell = f" (cell {match['cell']})" if "cell" in match else ""
    relation = "defines" if "start_line" in match else "in"
    tags = f" [{relation} {match['symbol']}]" if match["symbol"] else ""
    if not match.get("certain", True):
        tags += " [possible]"
    if match.get("depth", 1) > 1:
        tags += f" [depth {match['depth']}]"
    text = match["text"].strip()
    cut_mark = " [cut]" if match.get("cut") or len(text) > MAX_MATCH_CHARS else ""
    return f"{match['path']}:{match['line']}{cell}{tags}: {text[:MAX_MATCH_CHARS]}{cut_mark}"


def _block_key(passage: Passage) -> tuple[str, int, int]:
    # The user's selection gets its own block, so that "this" in a request is unambiguous.
    selection_start = passage["start_line"] if passage.get("selected") else 0
    return passage["path"], passage.get("cell", 0), selection_start


def _render_block(passages: list[Passage]) -> str:
    ordered = sorted(passages, key=itemgetter("start_line"))
    first, *others = ordered
    ranges = "".join(f", {passage['start_line']}-{passage['end_line']}" for passage in others)
    reasons = list(dict.fromkeys(passage["reason"] for passage in passages if "reason" in passage))
    reason = f" ({'; '.join(reasons[:_MAX_REASONS_IN_HEADING])})" if reasons else ""
    body = "\n".join(_block_lines(ordered))
    return f"{format_location(first)}{ranges}{reason}\n{code_fence(body)}\n"


def _block_lines(ordered: list[Passage]) -> Iterator[str]:
    """Yield the numbered lines, and a marker for each gap and each omitted end of a definition."""
    next_line, _ = _enclosing_range(ordered[0])
    for passage in ordered:
        start = passage["start_line"]
        if next_line < start:
            inside = f"; next lines are inside {passage['signature']}" if "signature" in passage else ""
            yield f"[{_describe_range(next_line, start - 1)} left out{inside}]"
        yield number_lines(passage["text"].split("\n"), start)
        next_line = passage["end_line"] + 1
    _, last = _enclosing_range(ordered[-1])
    if next_line <= last:
        yield f"[{_describe_range(next_line, last)} left out]"


def _enclosing_range(passage: Passage) -> list[int]:
    return passage.get("enclosing", [passage["start_line"], passage["end_line"]])


def _describe_range(first: int, last: int) -> str:
    return f"lines {first}-{last}" if last > first else f"line {first}"


class MatchBlock(NamedTuple):
    """Consecutive lines of one file or cell: one or more matches with their context lines."""

    path: str
    cell: int
    start: int
    lines: list[str]
    matches: list[LineMatch]

    @property
    def end(self) -> int:
        return self.start + len(self.lines) - 1


def group_into_blocks(matches: Sequence[LineMatch]) -> list[MatchBlock]:
    """Merge sorted matches whose context lines overlap or adjoin, so that no line is shown twice."""
    blocks: list[MatchBlock] = []
    for match in matches:
        path, cell = match["path"], match.get("cell", 0)
        start = match["line"] - len(match["before"])
        lines = [*match["before"], match["text"], *match["after"]]
        last = blocks[-1] if blocks else None
        if last and (last.path, last.cell) == (path, cell) and start <= last.end + 1:
            last.lines[start - last.start :] = lines
            last.matches.append(match)
        else:
            blocks.append(MatchBlock(path, cell, start, lines, [match]))
    return blocks

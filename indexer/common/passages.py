"""Passages and packed context, as they cross the socket and as a model reads them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any, NotRequired, TypedDict

CHARACTERS_PER_TOKEN = 4
MATCH_WIDTH = 200  # Characters of a matching line that a model is shown.
_MOST_REASONS = 2  # In one heading.
SELECTED = "selected by the user"


class Pointer(TypedDict):
    path: str
    start_line: int
    end_line: int
    symbol: str
    cell: NotRequired[int]
    signature: NotRequired[str]  # Of the definition that a pointer leads to, or that a passage starts inside.
    reason: NotRequired[str]  # Why it is in a context.
    source: NotRequired[
        str
    ]  # Absent for the repository itself. `path` then counts from the source's own top.
    file: NotRequired[str]  # With `source`, the absolute path.


class Passage(Pointer):
    language: str
    score: float
    text: str
    line: NotRequired[int]  # The line of a search's hit that matches best.
    enclosing: NotRequired[list[int]]  # The first and last line of the definitions that the passage cuts.
    signals: NotRequired[dict[str, float]]  # Each signal's share of the score.


class Outline(TypedDict):
    path: str
    text: str


class Context(TypedDict):
    passages: list[Passage]
    outlines: list[Outline]
    pointers: list[Pointer]
    map: str
    tokens: int
    complete: bool  # False if a long first build has read only the likely files so far.
    notice: NotRequired[str]  # Says that the question's words are not in the code.


def empty_context() -> Context:
    return Context(passages=[], outlines=[], pointers=[], map="", tokens=0, complete=True)


def location(place: Mapping[str, Any]) -> str:
    cell = f" (cell {place['cell']})" if "cell" in place else ""
    return f"{place['path']}:{place['start_line']}-{place['end_line']}{cell}"


def fenced(text: str) -> str:
    """The text in a fence that nothing in it can close."""
    longest_run = max(map(len, re.findall("```+", text)), default=2)
    fence = "`" * (longest_run + 1)
    return f"{fence}\n{text}\n{fence}"


def numbered(lines: Iterable[str], start: int) -> str:
    """Lines as a model is always shown them: each after its number and a tab."""
    return "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, start))


def render_passages(passages: Iterable[Passage]) -> list[str]:
    """A block of text for each run of passages from one file."""
    return [_render_block(list(block)) for _, block in groupby(passages, key=_block_of)]


def render_outline(outline: Outline) -> str:
    why = "" if outline["path"].endswith("/") else ", which is too long to show whole"
    return f"Outline of {outline['path']}{why}:\n{outline['text']}\n"


def render_pointer(pointer: Pointer) -> str:
    named = f"{location(pointer)} {pointer['symbol']}".rstrip()
    return f"{named}: {pointer['signature']}" if "signature" in pointer else named


def render_context(context: Context) -> str:
    parts = render_passages(context["passages"])
    parts += map(render_outline, context["outlines"])
    if context["map"]:
        parts.append(f"Map of the repository:\n{context['map']}\n")
    for reason, pointers in groupby(context["pointers"], key=itemgetter("reason")):
        parts.append("\n".join([f"Not shown, {reason}:", *map(render_pointer, pointers), ""]))
    if "notice" in context:
        parts.append(context["notice"])
    return "\n".join(parts)


def render_match(match: Mapping[str, Any]) -> str:
    """One line that `grep`, `find_symbol` or `find_references` found."""
    cell = f" (cell {match['cell']})" if "cell" in match else ""
    relation = "defines" if "start_line" in match else "in"
    role = f" [{relation} {match['symbol']}]" if match["symbol"] else ""
    if not match.get("certain", True):
        role += " [possible]"
    if match.get("depth", 1) > 1:
        role += f" [depth {match['depth']}]"
    text = match["text"].strip()
    mark = " [cut]" if match.get("cut") or len(text) > MATCH_WIDTH else ""
    return f"{match['path']}:{match['line']}{cell}{role}: {text[:MATCH_WIDTH]}{mark}"


def _block_of(passage: Passage) -> tuple[str, int, int]:
    """A selection is a block of its own, so that "this" in a request has one meaning."""
    selection = passage["start_line"] if passage.get("reason") == SELECTED else 0
    return passage["path"], passage.get("cell", 0), selection


def _render_block(passages: list[Passage]) -> str:
    ordered = sorted(passages, key=itemgetter("start_line"))
    first, *others = ordered
    ranges = "".join(f", {passage['start_line']}-{passage['end_line']}" for passage in others)
    reasons = list(dict.fromkeys(passage["reason"] for passage in passages if "reason" in passage))
    reason = f" ({'; '.join(reasons[:_MOST_REASONS])})" if reasons else ""
    body = "\n".join(_rows(ordered))
    return f"{location(first)}{ranges}{reason}\n{fenced(body)}\n"


def _rows(ordered: list[Passage]) -> Iterator[str]:
    """The numbered lines, with a mark for each gap between them and for the cut ends of a definition."""
    unshown, _ = _extent(ordered[0])
    for passage in ordered:
        start = passage["start_line"]
        if unshown < start:
            inside = f"; next lines are inside {passage['signature']}" if "signature" in passage else ""
            yield f"[{_line_range(unshown, start - 1)} left out{inside}]"
        yield numbered(passage["text"].split("\n"), start)
        unshown = passage["end_line"] + 1
    _, last = _extent(ordered[-1])
    if unshown <= last:
        yield f"[{_line_range(unshown, last)} left out]"


def _extent(passage: Passage) -> list[int]:
    return passage.get("enclosing", [passage["start_line"], passage["end_line"]])


def _line_range(first: int, last: int) -> str:
    return f"lines {first}-{last}" if last > first else f"line {first}"

"""Passages and packed context, as they cross the socket and as a model reads them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NotRequired, TypedDict

CHARACTERS_PER_TOKEN = 4
MATCH_WIDTH = 200  # Characters of a matching line that a model is shown.


class Pointer(TypedDict):
    path: str
    start_line: int
    end_line: int
    symbol: str
    cell: NotRequired[int]


class Passage(Pointer):
    language: str
    score: float
    text: str
    line: NotRequired[int]  # The line of a search's hit that matches best.
    signature: NotRequired[str]  # The first line of the definition that the passage lies inside.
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
    notice: NotRequired[str]  # Says that the question's words are not in the code.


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


def render_passage(passage: Passage) -> str:
    inside = f", inside {passage['signature']}" if "signature" in passage else ""
    return f"{location(passage)}{inside}\n{fenced(passage['text'])}\n"


def render_outline(outline: Outline) -> str:
    why = "" if outline["path"].endswith("/") else ", which is too long to show whole"
    return f"Outline of {outline['path']}{why}:\n{outline['text']}\n"


def render_pointer(pointer: Pointer) -> str:
    return f"{location(pointer)} {pointer['symbol']}".rstrip()


def render_context(context: Context) -> str:
    parts = [*map(render_passage, context["passages"]), *map(render_outline, context["outlines"])]
    if context["map"]:
        parts.append(f"Map of the repository:\n{context['map']}\n")
    if context["pointers"]:
        parts.append("\n".join(["May also be relevant:", *map(render_pointer, context["pointers"]), ""]))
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
    return f"{match['path']}:{match['line']}{cell}{role}: {match['text'].strip()[:MATCH_WIDTH]}"

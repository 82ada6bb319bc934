"""Tells the model why its old_text was not found: the nearest lines, and where they first differ."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from rapidfuzz import fuzz, process

from agent.workspace.hunks import compare
from indexer.base.text import count, split_lines

_MOST_QUOTED = 40  # Lines.
_COMPARED_PLACES = 12
_COMPARED_LENGTH = 1500  # Characters.
_LEAST_LIKENESS = 60  # Of 100. The differences from a text that is less alike say nothing.
_MOST_DIFFERENCES = 3
_EXCERPT = 30  # Characters.
# A word with its combining accents, a run of one blank, or any other character.
_TOKEN = re.compile(r"[\w\u0300-\u036f\u3099\u309a]+| +|\t+|.", re.S)


class _Place(NamedTuple):
    likeness: float
    cell: int
    start: int


def describe_nearest(cells: Mapping[int, list[str]], old: str) -> str:
    wanted = split_lines(old)
    opening = "old_text was not found, and nothing changed."
    if re.match(r"\s*\d+\t", old):
        opening += " Leave out read_file's line numbers."
    places = [place for cell, lines in cells.items() for place in _likely_places(cell, lines, wanted)]
    if not places:
        return f"{opening} The file is empty."
    likeness, cell, start = max(places, key=lambda place: place.likeness)
    nearest = cells[cell][start : start + len(wanted)]
    differences = _differences(nearest, wanted, start + 1) if likeness >= _LEAST_LIKENESS else []
    quoted = nearest[:_MOST_QUOTED]
    where = f"{f'cell {cell}, ' if cell else ''}lines {start + 1}-{start + len(quoted)}"
    return "\n".join([" ".join([opening, *differences, f"The nearest text is at {where}:"]), *quoted])


def _likely_places(cell: int, lines: list[str], wanted: list[str]) -> list[_Place]:
    """Where lines like `wanted` start. Its longest line picks the few places that are compared."""
    anchor = max(range(len(wanted)), key=lambda at: len(wanted[at].strip()))
    alike = process.extract(wanted[anchor], lines, scorer=_likeness, processor=_plain, limit=_COMPARED_PLACES)
    wanted_text = _plain("\n".join(map(str.strip, wanted)))
    places = []
    for _, _, at in alike:
        start = max(at - anchor, 0)
        text = "\n".join(map(str.strip, lines[start : start + len(wanted)]))
        places.append(_Place(_likeness(wanted_text, _plain(text)), cell, start))
    return places


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text.strip()[:_COMPARED_LENGTH])


def _likeness(wanted: str, text: str, **_: object) -> float:
    """`wanted` may be only a part of the text. Of two that hold it equally well, the shorter is nearer."""
    whole = fuzz.ratio(wanted, text)
    return (
        max(whole, 0.9 * fuzz.partial_ratio(wanted, text) + 0.1 * whole) if len(text) > len(wanted) else whole
    )


def _differences(nearest: list[str], wanted: list[str], first_line: int) -> list[str]:
    """A sentence for each of the first differences."""
    real = _TOKEN.findall("\n".join(nearest))
    given = _TOKEN.findall("\n".join(wanted))
    sentences: dict[tuple[str, str], str] = {}
    for hunk in compare(real, given):
        has = "".join(real[hunk.old_start : hunk.old_end])
        instead = "".join(given[hunk.new_start : hunk.new_end])
        is_beyond_quote = not instead and hunk.new_start in (0, len(given))  # A quote may start in mid-line.
        if hunk.is_equal or is_beyond_quote:
            continue
        if hunk.new_start == 0:
            has = "".join(real[max(hunk.old_end - hunk.new_end, 0) : hunk.old_end])
        elif hunk.new_end == len(given):
            has = "".join(real[hunk.old_start : hunk.old_start + hunk.new_end - hunk.new_start])
        line = first_line + real[: hunk.old_start].count("\n")
        sentences.setdefault((has, instead), _sentence(line, has, instead))
        if len(sentences) == _MOST_DIFFERENCES:
            break
    return list(sentences.values())


def _sentence(line: int, has: str, instead: str) -> str:
    sentence = f"Line {line} has {_name(has, instead)} where old_text has {_name(instead, has)}"
    if unicodedata.normalize("NFC", has) == unicodedata.normalize("NFC", instead):
        form = "NFC" if unicodedata.is_normalized("NFC", has) else "NFD"
        return f"{sentence}: the same letters, in {form} form."
    return f"{sentence}."


def _name(text: str, other: str) -> str:
    """A short text, in words that show how it differs from the other where the eye would not."""
    for blank, noun in ((" ", "space"), ("\t", "tab"), ("\n", "line break")):
        if text and not text.strip(blank):
            return count(len(text), noun)
    unusual = [
        character for character in dict.fromkeys(text) if not character.isascii() and character not in other
    ]
    names = [f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip() for character in unusual[:2]]
    excerpt = repr(text[:_EXCERPT]) if text else "nothing"
    return f"{excerpt} ({', '.join(names)})" if names else excerpt

"""Finds the text that an edit means, or says what the model needs to try again."""

import os
import re
import unicodedata
from collections.abc import Mapping
from itertools import accumulate, islice
from typing import NamedTuple

from rapidfuzz import fuzz, process

from agent.errors import ToolError
from agent.workspace.diff import diff_hunks
from agent.workspace.masked_text import MaskedText
from agent.workspace.textfile import Splice
from indexer.common.text import normalize_newlines, pluralize, split_lines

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


def describe_closest_match(cells: Mapping[int, list[str]], old: str) -> str:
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
    for hunk in diff_hunks(real, given):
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
            return pluralize(len(text), noun)
    unusual = [
        character for character in dict.fromkeys(text) if not character.isascii() and character not in other
    ]
    names = [f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip() for character in unusual[:2]]
    excerpt = repr(text[:_EXCERPT]) if text else "nothing"
    return f"{excerpt} ({', '.join(names)})" if names else excerpt


_MOST_LISTED = 10  # Matches that a refusal lists.
_LINE_WIDTH = 200  # Characters of a line that are listed.


class NotFound(ToolError):
    """The text to replace is nowhere in the file."""


def find_splices(
    cells: Mapping[int, MaskedText], old: str, new: str, replace_all: bool
) -> dict[int, list[Splice]]:
    """The splices that put `new` for `old` in the real text of each cell. Only a notebook has more than cell 0."""
    old = normalize_newlines(old)
    new = normalize_newlines(new)
    if not old.strip():
        raise ToolError("old_text is empty. Quote the text to replace, or use write_file for a new file.")
    if old == new:
        raise ToolError("old_text and new_text are the same.")
    found = _matches(cells, old, new)
    total = sum(map(len, found.values()))
    if not total:
        raise NotFound(
            describe_closest_match({cell: split_lines(text.shown) for cell, text in cells.items()}, old)
        )
    if total > 1 and not replace_all:
        rows = (_row(cell, cells[cell].shown, splice.start) for cell in found for splice in found[cell])
        listed = "\n".join(islice(rows, _MOST_LISTED))
        raise ToolError(
            f"old_text matches {total} places. Add lines around it, or set replace_all.\n{listed}"
        )
    return {cell: cells[cell].unmask(_disjoint(splices)) for cell, splices in found.items() if splices}


def _matches(cells: Mapping[int, MaskedText], old: str, new: str) -> dict[int, list[Splice]]:
    """Matches in what the model is shown, so that none falls within a secret. An exact one comes first."""
    for find in (_exact_matches, _reindented_matches):
        found = {
            cell: [splice for splice in find(text.shown, old, new) if not text.cuts_mask(splice)]
            for cell, text in cells.items()
        }
        if any(found.values()):
            return found
    return {}


def _row(cell: int, text: str, offset: int) -> str:
    number = text.count("\n", 0, offset) + 1
    place = f"cell {cell}, line {number}" if cell else number
    return f"{place}: {split_lines(text)[number - 1][:_LINE_WIDTH]}"


def _disjoint(splices: list[Splice]) -> list[Splice]:
    kept = splices[:1]
    for splice in splices[1:]:
        if splice.start >= kept[-1].end:
            kept.append(splice)
    return kept


def _exact_matches(text: str, old: str, new: str) -> list[Splice]:
    found = []
    start = text.find(old)
    while start >= 0:
        indentation = _indentation_before(text, start)
        if indentation and _needs_reindenting(indentation, old, new):
            return []
        found.append(Splice(start, start + len(old), new))
        start = text.find(old, start + 1)
    return found


def _indentation_before(text: str, offset: int) -> str:
    """Empty unless only blanks precede the offset. It looks no further back, since a line can be a whole file."""
    start = offset
    while start and text[start - 1] in " \t":
        start -= 1
    return text[start:offset] if not start or text[start - 1] == "\n" else ""


def _needs_reindenting(indentation: str, old: str, new: str) -> bool:
    """Whether one line that becomes several leaves out its indentation, so that the new lines lack it too."""
    if "\n" in old.rstrip("\n") or "\n" not in new.rstrip("\n"):
        return False
    if old[0] in " \t":
        return True
    lines = [line for line in new.split("\n") if line.strip()]
    if len(lines) < 2:
        return False
    first, second = lines[:2]
    depth = len(_margin([second]))
    if first.rstrip().endswith((":", "{", "(", "[")):
        depth -= 1  # The second line belongs deeper than the first.
    if depth >= len(indentation) or second.strip()[0] in ")]}":
        return False
    if new.split("\n")[1] == second and not _margin([second]):
        return True
    raise ToolError(f"That line is indented by {indentation!r}. Start both texts with their indentation.")


def _reindented_matches(text: str, old: str, new: str) -> list[Splice]:
    """Whole lines that differ from `old` by one indentation throughout, or by trailing blanks."""
    lines = split_lines(text)
    stripped = [line.strip() for line in lines]
    offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    wanted = split_lines(old)
    wanted_stripped = [line.strip() for line in wanted]
    found = []
    for first in range(len(lines) - len(wanted) + 1):
        last = first + len(wanted)
        if stripped[first:last] != wanted_stripped or _dedented(lines[first:last]) != _dedented(wanted):
            continue
        end = offsets[last] if old.endswith("\n") else offsets[last] - 1
        given_margin = _margin(wanted)
        real_margin = _margin(lines[first:last])
        replacement = "\n".join(_reindent(line, given_margin, real_margin) for line in new.split("\n"))
        found.append(Splice(offsets[first], min(end, len(text)), replacement))
    return found


def _margin(lines: list[str]) -> str:
    """The indentation that all the lines share."""
    return os.path.commonprefix([line[: len(line) - len(line.lstrip())] for line in lines if line.strip()])


def _dedented(lines: list[str]) -> list[str]:
    width = len(_margin(lines))
    return [line[width:].rstrip() for line in lines]


def _reindent(line: str, given_margin: str, real_margin: str) -> str:
    if not line.strip():
        return ""
    shared = len(os.path.commonprefix([given_margin, real_margin]))
    surplus = given_margin[shared:]
    shifted = real_margin[shared:] + line.removeprefix(surplus)
    starts_mixing = _mixes_tabs_and_spaces(_margin([shifted])) and not _mixes_tabs_and_spaces(real_margin)
    if not line.startswith(surplus) or starts_mixing:
        raise ToolError(
            f"The file indents these lines with {real_margin!r}. Give both texts with its exact indentation."
        )
    return shifted


def _mixes_tabs_and_spaces(margin: str) -> bool:
    return " " in margin and "\t" in margin

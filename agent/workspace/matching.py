"""Finds the text that an edit means, or says what the model needs to try again."""

import json
import os
import re
from difflib import SequenceMatcher
from itertools import accumulate

from agent.errors import ToolError
from agent.workspace.textfile import Splice
from indexer.base.text import split_lines, unify_newlines

_MOST_LISTED = 10  # Matches that a refusal lists.
_MOST_QUOTED = 40  # Lines of the nearest text that a refusal quotes.
_LINE_WIDTH = 200  # Characters of a line that are listed, or compared.
_COMPARED_PLACES = 12
_COMPARED_LENGTH = 1500


def find_splices(text: str, shown: list[str], old: str, new: str, replace_all: bool) -> list[Splice]:
    """The splices that put `new` for `old`. A refusal quotes from `shown`, the text's masked lines."""
    old = unify_newlines(old)
    new = unify_newlines(new)
    if not old.strip():
        raise ToolError("old_text is empty. Quote the text to replace, or use write_file for a new file.")
    if old == new:
        raise ToolError("old_text and new_text are the same.")
    found = _exact_matches(text, old, new) or _reindented_matches(text, old, new)
    if not found:
        raise ToolError(_describe_nearest(shown, old))
    if len(found) > 1 and not replace_all:
        numbers = [text.count("\n", 0, splice.start) + 1 for splice in found[:_MOST_LISTED]]
        lines = "\n".join(f"{number}: {shown[number - 1][:_LINE_WIDTH]}" for number in numbers)
        raise ToolError(
            f"old_text matches {len(found)} places. Add lines around it, or set replace_all.\n{lines}"
        )
    disjoint = found[:1]
    for splice in found[1:]:
        if splice.start >= disjoint[-1].end:
            disjoint.append(splice)
    return disjoint


def spelled_in_notebook(text: str, old: str, new: str) -> tuple[str, str]:
    """A cell's old and new text, as they are spelled in the notebook's JSON."""
    for ascii_only in (False, True):
        lines = [re.escape(_json_string(line, ascii_only)) for line in old.split("\n")]
        if found := re.search(r'\\n(?:",\s*")?'.join(lines), text):
            return found[0], _json_string(new, ascii_only)
    return old, new


def _json_string(text: str, ascii_only: bool) -> str:
    return json.dumps(text, ensure_ascii=ascii_only)[1:-1]


def _exact_matches(text: str, old: str, new: str) -> list[Splice]:
    found = []
    start = text.find(old)
    while start >= 0:
        line_before = text[text.rfind("\n", 0, start) + 1 : start]
        if line_before.isspace() and _needs_reindenting(line_before, old, new):
            return []
        found.append(Splice(start, start + len(old), new))
        start = text.find(old, start + 1)
    return found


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


def _describe_nearest(lines: list[str], old: str) -> str:
    wanted = [line.strip() for line in split_lines(old)]
    start = _nearest_start([line.strip() for line in lines], wanted)
    nearest = lines[start : start + min(len(wanted), _MOST_QUOTED)]
    advice = " Leave out read_file's line numbers." if re.match(r"\s*\d+\t", old) else ""
    return (
        f"old_text was not found, and nothing changed.{advice} "
        f"The nearest text is at lines {start + 1}-{start + len(nearest)}:\n" + "\n".join(nearest)
    )


def _nearest_start(lines: list[str], wanted: list[str]) -> int:
    """Where the lines most like `wanted` start. Its longest line picks the few places that are compared."""
    anchor = max(range(len(wanted)), key=lambda at: len(wanted[at]))
    matcher = SequenceMatcher(None, b=wanted[anchor][:_LINE_WIDTH])
    wanted_text = "\n".join(wanted)[:_COMPARED_LENGTH]

    def likeness_to_anchor(at: int) -> float:
        matcher.set_seq1(lines[at][:_LINE_WIDTH])
        return matcher.quick_ratio()

    def likeness_from(start: int) -> float:
        text = "\n".join(lines[start : start + len(wanted)])[:_COMPARED_LENGTH]
        return SequenceMatcher(None, text, wanted_text, autojunk=False).ratio()

    anchors = sorted(range(len(lines)), key=likeness_to_anchor, reverse=True)[:_COMPARED_PLACES]
    return max((max(at - anchor, 0) for at in anchors), key=likeness_from, default=0)

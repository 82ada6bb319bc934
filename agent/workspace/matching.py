"""Finds an edit's `old_text` in a file. If it is not there, describes the closest match and how it differs."""

import os
import re
import unicodedata
from collections.abc import Mapping
from itertools import accumulate, islice
from typing import NamedTuple

from rapidfuzz import fuzz, process

from agent.errors import ToolError
from agent.workspace.masked_text import MaskedText
from agent.workspace.textfile import Splice
from indexer.common.line_diff import diff_hunks
from indexer.common.text import normalize_newlines, pluralize, split_lines

_MAX_LISTED_MATCHES = 10
_MAX_LISTED_LINE_LENGTH = 200
_MAX_QUOTED_LINES = 40
_MAX_CANDIDATES = 12
_MAX_COMPARED_LENGTH = 1500
_MIN_SIMILARITY = 60  # Out of 100. Differences from a less similar text are not informative.
_MAX_DIFFERENCES = 3
_MAX_EXCERPT_LENGTH = 30
# A word with its combining accents, a run of spaces or of tabs, or any other character.
_TOKEN = re.compile(r"[\w\u0300-\u036f\u3099\u309a]+| +|\t+|.", re.S)


class TextNotFoundError(ToolError):
    """The text to replace is not in the file."""


def find_splices(
    cells: Mapping[int, MaskedText], old: str, new: str, replace_all: bool
) -> dict[int, list[Splice]]:
    """Return, for each cell, the splices of its unmasked text that replace `old` with `new`."""
    old = normalize_newlines(old)
    new = normalize_newlines(new)
    if not old.strip():
        raise ToolError("old_text is empty. Quote the text to replace, or use write_file for a new file.")
    if old == new:
        raise ToolError("old_text and new_text are the same.")
    matches = _find_matches(cells, old, new)
    total = sum(map(len, matches.values()))
    if not total:
        lines = {cell: split_lines(text.masked) for cell, text in cells.items()}
        raise TextNotFoundError(describe_closest_match(lines, old))
    if total > 1 and not replace_all:
        rows = (
            _describe_line(cell, cells[cell].masked, splice.start)
            for cell in matches
            for splice in matches[cell]
        )
        listed = "\n".join(islice(rows, _MAX_LISTED_MATCHES))
        raise ToolError(
            f"old_text matches {total} places. Add lines around it, or set replace_all.\n{listed}"
        )
    return {
        cell: text.unmask(
            [_keep_line_breaks(text.masked, splice) for splice in _drop_overlaps(matches[cell])]
        )
        for cell, text in cells.items()
        if matches[cell]
    }


def _find_matches(cells: Mapping[int, MaskedText], old: str, new: str) -> dict[int, list[Splice]]:
    """Match exactly, or else ignoring indentation. The masked text is searched, so no match is in a secret."""
    for find in (_exact_matches, _reindented_matches):
        matches = {
            cell: [splice for splice in find(text.masked, old, new) if not text.splits_mask(splice)]
            for cell, text in cells.items()
        }
        if any(matches.values()):
            return matches
    return {}


def _describe_line(cell: int, text: str, offset: int) -> str:
    number = text.count("\n", 0, offset) + 1
    location = f"cell {cell}, line {number}" if cell else number
    return f"{location}: {split_lines(text)[number - 1][:_MAX_LISTED_LINE_LENGTH]}"


def _drop_overlaps(splices: list[Splice]) -> list[Splice]:
    kept = splices[:1]
    for splice in splices[1:]:
        if splice.start >= kept[-1].end:
            kept.append(splice)
    return kept


def _keep_line_breaks(text: str, splice: Splice) -> Splice:
    """Keep a line break at either end of the match if dropping it would join a line that was not quoted."""
    start, end, new = splice
    keeps_last_break = new.rstrip(" \t").endswith("\n")
    if not keeps_last_break and end < len(text):
        end -= len(_indent_before(text, end))  # The next line keeps its indentation.
    indent = _indent_before(text, start)
    starts_line = bool(indent) or not start or text[start - 1] == "\n"
    if text[end - 1] == "\n" and starts_line and not new.strip(" \t"):
        return Splice(start - len(indent), end, "")  # Whole lines are deleted, with their indentation.
    if text[end - 1] == "\n" and end < len(text) and not keeps_last_break:
        new += "\n"
    leaves_text = new.strip(" \t") or text[end : end + 1] not in ("", "\n")
    starts_with_break = text[start:end].lstrip(" \t").startswith("\n")
    if starts_with_break and not starts_line and leaves_text and not new.lstrip(" \t").startswith("\n"):
        new = "\n" + new
    if new != splice.replacement and new.replace(" ", "") == text[start:end].replace(" ", ""):
        raise ToolError("That would only join two lines. To do so, quote both of them in old_text.")
    return Splice(start, end, new)


def _exact_matches(text: str, old: str, new: str) -> list[Splice]:
    matches = []
    start = text.find(old)
    while start >= 0:
        indent = _indent_before(text, start)
        if indent and _needs_reindenting(indent, old, new):
            return []
        matches.append(Splice(start, start + len(old), new))
        start = text.find(old, start + 1)
    return matches


def _indent_before(text: str, offset: int) -> str:
    """Return the whitespace before an offset if it starts the line, else ""."""
    start = offset
    while start and text[start - 1] in " \t":  # Not `rfind`: a minified file is one very long line.
        start -= 1
    return text[start:offset] if not start or text[start - 1] == "\n" else ""


def _needs_reindenting(indent: str, old: str, new: str) -> bool:
    """Return whether one line, quoted without its indentation, becomes several that also lack it."""
    if "\n" in old.rstrip("\n") or "\n" not in new.rstrip("\n"):
        return False
    if old[0] in " \t":
        return True
    lines = [line for line in new.split("\n") if line.strip()]
    if len(lines) < 2:
        return False
    first, second = lines[:2]
    second_indent = _common_indent([second])
    depth = len(second_indent)
    if first.rstrip().endswith((":", "{", "(", "[")):
        depth -= 1  # The second line belongs deeper than the first.
    if depth >= len(indent) or second.strip()[0] in ")]}":
        return False
    if new.split("\n")[1] == second and not second_indent:
        return True
    raise ToolError(f"That line is indented by {indent!r}. Start both texts with their indentation.")


def _reindented_matches(text: str, old: str, new: str) -> list[Splice]:
    """Match whole lines that differ from `old` only by a constant indentation or trailing whitespace."""
    lines = split_lines(text)
    stripped = [line.strip() for line in lines]
    offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    old_lines = split_lines(old)
    old_stripped = [line.strip() for line in old_lines]
    matches = []
    for first in range(len(lines) - len(old_lines) + 1):
        last = first + len(old_lines)
        if stripped[first:last] != old_stripped or _dedent(lines[first:last]) != _dedent(old_lines):
            continue
        end = offsets[last] if old.endswith("\n") else offsets[last] - 1
        quoted_indent = _common_indent(old_lines)
        file_indent = _common_indent(lines[first:last])
        replacement = "\n".join(_reindent(line, quoted_indent, file_indent) for line in new.split("\n"))
        matches.append(Splice(offsets[first], min(end, len(text)), replacement))
    return matches


def _common_indent(lines: list[str]) -> str:
    return os.path.commonprefix([line[: len(line) - len(line.lstrip())] for line in lines if line.strip()])


def _dedent(lines: list[str]) -> list[str]:
    width = len(_common_indent(lines))
    return [line[width:].rstrip() for line in lines]


def _reindent(line: str, quoted_indent: str, file_indent: str) -> str:
    if not line.strip():
        return ""
    shared = len(os.path.commonprefix([quoted_indent, file_indent]))
    excess = quoted_indent[shared:]
    shifted = file_indent[shared:] + line.removeprefix(excess)
    is_mixed = _mixes_tabs_and_spaces(_common_indent([shifted]))
    if not line.startswith(excess) or (is_mixed and not _mixes_tabs_and_spaces(file_indent)):
        raise ToolError(
            f"The file indents these lines with {file_indent!r}. Give both texts with its exact indentation."
        )
    return shifted


def _mixes_tabs_and_spaces(indent: str) -> bool:
    return " " in indent and "\t" in indent


class _FuzzyMatch(NamedTuple):
    similarity: float
    cell: int
    start: int  # The index of its first line.


def describe_closest_match(cells: Mapping[int, list[str]], old: str) -> str:
    """Tell the model that `old` was not found, quoting the most similar lines and their first differences."""
    old_lines = split_lines(old)
    opening = "old_text was not found, and nothing changed."
    if re.match(r"\s*\d+\t", old):
        opening += " Leave out read_file's line numbers."
    matches = [match for cell, lines in cells.items() for match in _fuzzy_matches(cell, lines, old_lines)]
    if not matches:
        return f"{opening} The file is empty."
    similarity, cell, start = max(matches, key=lambda match: match.similarity)
    closest = cells[cell][start : start + len(old_lines)]
    differences = _differences(closest, old_lines, start + 1) if similarity >= _MIN_SIMILARITY else []
    quoted = closest[:_MAX_QUOTED_LINES]
    location = f"{f'cell {cell}, ' if cell else ''}lines {start + 1}-{start + len(quoted)}"
    return "\n".join([" ".join([opening, *differences, f"The closest text is at {location}:"]), *quoted])


def _fuzzy_matches(cell: int, lines: list[str], old_lines: list[str]) -> list[_FuzzyMatch]:
    """Score a few candidate positions, chosen by their similarity to the longest of `old_lines`."""
    anchor = max(range(len(old_lines)), key=lambda i: len(old_lines[i].strip()))
    similar_lines = process.extract(
        old_lines[anchor], lines, scorer=_similarity, processor=_normalize, limit=_MAX_CANDIDATES
    )
    old_text = _normalize("\n".join(map(str.strip, old_lines)))
    matches = []
    for _, _, index in similar_lines:
        start = max(index - anchor, 0)
        text = "\n".join(map(str.strip, lines[start : start + len(old_lines)]))
        matches.append(_FuzzyMatch(_similarity(old_text, _normalize(text)), cell, start))
    return matches


def _normalize(text: str) -> str:
    return unicodedata.normalize("NFKC", text.strip()[:_MAX_COMPARED_LENGTH])


def _similarity(old_text: str, text: str, **_: object) -> float:
    """Score from 0 to 100. `old_text` may match only part of `text`; a shorter `text` then scores higher."""
    full = fuzz.ratio(old_text, text)
    if len(text) <= len(old_text):
        return full
    return max(full, 0.9 * fuzz.partial_ratio(old_text, text) + 0.1 * full)


def _differences(file_lines: list[str], old_lines: list[str], first_line: int) -> list[str]:
    """Return a sentence for each of the first few differences."""
    file_tokens = _TOKEN.findall("\n".join(file_lines))
    quoted_tokens = _TOKEN.findall("\n".join(old_lines))
    sentences: dict[tuple[str, str], str] = {}
    for hunk in diff_hunks(file_tokens, quoted_tokens):
        actual = "".join(file_tokens[hunk.old_start : hunk.old_end])
        quoted = "".join(quoted_tokens[hunk.new_start : hunk.new_end])
        # The quote may start or end in the middle of a line.
        is_outside_quote = not quoted and hunk.new_start in (0, len(quoted_tokens))
        if hunk.is_equal or is_outside_quote:
            continue
        if hunk.new_start == 0:
            actual = "".join(file_tokens[max(hunk.old_end - hunk.new_end, 0) : hunk.old_end])
        elif hunk.new_end == len(quoted_tokens):
            actual = "".join(file_tokens[hunk.old_start : hunk.old_start + hunk.new_end - hunk.new_start])
        line = first_line + file_tokens[: hunk.old_start].count("\n")
        sentences.setdefault((actual, quoted), _describe_difference(line, actual, quoted))
        if len(sentences) == _MAX_DIFFERENCES:
            break
    return list(sentences.values())


def _describe_difference(line: int, actual: str, quoted: str) -> str:
    sentence = f"Line {line} has {_describe_text(actual, quoted)} where old_text has {_describe_text(quoted, actual)}"
    if unicodedata.normalize("NFC", actual) == unicodedata.normalize("NFC", quoted):
        form = "NFC" if unicodedata.is_normalized("NFC", actual) else "NFD"
        return f"{sentence}: the same letters, in {form} form."
    return f"{sentence}."


def _describe_text(text: str, other: str) -> str:
    """Describe a short text so that invisible or look-alike differences from `other` are explicit."""
    for whitespace, noun in ((" ", "space"), ("\t", "tab"), ("\n", "line break")):
        if text and not text.strip(whitespace):
            return pluralize(len(text), noun)
    unusual = [char for char in dict.fromkeys(text) if not char.isascii() and char not in other]
    names = [f"U+{ord(char):04X} {unicodedata.name(char, '')}".strip() for char in unusual[:2]]
    excerpt = repr(text[:_MAX_EXCERPT_LENGTH]) if text else "nothing"
    return f"{excerpt} ({', '.join(names)})" if names else excerpt

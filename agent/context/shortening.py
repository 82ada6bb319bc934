"""Fits instructions into their share of the window. A long file gives its head, and the headings of the rest."""

import re
from pathlib import Path
from typing import NamedTuple

from agent.context.instructions import first_line_of
from agent.sizes import size_of

_HEADING = re.compile(r"(?P<level>#{1,6}) +\S")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_FENCE = re.compile(r" *(```|~~~)")
_LONGEST_HEADING = 80
_HEADINGS_SHARE = 0.4
_NOTE_SIZE = 110  # Bytes, besides the file's name.


class Fitted(NamedTuple):
    text: str
    warning: str = ""  # For the user, if the text was shortened.


class _Heading(NamedTuple):
    level: int
    number: int
    text: str


def share_out(root: Path, texts: dict[str, str], limit: int) -> dict[str, Fitted]:
    """Each text within an equal share of `limit` bytes. What a short one leaves goes to the longer ones."""
    fitted: dict[str, Fitted] = {}
    for name in sorted(texts, key=lambda name: size_of(texts[name])):
        fitted[name] = fit(root, name, texts[name], limit // (len(texts) - len(fitted)))
        limit -= size_of(fitted[name].text)
    return {name: fitted[name] for name in texts}


def fit(root: Path, name: str, text: str, limit: int) -> Fitted:
    """One file's instructions within `limit` bytes."""
    if size_of(text) <= limit:
        return Fitted(text)
    first_line = first_line_of(root, name, text)
    limit = max(limit - _NOTE_SIZE - size_of(name), 0)
    lines = text.split("\n")
    headings = _headings(lines, first_line) if first_line else []
    index_size = min(size_of(_index(headings, limit)), int(limit * _HEADINGS_SHARE))
    head = text.encode()[: limit - index_size].decode(errors="ignore")
    whole_lines = head.count("\n")
    head, _, _ = head.rpartition("\n" if whole_lines else " ")  # Half of a secret would not be masked.
    warning = f"The model's window has room for only {whole_lines:,} of the {len(lines):,} lines of {name}."
    if not first_line:  # The user's own files are beyond the model's tools.
        return Fitted(f"{head}\n[mc] The rest is left out, for lack of room.", warning)
    cut = first_line + whole_lines
    note = f"[mc] Lines {cut}-{first_line + len(lines) - 1} of {name} are left out. Use read_file for those that apply."
    index = _index([heading for heading in headings if heading.number >= cut], index_size)
    return Fitted(
        "\n".join(filter(None, [head, note, index])), f"{warning} It is told where to read the rest."
    )


def _headings(lines: list[str], first_line: int) -> list[_Heading]:
    headings = []
    is_code = False
    for position, line in enumerate(lines):
        number = first_line + position
        if _FENCE.match(line):
            is_code = not is_code
        elif is_code:
            continue
        elif marked := _HEADING.match(line):
            headings.append(_Heading(len(marked["level"]), number, line))
        elif _UNDERLINE.fullmatch(line) and position and lines[position - 1].strip():
            headings.append(_Heading(1 if line.startswith("=") else 2, number - 1, lines[position - 1]))
    return headings


def _index(headings: list[_Heading], size: int) -> str:
    """Headings with their lines, in order. Where not all fit, the higher ones do."""
    rows = {}
    for heading in sorted(headings):
        row = f"{heading.number}\t{heading.text[:_LONGEST_HEADING]}"
        size -= size_of(row) + 1
        if size < -1:  # The last row needs no line break.
            break
        rows[heading.number] = row
    return "\n".join(rows[number] for number in sorted(rows))

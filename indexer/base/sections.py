"""A file as mc shows it to anyone: decoded, with secrets masked, a notebook as its cells."""

import json
from typing import NamedTuple

from indexer.base.errors import Skipped
from indexer.base.languages import detect_language
from indexer.base.paths import is_notebook
from indexer.base.secrets import Masker
from indexer.base.text import decode, encodable, is_binary, unify_newlines

_PRINT_FILE_MARKS = (b"%PDF", b"%!PS", b"%FDF-")  # Such a file may be plain text, under any name.
_CONTROL_BYTES = bytes([*range(8), *range(14, 27), *range(28, 32)])
# The share of control characters that text may have, with and without a language's extension.
_STRAY_IN_SOURCE = 0.1
_STRAY_IN_TEXT = 0.01


class Section(NamedTuple):
    """A run of lines that count from 1: a whole file, or one cell of a notebook."""

    cell: int  # From 1 in a notebook, else 0.
    language: str
    text: str


def sections_of(path: str, data: bytes, masker: Masker) -> list[Section]:
    if data.startswith(_PRINT_FILE_MARKS):
        raise Skipped("it is a PDF or PostScript file")
    if is_binary_file(path, data):
        raise Skipped("it is binary (or UTF-16 with no byte order mark)")
    text = decode(data).text
    sections = _cells(text) if is_notebook(path) else [Section(0, detect_language(path, text), text)]
    return [section._replace(text=masker.mask(section.text)) for section in sections]


def is_binary_file(path: str, data: bytes) -> bool:
    """Unlike git's rule, this lets UTF-8 text have a stray NUL, as in a string."""
    if not is_binary(data):
        return False
    try:
        data.decode()
    except UnicodeDecodeError:
        return True
    controls = len(data) - len(data.translate(None, _CONTROL_BYTES))
    allowed = _STRAY_IN_TEXT if detect_language(path) == "text" else _STRAY_IN_SOURCE
    return controls > allowed * len(data)


def _cells(text: str) -> list[Section]:
    try:
        notebook = json.loads(text)
        code = str(notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")).lower()
        return [
            Section(
                number,
                code if cell["cell_type"] == "code" else "markdown",
                encodable(unify_newlines("".join(cell["source"]))),
            )
            for number, cell in enumerate(notebook["cells"], 1)
        ]
    except (ValueError, KeyError, TypeError, AttributeError):  # In mid-merge, say. Its text is still there.
        return [Section(0, "text", text)]

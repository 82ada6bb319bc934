"""A file as mc shows it to anyone: decoded, with secrets masked, a notebook as its cells."""

import json
from typing import NamedTuple

from indexer.base.errors import Skipped
from indexer.base.languages import detect_language
from indexer.base.paths import is_notebook
from indexer.base.secrets import Masker
from indexer.base.text import decode, encodable, is_binary, unify_newlines


class Section(NamedTuple):
    """A run of lines that count from 1: a whole file, or one cell of a notebook."""

    cell: int  # From 1 in a notebook, else 0.
    language: str
    text: str


def sections_of(path: str, data: bytes, masker: Masker) -> list[Section]:
    if is_binary(data):
        raise Skipped("it is binary (or UTF-16 with no byte order mark)")
    text = decode(data).text
    sections = _cells(text) if is_notebook(path) else [Section(0, detect_language(path, text), text)]
    return [section._replace(text=masker.mask(section.text)) for section in sections]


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

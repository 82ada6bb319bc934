"""Why a listed file stays out of the index."""

import json
import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

from indexer.common.errors import SkippedFileError, raise_if_transient
from indexer.common.file_types import detect_language, is_notebook
from indexer.common.secrets.credential_files import is_credential_file
from indexer.common.secrets.masking import Masker
from indexer.common.text import decode, is_binary, normalize_newlines, replace_surrogates

_LOCK = re.compile(
    r".*(\.lock|\.lockb|\.lockfile|[.-]lock\.(json|ya?ml))|go\.sum|npm-shrinkwrap\.json|package\.resolved",
    re.I,
)
_GENERATED = re.compile(r".*(\.min\.(js|mjs|css)|\.(js|mjs|css|ts)\.map)", re.I)
_MEDIA = re.compile(r".*\.(svg|pdf|eps|ps)", re.I)  # Often plain text, but nothing that anyone reads.
_TEMPORARY = re.compile(r".*(~|\.sw[a-p]|\.te?mp(\.[\d.]+)?|___jb_(tmp|old)___|\.crswap)|\.#.*|#.*#", re.I)
_REASONS_BY_NAME = {
    _LOCK: "it is a lock file",
    _GENERATED: "it is minified or a source map",
    _MEDIA: "it is an image or a print file",
    _TEMPORARY: "it is an editor's temporary file",
}
_MINIFIABLE = (".js", ".mjs", ".cjs", ".css", ".json", ".html", ".xml")
_SMALLEST_MINIFIED = 5000  # Characters.
_MINIFIED_LINE = 1000  # The mean length of a line, in a language that is often minified.
_DATA_LINE = 50_000  # The same, in any other.
NOTEBOOK_ALLOWANCE = 20  # Most of a notebook is output, which is not indexed.


def read_indexable(root: Path, path: str, max_size: int) -> bytes:
    """The bytes of a file that passes every rule which needs no decoding."""
    check_name(path)
    file = root / path
    _check_not_linked(root, file)
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise SkippedFileError("it is not a regular file")
        check_size(path, status.st_size, max_size)
        return file.read_bytes()
    except OSError as error:
        raise_if_transient(error, path)
        raise SkippedFileError(f"it cannot be read: {error.strerror}") from None


def is_minified(path: str, text: str) -> bool:
    mean_line = len(text) / (text.count("\n") + 1)
    limit = _MINIFIED_LINE if path.lower().endswith(_MINIFIABLE) else _DATA_LINE
    return mean_line > limit and len(text) > _SMALLEST_MINIFIED


def check_name(path: str) -> None:
    if replace_surrogates(path) != path:
        raise SkippedFileError("its name is not valid UTF-8")
    name = os.path.basename(path)
    for pattern, reason in _REASONS_BY_NAME.items():
        if pattern.fullmatch(name):
            raise SkippedFileError(reason)
    if is_credential_file(path):
        raise SkippedFileError("it is a key or `.env` file, or holds other credentials")


def check_size(path: str, size: int, max_size: int) -> None:
    limit = max_size * NOTEBOOK_ALLOWANCE if is_notebook(path) else max_size
    if size > limit:
        raise SkippedFileError(f"it has {size:,} bytes, over the limit of {limit:,} (max_file_size)")


def _check_not_linked(root: Path, file: Path) -> None:
    target = Path(os.path.realpath(file))
    if not target.is_relative_to(root):
        raise SkippedFileError("it is a link that leaves the root")
    if target != file:
        raise SkippedFileError(f"it is a link to {replace_surrogates(str(target.relative_to(root)))}")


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


def decode_sections(path: str, data: bytes, masker: Masker) -> list[Section]:
    if data.startswith(_PRINT_FILE_MARKS):
        raise SkippedFileError("it is a PDF or PostScript file")
    if is_binary_file(path, data):
        raise SkippedFileError("it is binary (or UTF-16 with no byte order mark)")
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
                replace_surrogates(normalize_newlines("".join(cell["source"]))),
            )
            for number, cell in enumerate(notebook["cells"], 1)
        ]
    except (ValueError, KeyError, TypeError, AttributeError):  # In mid-merge, say. Its text is still there.
        return [Section(0, "text", text)]

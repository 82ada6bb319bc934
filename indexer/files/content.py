"""Decide whether a listed file is skipped, and decode the others into masked text."""

import json
import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

from indexer.common.errors import SkipKind, SkippedFileError, raise_if_transient
from indexer.common.file_types import detect_language, is_notebook
from indexer.common.paths import parents, real_path
from indexer.common.secrets.credential_files import is_credential_file
from indexer.common.secrets.masking import Masker
from indexer.common.text import decode, is_binary, normalize_newlines, replace_surrogates

_LOCK_FILE = re.compile(
    r".*(\.lock|\.lockb|\.lockfile|[.-]lock\.(json|ya?ml))|go\.sum|npm-shrinkwrap\.json|package\.resolved",
    re.I,
)
_BUNDLE = re.compile(r".*(\.min\.(js|mjs|css)|\.(js|mjs|css|ts)\.map)", re.I)
_MEDIA = re.compile(r".*\.(svg|pdf|eps|ps)", re.I)  # Often plain text, but not written for people.
_TEMPORARY = re.compile(r".*(~|\.sw[a-p]|\.te?mp(\.[\d.]+)?|___jb_(tmp|old)___|\.crswap)|\.#.*|#.*#", re.I)
_SKIP_REASONS = {
    _LOCK_FILE: "it is a lock file",
    _BUNDLE: "it is minified or a source map",
    _MEDIA: "it is an image or a print file",
    _TEMPORARY: "it is an editor's temporary file",
}
_NOTEBOOK_SIZE_FACTOR = 20  # Most of a notebook is output, which is not indexed.

_OFTEN_MINIFIED = (".js", ".mjs", ".cjs", ".css", ".json", ".html", ".xml")
_MIN_MINIFIED_LENGTH = 5000
_MAX_MEAN_LINE_IF_OFTEN_MINIFIED = 1000
_MAX_MEAN_LINE = 50_000

_PRINT_FILE_SIGNATURES = (b"%PDF", b"%!PS", b"%FDF-")  # Such a file can be plain text and have any name.
_CONTROL_BYTES = bytes([*range(8), *range(14, 27), *range(28, 32)])
_MAX_CONTROL_RATIO_IN_CODE = 0.1
_MAX_CONTROL_RATIO_IN_TEXT = 0.01


class UnreadableFileError(SkippedFileError):
    """A file is skipped though somebody may need its content, so a review without it is incomplete."""


class Section(NamedTuple):
    """Text whose line numbers start at 1: a whole file, or one cell of a notebook."""

    cell: int  # From 1 in a notebook, otherwise 0.
    language: str
    text: str


def read_indexable(root: Path, path: str, max_size: int) -> bytes:
    """Return a file's bytes, or raise `SkippedFileError` because of its name, type or size."""
    check_name(path)
    file = root / path
    if any(os.path.islink(f"{root}/{part}") for part in (path, *parents(path)) if part):
        raise _link_error(root, real_path(file))
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise SkippedFileError("it is not a regular file")
        with file.open("rb") as stream:
            check_size(path, status.st_size, max_size, stream.peek())
            return stream.read()
    except OSError as error:
        raise_if_transient(error, path)
        raise UnreadableFileError(f"it cannot be read: {error.strerror}") from None


def decode_sections(path: str, data: bytes, masker: Masker) -> list[Section]:
    """Return a file's text with secrets masked, or raise `SkippedFileError` if it is not text."""
    if data.startswith(_PRINT_FILE_SIGNATURES):
        raise SkippedFileError("it is a PDF or PostScript file")
    if is_binary_file(path, data):
        raise SkippedFileError("it is binary (or UTF-16 with no byte order mark)")
    text = decode(data).text
    sections = _notebook_cells(text) if is_notebook(path) else [Section(0, detect_language(path, text), text)]
    return [section._replace(text=masker.mask(section.text)) for section in sections]


def guessed_encoding(data: bytes) -> str:
    """Return the encoding that a text file is read in, or "" if it is valid Unicode."""
    return "" if data.isascii() or (decoded := decode(data)).is_unicode else decoded.encoding


def check_name(path: str) -> None:
    """Raise `SkippedFileError` if the path alone rules a file out."""
    if reason := skip_reason_for_name(path):
        raise SkippedFileError(reason)
    if replace_surrogates(path) != path:
        raise UnreadableFileError("its name is not valid UTF-8")


def skip_reason_for_name(path: str) -> str:
    """Return why files of this name are skipped on purpose, or ""."""
    name = os.path.basename(path)
    for pattern, reason in _SKIP_REASONS.items():
        if pattern.fullmatch(name):
            return reason
    return "it is a key or `.env` file, or holds other credentials" if is_credential_file(path) else ""


def check_size(path: str, size: int, max_size: int, start: bytes) -> None:
    """Raise `SkippedFileError` if a file, whose first bytes are `start`, is too large."""
    limit = max_size * _NOTEBOOK_SIZE_FACTOR if is_notebook(path) else max_size
    if size > limit:
        reason = f"it has {size:,} bytes, over the limit of {limit:,} (max_file_size)"
        raise skip_error(path, start, reason, "too_large")


def skip_error(path: str, data: bytes, reason: str, kind: SkipKind = "other") -> SkippedFileError:
    """Return the error for content that cannot be used. Only for a file such as an image is that expected."""
    is_asset = detect_language(path) == "text" and (
        is_binary(data) or data.startswith(_PRINT_FILE_SIGNATURES)
    )
    return SkippedFileError(reason, kind) if is_asset else UnreadableFileError(reason, kind)


def is_minified(path: str, text: str) -> bool:
    mean_line = len(text) / (text.count("\n") + 1)
    limit = _MAX_MEAN_LINE_IF_OFTEN_MINIFIED if path.lower().endswith(_OFTEN_MINIFIED) else _MAX_MEAN_LINE
    return mean_line > limit and len(text) > _MIN_MINIFIED_LENGTH


def is_binary_file(path: str, data: bytes) -> bool:
    """Return whether a file is binary. Unlike git, allow a few NUL bytes in valid UTF-8, as in a string literal."""
    if not is_binary(data):
        return False
    try:
        data.decode()
    except UnicodeDecodeError:
        return True
    control_count = len(data) - len(data.translate(None, _CONTROL_BYTES))
    max_ratio = _MAX_CONTROL_RATIO_IN_TEXT if detect_language(path) == "text" else _MAX_CONTROL_RATIO_IN_CODE
    return control_count > max_ratio * len(data)


def _link_error(root: Path, target: Path) -> SkippedFileError:
    if not target.is_relative_to(root):
        return SkippedFileError("it is a link that leaves the root")
    name = replace_surrogates(str(target.relative_to(root)))
    return SkippedFileError(f"it is a link to {name}", "internal_link")


def _notebook_cells(text: str) -> list[Section]:
    try:
        notebook = json.loads(text)
        language = str(notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")).lower()
        return [
            Section(
                number,
                language if cell["cell_type"] == "code" else "markdown",
                replace_surrogates(normalize_newlines("".join(cell["source"]))),
            )
            for number, cell in enumerate(notebook["cells"], 1)
        ]
    except (ValueError, KeyError, TypeError, AttributeError):  # Conflict markers, for example.
        return [Section(0, "text", text)]

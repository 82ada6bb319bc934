"""Why a listed file stays out of the index."""

import os
import re
import stat
from pathlib import Path

from indexer.base.closed import is_closed
from indexer.base.errors import Skipped, raise_if_transient
from indexer.base.paths import is_notebook
from indexer.base.text import encodable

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


def read_allowed(root: Path, path: str, max_size: int) -> bytes:
    """The bytes of a file that passes every rule which needs no decoding."""
    check_name(path)
    file = root / path
    _check_not_linked(root, file)
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Skipped("it is not a regular file")
        check_size(path, status.st_size, max_size)
        return file.read_bytes()
    except OSError as error:
        raise_if_transient(error, path)
        raise Skipped(f"it cannot be read: {error.strerror}") from None


def is_minified(path: str, text: str) -> bool:
    mean_line = len(text) / (text.count("\n") + 1)
    limit = _MINIFIED_LINE if path.lower().endswith(_MINIFIABLE) else _DATA_LINE
    return mean_line > limit and len(text) > _SMALLEST_MINIFIED


def check_name(path: str) -> None:
    if encodable(path) != path:
        raise Skipped("its name is not valid UTF-8")
    name = os.path.basename(path)
    for pattern, reason in _REASONS_BY_NAME.items():
        if pattern.fullmatch(name):
            raise Skipped(reason)
    if is_closed(path):
        raise Skipped("it is a key or `.env` file, or holds other credentials")


def check_size(path: str, size: int, max_size: int) -> None:
    limit = max_size * NOTEBOOK_ALLOWANCE if is_notebook(path) else max_size
    if size > limit:
        raise Skipped(f"it has {size:,} bytes, over the limit of {limit:,} (max_file_size)")


def _check_not_linked(root: Path, file: Path) -> None:
    target = Path(os.path.realpath(file))
    if not target.is_relative_to(root):
        raise Skipped("it is a link that leaves the root")
    if target != file:
        raise Skipped(f"it is a link to {encodable(str(target.relative_to(root)))}")

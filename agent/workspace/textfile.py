"""A text file that is changed by splicing, so that every other byte stays as it was."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from agent.workspace.encodings import BYTE_ORDER_MARKS, Reading
from agent.workspace.hunks import compare
from indexer.base.errors import McError
from indexer.base.folders import write_atomically
from indexer.base.text import unify_newlines

_LINE_END = re.compile(r"\r\n|\r|\n")
_LINE = re.compile(r".*\n|.+")

_UMASK = os.umask(0o022)  # It can be read only by setting it.
os.umask(_UMASK)


class Splice(NamedTuple):
    """A span of a file's `text`, and what replaces it."""

    start: int
    end: int
    replacement: str


def apply_splices(text: str, splices: Iterable[Splice]) -> str:
    """The text after the splices, which are in order."""
    pieces = []
    done = 0
    for start, end, replacement in splices:
        pieces += [text[done:start], replacement]
        done = end
    return "".join(pieces) + text[done:]


class TextFile:
    def __init__(self, path: Path, data: bytes | None, encoding: str = "") -> None:
        """A file with this content. `data` is None for one that does not exist yet. `encoding` replaces a guess."""
        self.path = path
        self.data = data
        content = data or b""
        self.reading = Reading(path.name, content, encoding)
        self._raw = self.reading.raw
        self.text = unify_newlines(self._raw)
        if self.reading.is_binary:
            raise McError(f"{path.name} is binary. If it is UTF-16 text, give encoding=utf-16-le.")
        body = self._raw.encode(self.reading.encoding, errors="replace")
        marks = [mark for mark in (b"", *BYTE_ORDER_MARKS) if mark + body == content]
        if content and not marks:
            raise McError(
                f"{path.name} would not keep its bytes as {self.reading.encoding} text. Give its encoding, "
                "or encoding=latin-1 to change only ASCII."
            )
        self._mark = marks[0] if content else b""

    @classmethod
    def load(cls, path: Path) -> "TextFile":
        return cls(path, path.read_bytes() if path.exists() else None)

    @property
    def exists(self) -> bool:
        return self.data is not None

    @property
    def mode(self) -> int:
        return self.path.stat().st_mode & 0o7777 if self.exists else 0o666 & ~_UMASK

    def spliced(self, splices: Iterable[Splice]) -> bytes:
        """The file's bytes after the splices, which are in order. New lines end as their neighbours do."""
        # Each CRLF is one character in `text` and two in the file.
        crlf_offsets = [
            match.start() - earlier for earlier, match in enumerate(re.finditer("\r\n", self._raw))
        ]
        in_raw = []
        for splice in map(self._trimmed, splices):
            start = splice.start + bisect_left(crlf_offsets, splice.start)
            end = splice.end + bisect_left(crlf_offsets, splice.end)
            line_end = self._line_end_near(start) if "\n" in splice.replacement else "\n"
            in_raw.append(Splice(start, end, splice.replacement.replace("\n", line_end)))
        return self._encode(apply_splices(self._raw, in_raw))

    def rewritten(self, content: str) -> bytes:
        """The file's bytes for a whole new text, with the lines that stay left untouched."""
        if not self.text:
            return self._encode(content)
        old_lines = _LINE.findall(self.text)
        new_lines = _LINE.findall(unify_newlines(content))
        offsets = [0, *accumulate(map(len, old_lines))]
        return self.spliced(
            Splice(offsets[old_start], offsets[old_end], "".join(new_lines[new_start:new_end]))
            for is_equal, old_start, old_end, new_start, new_end in compare(old_lines, new_lines)
            if not is_equal
        )

    def text_of(self, data: bytes) -> str:
        """The text of bytes that `spliced` or `rewritten` gave. A new guess might read them otherwise."""
        return unify_newlines(data.removeprefix(self._mark).decode(self.reading.encoding))

    def save(self, data: bytes) -> None:
        status = self.path.stat() if self.exists else None
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self.path, data, self.mode)
        if status:
            with suppress(PermissionError):  # Only root can, and only root needs to.
                os.chown(self.path, status.st_uid, status.st_gid)

    def _trimmed(self, splice: Splice) -> Splice:
        """The splice less what it leaves as it is at both ends, which so keeps its own line endings."""
        old = self.text[splice.start : splice.end]
        new = splice.replacement
        head = len(os.path.commonprefix([old, new]))
        tail = len(os.path.commonprefix([old[head:][::-1], new[head:][::-1]]))
        return Splice(splice.start + head, splice.end - tail, new[head : len(new) - tail])

    def _line_end_near(self, offset: int) -> str:
        found = _LINE_END.search(self._raw, offset) or _LINE_END.search(self._raw)
        return found[0] if found else "\n"

    def _encode(self, raw: str) -> bytes:
        return self._mark + self.reading.encode(raw)

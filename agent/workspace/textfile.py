"""A text file that is changed by splicing, so that every other byte stays as it was."""

import codecs
import os
import re
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from indexer.base.errors import McError
from indexer.base.folders import write_atomically
from indexer.base.sections import is_binary_file
from indexer.base.text import decode, unify_newlines

_BYTE_ORDER_MARKS = (
    b"",
    codecs.BOM_UTF8,
    codecs.BOM_UTF16_LE,
    codecs.BOM_UTF16_BE,
    codecs.BOM_UTF32_LE,
    codecs.BOM_UTF32_BE,
)
# A few accented letters fit many code pages, and any other name is too often a wrong guess.
_SURE_ENCODINGS = re.compile(r"utf|cp125[12]|iso8859-1$|gb|big5|euc|shift_jis|cp9(32|49|50)")
_LINE_END = re.compile(r"\r\n|\r|\n")
_LINE = re.compile(r".*\n|.+")

_UMASK = os.umask(0o022)  # It can be read only by setting it.
os.umask(_UMASK)


class Splice(NamedTuple):
    """A span of a file's `text`, and what replaces it."""

    start: int
    end: int
    replacement: str


class TextFile:
    def __init__(self, path: Path, data: bytes | None) -> None:
        """A file with this content. `data` is None for one that does not exist yet."""
        self.path = path
        self.data = data
        content = data or b""
        decoded = decode(content)
        self.text = decoded.text
        self._raw = decoded.raw
        self._encoding = decoded.encoding
        body = self._raw.encode(self._encoding, errors="replace")
        marks = [mark for mark in _BYTE_ORDER_MARKS if mark + body == content]
        if not marks or is_binary_file(path.name, content):
            raise McError(f"{path.name} is binary, or its bytes would not survive as {self._encoding} text.")
        self._mark = marks[0]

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
        pieces = []
        done = 0
        for splice in map(self._trimmed, splices):
            start = splice.start + bisect_left(crlf_offsets, splice.start)
            pieces.append(self._raw[done:start])
            pieces.append(splice.replacement.replace("\n", self._line_end_near(start)))
            done = splice.end + bisect_left(crlf_offsets, splice.end)
        return self._encode("".join(pieces) + self._raw[done:])

    def rewritten(self, content: str) -> bytes:
        """The file's bytes for a whole new text, with the lines that stay left untouched."""
        if not self.text:
            return self._encode(content)
        old_lines = _LINE.findall(self.text)
        new_lines = _LINE.findall(unify_newlines(content))
        offsets = [0, *accumulate(map(len, old_lines))]
        opcodes = SequenceMatcher(None, old_lines, new_lines).get_opcodes()
        return self.spliced(
            Splice(offsets[old_start], offsets[old_end], "".join(new_lines[new_start:new_end]))
            for tag, old_start, old_end, new_start, new_end in opcodes
            if tag != "equal"
        )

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
        name = self.path.name
        added = sorted(character for character in set(raw) - set(self._raw) if not character.isascii())
        if added and not _SURE_ENCODINGS.match(codecs.lookup(self._encoding).name):
            raise McError(f"{name} is in an unknown code page, so {added[0]!a} cannot be added. Escape it.")
        try:
            return self._mark + raw.encode(self._encoding)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise McError(f"{name} is in {self._encoding}, which has no {character!a}. Escape it.") from None

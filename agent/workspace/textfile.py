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

from indexer.base.errors import McError
from indexer.base.folders import write_atomically
from indexer.base.text import decode, is_binary, unify_newlines

Splice = tuple[int, int, str]  # Offsets into `text`, and what replaces that span.
_MARKS = (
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


class TextFile:
    def __init__(self, path: Path, data: bytes | None) -> None:
        """`data` is None for a file that does not exist yet."""
        self.path, self.data = path, data
        self._raw, self._encoding = decode(data or b"")
        self.text = unify_newlines(self._raw)
        body = self._raw.encode(self._encoding, errors="replace")
        marks = [mark for mark in _MARKS if mark + body == (data or b"")]
        if not marks or is_binary(data or b""):
            raise McError(f"{path.name} is binary, or its bytes would not survive as {self._encoding} text.")
        self._mark = marks[0]

    @classmethod
    def load(cls, path: Path) -> "TextFile":
        return cls(path, path.read_bytes() if path.exists() else None)

    def spliced(self, splices: Iterable[Splice]) -> bytes:
        """The bytes after the splices, which are in order. New lines end as their neighbours do."""
        pairs = [match.start() - count for count, match in enumerate(re.finditer("\r\n", self._raw))]
        parts, done = [], 0
        for start, end, new in splices:
            old = self.text[start:end]
            head = len(os.path.commonprefix([old, new]))  # What the two share keeps its own line endings.
            tail = len(os.path.commonprefix([old[head:][::-1], new[head:][::-1]]))
            start, end = (offset + bisect_left(pairs, offset) for offset in (start + head, end - tail))
            near = _LINE_END.search(self._raw, start) or _LINE_END.search(self._raw)
            parts += [
                self._raw[done:start],
                new[head : len(new) - tail].replace("\n", near[0] if near else "\n"),
            ]
            done = end
        return self._encode("".join(parts) + self._raw[done:])

    def rewritten(self, content: str) -> bytes:
        """The bytes for a whole new text, with the lines that stay left untouched."""
        if not self.text:
            return self._encode(content)
        old, new = (re.findall(r".*\n|.+", text) for text in (self.text, unify_newlines(content)))
        offsets = [0, *accumulate(map(len, old))]
        steps = SequenceMatcher(None, old, new).get_opcodes()
        return self.spliced(
            (offsets[a], offsets[b], "".join(new[c:d])) for tag, a, b, c, d in steps if tag != "equal"
        )

    def save(self, data: bytes) -> None:
        status = self.path.stat() if self.data is not None else None
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self.path, data, self.mode)
        if status:
            with suppress(PermissionError):  # Only root can, and only root needs to.
                os.chown(self.path, status.st_uid, status.st_gid)

    @property
    def mode(self) -> int:
        return self.path.stat().st_mode & 0o7777 if self.data is not None else 0o666 & ~_UMASK

    def _encode(self, raw: str) -> bytes:
        added = sorted(character for character in set(raw) - set(self._raw) if not character.isascii())
        if added and not _SURE_ENCODINGS.match(codecs.lookup(self._encoding).name):
            raise McError(
                f"{self.path.name} is in an unknown code page, so {added[0]!a} cannot be added. Escape it."
            )
        try:
            return self._mark + raw.encode(self._encoding)
        except UnicodeEncodeError as error:
            character = ascii(error.object[error.start])
            raise McError(
                f"{self.path.name} is in {self._encoding}, which has no {character}. Escape it."
            ) from None


_UMASK = os.umask(0o022)  # It can be read only by setting it.
os.umask(_UMASK)

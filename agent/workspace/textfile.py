"""A text file that is changed by splicing, so that every other byte stays as it was."""

import codecs
import os
import re
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from agent.errors import ToolError
from agent.workspace.diff import diff_hunks
from indexer.common.errors import McError
from indexer.common.filesystem import write_atomically
from indexer.common.text import decode, normalize_newlines
from indexer.files.content import is_binary_file

BYTE_ORDER_MARKS = (
    codecs.BOM_UTF8,
    codecs.BOM_UTF16_LE,
    codecs.BOM_UTF16_BE,
    codecs.BOM_UTF32_LE,
    codecs.BOM_UTF32_BE,
)
# Python has these for other uses than files.
_NOT_FOR_FILES = {"charmap", "idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape", "utf-7"}
# The bytes whose meaning depends on the code page. In GBK, Big5 and Shift-JIS, the last can pass for ASCII.
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]+[@-~]?")


def codec_named(name: str) -> str:
    """Python's own name for an encoding."""
    try:
        codec = codecs.lookup(name.strip()).name
        if codec not in _NOT_FOR_FILES:
            "".encode(codec)  # This fails for one that is not of text, such as base64.
            return codec
    except (LookupError, ValueError):
        pass
    raise ToolError(f"{name!r} is not a text encoding. Give one such as utf-8, cp1252, gbk or shift_jis.")


class Reading:
    """One version of a file, as text. A byte order mark outranks the `named` encoding, and that a guess."""

    def __init__(self, path: str, data: bytes, named: str = "") -> None:
        self._path = path
        self._data = data
        self.named = named
        self.is_binary = is_binary_file(path, data) and not named.startswith(("utf-16", "utf-32"))
        decoded = decode(b"" if self.is_binary else data, named or "utf-8")
        self.raw = decoded.raw  # With the file's own line endings.
        self.encoding = decoded.encoding
        self._is_guess = not decoded.is_unicode and decoded.encoding != named
        if named and decoded.encoding != named and not data.startswith(BYTE_ORDER_MARKS):
            raise ToolError(
                f"{path} is not valid {named}. It may be {decode(data).encoding}. "
                "Give the encoding that it has now. To convert it, use a command such as iconv."
            )

    @property
    def guess(self) -> str:
        """A sentence that names the encoding, if that is only a guess."""
        if not self._is_guess:
            return ""
        return f"The encoding, {self.encoding}, is a guess. If the text looks wrong, read_file with encoding."

    @property
    def contradicts_utf8(self) -> bool:
        """Whether the named encoding gives other text for bytes that are valid UTF-8, as few are by chance."""
        if not self.named or is_binary_file(self._path, self._data):
            return False
        unnamed = decode(self._data)
        return unnamed.is_unicode and unnamed.raw != self.raw

    def encode(self, raw: str) -> bytes:
        """The bytes of a new version. Under a guess, only its ASCII may be new, which is right in any code page."""
        try:
            data = raw.encode(self.encoding)
        except UnicodeEncodeError as error:
            if self._is_guess:
                raise self._unknown_encoding() from None
            character = error.object[error.start]
            raise ToolError(
                f"{self._path} is in {self.encoding}, which has no {character!a}. Escape it."
            ) from None
        if self._is_guess and set(_BEYOND_ASCII.findall(data)) - set(_BEYOND_ASCII.findall(self._data)):
            raise self._unknown_encoding()
        return data

    def _unknown_encoding(self) -> ToolError:
        return ToolError(
            f"Nothing changed: {self._path} is only guessed to be {self.encoding}, so a change to text beyond "
            "ASCII could damage it. Call again with encoding set to the right one, such as gbk or cp1252. "
            "read_file with it shows if it fits."
        )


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
        self.text = normalize_newlines(self._raw)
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
        new_lines = _LINE.findall(normalize_newlines(content))
        offsets = [0, *accumulate(map(len, old_lines))]
        return self.spliced(
            Splice(offsets[old_start], offsets[old_end], "".join(new_lines[new_start:new_end]))
            for is_equal, old_start, old_end, new_start, new_end in diff_hunks(old_lines, new_lines)
            if not is_equal
        )

    def text_of(self, data: bytes) -> str:
        """The text of bytes that `spliced` or `rewritten` gave. A new guess might read them otherwise."""
        return normalize_newlines(data.removeprefix(self._mark).decode(self.reading.encoding))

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

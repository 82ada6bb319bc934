"""Edits a text file without changing its encoding, its line endings or any byte outside the edit."""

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
from indexer.common.errors import McError
from indexer.common.filesystem import write_atomically
from indexer.common.line_diff import diff_hunks
from indexer.common.text import decode, normalize_newlines
from indexer.files.content import is_binary_file

LINE_WITH_ENDING = re.compile(r".*\n|.+")

_LINE_ENDING = re.compile(r"\r\n|\r|\n")
_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)
_NON_FILE_CODECS = {
    "charmap",
    "idna",
    "punycode",
    "raw-unicode-escape",
    "undefined",
    "unicode-escape",
    "utf-7",
}
# Bytes whose meaning depends on the code page. In GBK, Big5 and Shift-JIS, a trailing byte can look like ASCII.
_NON_ASCII_RUN = re.compile(rb"[\x80-\xff]+[@-~]?")

_UMASK = os.umask(0o022)  # It can be read only by setting it.
os.umask(_UMASK)


class Splice(NamedTuple):
    """A span of text, and what replaces it."""

    start: int
    end: int
    replacement: str


def apply_splices(text: str, splices: Iterable[Splice]) -> str:
    """Apply splices that are sorted and do not overlap."""
    pieces = []
    position = 0
    for start, end, replacement in splices:
        pieces += [text[position:start], replacement]
        position = end
    return "".join(pieces) + text[position:]


class DecodedFile:
    """A file's bytes as text. The encoding comes from a byte order mark, else the caller, else a guess."""

    def __init__(self, name: str, data: bytes, explicit_encoding: str = "") -> None:
        self._name = name
        self._data = data
        self.explicit_encoding = explicit_encoding
        self.is_binary = is_binary_file(name, data) and not explicit_encoding.startswith(("utf-16", "utf-32"))
        decoded = decode(b"" if self.is_binary else data, explicit_encoding or "utf-8")
        # With the file's own line endings, and with stray bytes escaped so that they can be written back.
        self.raw = data.decode("utf-8-sig", "surrogateescape") if decoded.has_stray_bytes else decoded.raw
        self.text = decoded.text
        self.encoding = decoded.encoding
        self.has_stray_bytes = decoded.has_stray_bytes
        self._is_guess = not decoded.is_unicode and decoded.encoding != explicit_encoding
        if explicit_encoding and decoded.encoding != explicit_encoding and not data.startswith(_BOMS):
            raise ToolError(
                f"{name} is not valid {explicit_encoding}. It may be {decode(data).encoding}. "
                "Give its current encoding. To convert it, use a command such as iconv."
            )

    @property
    def encoding_note(self) -> str:
        """A warning for the model if the encoding was guessed, else ""."""
        if not self._is_guess:
            return ""
        return f"The encoding, {self.encoding}, is a guess. If the text looks wrong, read_file with encoding."

    @property
    def conflicts_with_utf8(self) -> bool:
        """Whether the bytes are valid UTF-8, which is rarely chance, and the explicit encoding disagrees."""
        if not self.explicit_encoding or is_binary_file(self._name, self._data):
            return False
        detected = decode(self._data)
        return detected.is_unicode and detected.raw != self.raw

    def encode(self, raw: str) -> bytes:
        """Encode new text. With a guessed encoding only ASCII may be added, as it is safe in any code page."""
        try:
            data = raw.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            if self._is_guess:
                raise self._guessed_encoding_error() from None
            character = error.object[error.start]
            raise ToolError(
                f"{self._name} is in {self.encoding}, which has no {character!a}. Escape it."
            ) from None
        if self._is_guess and set(_NON_ASCII_RUN.findall(data)) - set(_NON_ASCII_RUN.findall(self._data)):
            raise self._guessed_encoding_error()
        return data

    def _guessed_encoding_error(self) -> ToolError:
        return ToolError(
            f"Nothing changed: {self._name} is only guessed to be {self.encoding}, so changing non-ASCII text "
            "could damage it. Call again with encoding set to the right one, such as gbk or cp1252. "
            "Use read_file to test an encoding."
        )


class TextFile(DecodedFile):
    """A decoded file that is open for editing."""

    def __init__(self, path: Path, data: bytes | None, encoding: str = "") -> None:
        """Decode `data`, which is None for a new file. Raise if it would not survive being encoded again."""
        self.path = path
        self.data = data
        content = data or b""
        super().__init__(path.name, content, encoding)
        if self.is_binary:
            raise McError(f"{path.name} is binary. If it is UTF-16 text, give encoding=utf-16-le.")
        errors = "surrogateescape" if self.has_stray_bytes else "replace"
        encoded = self.raw.encode(self.encoding, errors)
        boms = [bom for bom in (b"", *_BOMS) if bom + encoded == content]
        if content and not boms:
            raise McError(
                f"{path.name} would not keep its bytes as {self.encoding} text. Give its encoding, "
                "or encoding=latin-1 to change only ASCII."
            )
        self._bom = boms[0] if content else b""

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
        """Return the bytes after sorted splices of `text`. New lines get the line ending used nearby."""
        # Each CRLF is one character in `text` and two in the file.
        crlf_offsets = [crlf.start() - count for count, crlf in enumerate(re.finditer("\r\n", self.raw))]
        raw_splices = []
        for splice in map(self._minimize, splices):
            start = splice.start + bisect_left(crlf_offsets, splice.start)
            end = splice.end + bisect_left(crlf_offsets, splice.end)
            line_ending = self._line_ending_near(start) if "\n" in splice.replacement else "\n"
            raw_splices.append(Splice(start, end, splice.replacement.replace("\n", line_ending)))
        return self._bom + self.encode(apply_splices(self.raw, raw_splices))

    def rewritten(self, content: str) -> bytes:
        """Return the bytes for entirely new text. Unchanged lines keep their bytes."""
        if not self.text:
            return self._bom + self.encode(content)
        old_lines = LINE_WITH_ENDING.findall(self.text)
        new_lines = LINE_WITH_ENDING.findall(normalize_newlines(content))
        offsets = [0, *accumulate(map(len, old_lines))]
        return self.spliced(
            Splice(offsets[old_start], offsets[old_end], "".join(new_lines[new_start:new_end]))
            for is_equal, old_start, old_end, new_start, new_end in diff_hunks(old_lines, new_lines)
            if not is_equal
        )

    def decode(self, data: bytes) -> str:
        """Decode bytes from `spliced` or `rewritten` with this file's encoding. A new guess might differ."""
        return normalize_newlines(data.removeprefix(self._bom).decode(self.encoding, "replace"))

    def save(self, data: bytes) -> None:
        """Replace the file atomically, keeping its mode and owner."""
        status = self.path.stat() if self.exists else None
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self.path, data, self.mode)
        if status:
            with suppress(PermissionError):  # Only root can change the owner, and only root needs to.
                os.chown(self.path, status.st_uid, status.st_gid)

    def _minimize(self, splice: Splice) -> Splice:
        """Drop the unchanged prefix and suffix of a splice, so that they keep their own line endings."""
        old = self.text[splice.start : splice.end]
        new = splice.replacement
        head = len(os.path.commonprefix([old, new]))
        tail = len(os.path.commonprefix([old[head:][::-1], new[head:][::-1]]))
        return Splice(splice.start + head, splice.end - tail, new[head : len(new) - tail])

    def _line_ending_near(self, offset: int) -> str:
        match = _LINE_ENDING.search(self.raw, offset) or _LINE_ENDING.search(self.raw)
        return match[0] if match else "\n"


def normalize_encoding(name: str) -> str:
    """Return Python's canonical name for a text encoding, or raise a `ToolError`."""
    try:
        codec = codecs.lookup(name.strip()).name
        if codec not in _NON_FILE_CODECS:
            "".encode(codec)  # Fails for a codec that is not for text, such as base64.
            return codec
    except (LookupError, ValueError):
        pass
    raise ToolError(f"{name!r} is not a text encoding. Give one such as utf-8, cp1252, gbk or shift_jis.")

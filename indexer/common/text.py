"""Bytes to text, and text to the lines that an editor shows."""

import codecs
import hashlib
import json
from typing import NamedTuple

# UTF-32's little-endian mark starts with UTF-16's.
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_SNIFFED_BYTES = 8000  # As in git.


class Decoded(NamedTuple):
    raw: str  # With the file's own line endings, less any byte order mark.
    encoding: str

    @property
    def text(self) -> str:
        return normalize_newlines(self.raw)

    @property
    def is_unicode(self) -> bool:
        """Bytes are in a Unicode encoding by their mark, or by being valid UTF-8. Any other is a guess."""
        return self.encoding.startswith("utf")


def decode(data: bytes, likeliest: str = "utf-8") -> Decoded:
    """Decode by the byte order mark, else as `likeliest` if the bytes allow it, else by a guess."""
    import logging  # Both are slow to import, and a warm search decodes nothing.

    from bs4 import UnicodeDammit

    logging.getLogger("bs4.dammit").disabled = True  # It warns about every empty file.
    result = UnicodeDammit(data, user_encodings=[likeliest])
    return Decoded(result.unicode_markup or "", result.original_encoding or "utf-8")


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:_SNIFFED_BYTES] and not data.startswith(_WIDE_MARKS)


def normalize_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def split_lines(text: str) -> list[str]:
    """The lines of a text. Unlike in `str.splitlines`, a form feed or U+2028 does not end a line."""
    return text.removesuffix("\n").split("\n") if text else []


def replace_surrogates(text: str) -> str:
    """Text without the lone surrogates that JSON escapes and odd file names can carry."""
    return text.encode(errors="replace").decode()


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def pluralize(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def format_time_left(seconds: int) -> str:
    if seconds < 90:
        return f"{seconds} s left"
    minutes = round(seconds / 60)
    return f"{minutes} min left" if minutes < 90 else f"{minutes / 60:.1f} h left"

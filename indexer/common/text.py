"""Decode bytes, split and truncate text, and format small values for messages."""

import codecs
import hashlib
import json
import re
from contextlib import suppress
from typing import NamedTuple

# The BOM of UTF-32 LE starts with that of UTF-16 LE.
_UTF16_AND_UTF32_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_BINARY_SAMPLE_BYTES = 8000  # As in git.
_STRAY_BYTE = r"[\udc80-\udcff]"
# NULs, BOMs and terminal control sequences. Inside a secret, they would prevent it from being masked.
_INVISIBLE = r"[\0\a\x0e\x0f\ufeff]|\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[ -/]*[0-~])"
_TRUNCATION_MARKER_BYTES = 60  # Reserved for the line that says how much was left out.
_TRUNCATION_MARKER = r"\n\[\.\.\. (\d[\d,]{0,20}) characters left out \.\.\.\]\n"


class DecodedText(NamedTuple):
    raw: str  # With the original line endings, and without a byte order mark.
    encoding: str
    has_stray_bytes: bool = False  # In text that is otherwise UTF-8. Each is read as one U+FFFD.

    @property
    def text(self) -> str:
        return normalize_newlines(self.raw)

    @property
    def is_unicode(self) -> bool:
        """Whether the bytes had a byte order mark or were valid UTF-8. Any other encoding is a guess."""
        return self.encoding.startswith("utf") and not self.has_stray_bytes


def decode(data: bytes, preferred: str = "utf-8") -> DecodedText:
    """Decode by the byte order mark, else as `preferred` if that is valid, else by detecting the encoding."""
    if preferred == "utf-8":
        with suppress(UnicodeDecodeError):
            return DecodedText(data.decode("utf-8-sig"), "utf-8")
    import logging  # Both are slow to import, and seldom needed.

    from bs4 import UnicodeDammit

    logging.getLogger("bs4.dammit").disabled = True  # It warns about every empty file.
    result = UnicodeDammit(data, user_encodings=[preferred])
    decoded = DecodedText(result.unicode_markup or "", result.original_encoding or "utf-8")
    if preferred == "utf-8" and not decoded.is_unicode and _is_mostly_utf8(data):
        raw = re.sub(_STRAY_BYTE, "\ufffd", data.decode("utf-8-sig", "surrogateescape"))
        return DecodedText(raw, "utf-8", has_stray_bytes=True)
    return decoded


def _is_mostly_utf8(data: bytes) -> bool:
    """Judge whole runs of non-ASCII characters, because legacy CJK text has valid sequences by chance."""
    runs = re.findall(r"[^\0-\x7f]+", data.decode(errors="surrogateescape"))
    # A character that was cut in half leaves a run mostly valid.
    invalid = [run for run in runs if 3 * len(re.findall(_STRAY_BYTE, run)) > len(run)]
    return 2 * sum(map(len, invalid)) <= sum(map(len, runs))


def terminal_text(output: str) -> str:
    """Return a program's output, decoded with `surrogateescape`, as a terminal shows it."""
    text = normalize_newlines(re.sub(f"{_STRAY_BYTE}+", "\ufffd", re.sub(_INVISIBLE, "", output)))
    return re.sub(r"([^\n\b]*+)([\b]*)", lambda typed: typed[1][: -len(typed[2]) or None], text)


def invalid_utf8_note(output: str) -> str:
    """Return a line that explains the marks that `terminal_text` leaves, or "" if there are none."""
    return "[Not valid UTF-8. \ufffd marks the invalid bytes.]\n" if re.search(_STRAY_BYTE, output) else ""


def is_binary(data: bytes) -> bool:
    """Apply git's test for a NUL byte near the start, but accept UTF-16 and UTF-32."""
    return b"\0" in data[:_BINARY_SAMPLE_BYTES] and not data.startswith(_UTF16_AND_UTF32_BOMS)


def is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def normalize_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def split_lines(text: str) -> list[str]:
    """Split text as an editor does. Unlike in `str.splitlines`, a form feed or U+2028 does not end a line."""
    return text.removesuffix("\n").split("\n") if text else []


def replace_surrogates(text: str) -> str:
    """Make text encodable as UTF-8. JSON escapes and undecodable file names can contain lone surrogates."""
    return text.encode(errors="replace").decode()


def digest(data: bytes) -> str:
    """Return a 128-bit content hash in hex."""
    return hashlib.sha256(data).hexdigest()[:32]


def pluralize(number: int, noun: str) -> str:
    """Format a count, as in "1 file" or "2,000 files"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def format_time_left(seconds: int) -> str:
    if seconds < 90:
        return f"{seconds} s left"
    minutes = round(seconds / 60)
    return f"{minutes} min left" if minutes < 90 else f"{minutes / 60:.1f} h left"


def byte_size(text: str) -> int:
    return len(text.encode(errors="replace"))


def truncate_middle(text: str, limit: int) -> str:
    """Cut the middle out of a text longer than `limit` bytes, at line boundaries where possible."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    kept = max(limit - _TRUNCATION_MARKER_BYTES, 0)
    head = data[: kept * 2 // 5].decode(errors="ignore")
    tail = data[len(data) - kept * 3 // 5 :].decode(errors="ignore")
    # A cut moves to a line boundary only if that keeps most of the text, so that a long line keeps its ends.
    if (line_end := head.rfind("\n")) > len(head) // 2:
        head = head[:line_end]
    if 0 <= (line_end := tail.find("\n")) < len(tail) // 2:
        tail = tail[line_end + 1 :]
    middle = text[len(head) : len(text) - len(tail)]
    earlier_cuts = re.finditer(_TRUNCATION_MARKER, middle)
    left_out = len(middle) + sum(int(cut[1].replace(",", "")) - len(cut[0]) for cut in earlier_cuts)
    return f"{head}\n[... {left_out:,} characters left out ...]\n{tail}"

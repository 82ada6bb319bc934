"""A file's encoding: known from its bytes, named by the model, or only guessed."""

import codecs
import re

from agent.errors import ToolError
from indexer.base.sections import is_binary_file
from indexer.base.text import decode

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

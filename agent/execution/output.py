"""A command's output, read as it comes so that the command never blocks, and kept within bounds."""

import os
import re
import threading
import time
from typing import IO

from agent.sizes import clip
from indexer.base.text import decode, is_binary, unify_newlines

_KEPT_BYTES = 400_000
_LONGEST_LINE = 20_000
_PARTIAL_LINE_SECONDS = 1  # How long a line with no end, such as a prompt, is held back.
_INVALID = "\N{REPLACEMENT CHARACTER}"
_WHOLE_LINES = re.compile(rb".*[\r\n]\0?", re.S)
# A UTF-16 file among other output: from its byte order mark to its last line, or the next such file.
_UTF16_FILE = re.compile(
    rb"(\xff\xfe(?:(?:(?!\xff\xfe)..)*\n\0)?(?:[^\0]\0)*"
    rb"|\xfe\xff(?:(?:(?!\xfe\xff)..)*\0\n)?(?:\0[^\0])*)",
    re.S,
)
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")


class Output:
    def __init__(self, pipe: IO[bytes]) -> None:
        self.last_arrival = time.monotonic()
        self._all = b""  # Or its head and tail.
        self._unread = b""
        self._lock = threading.Lock()
        self._reader = threading.Thread(target=self._read, args=(pipe,), daemon=True)
        self._reader.start()

    @property
    def text(self) -> str:
        return _as_text(self._all)

    def take_unread(self) -> str:
        """What has arrived since the last call. It is whole lines, so that no secret is masked in halves."""
        with self._lock:
            whole_lines = _WHOLE_LINES.match(self._unread)
            end = whole_lines.end() if whole_lines else 0
            has_stalled = time.monotonic() - self.last_arrival > _PARTIAL_LINE_SECONDS
            if has_stalled or not self._reader.is_alive() or len(self._unread) - end > _LONGEST_LINE:
                end = len(self._unread)
            taken = self._unread[:end]
            self._unread = self._unread[end:]
        return _as_text(taken)

    def wait_for_end(self) -> None:
        self._reader.join(1)  # A daemon that the command left behind may hold the pipe open.

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while data := os.read(pipe.fileno(), 65536):
                with self._lock:
                    self._unread = _clipped(self._unread + data)
                    self._all = _clipped(self._all + data)
                    self.last_arrival = time.monotonic()


def _clipped(data: bytes) -> bytes:
    return clip(data.decode("latin-1"), _KEPT_BYTES).encode("latin-1")  # Latin-1 carries any bytes unchanged.


def _as_text(data: bytes) -> str:
    """Output decoded as a file is, but in parts: one command may print files of several encodings."""
    parts = _UTF16_FILE.split(data)
    texts = [decode(part).raw if at % 2 else _decode_lines(part) for at, part in enumerate(parts)]
    return unify_newlines(_ESCAPES.sub("", "".join(texts)))


def _decode_lines(data: bytes) -> str:
    """The lines that are not UTF-8 share one guess, which is better for having them all."""
    as_utf8 = data.decode("utf-8-sig", errors="replace")
    if _INVALID not in as_utf8 or is_binary(data):
        return as_utf8
    lines = data.splitlines(keepends=True)
    others = dict.fromkeys(line for line in lines if not _is_utf8(line))
    guess = decode(b"".join(others)).encoding
    return "".join(line.decode(guess if line in others else "utf-8", errors="replace") for line in lines)


def _is_utf8(line: bytes) -> bool:
    """Also true if only the last character is cut short, as by `head -c` or `cut`."""
    valid, _, rest = line.decode(errors="replace").partition(_INVALID)
    return not rest or (rest == "\n" and not valid.isascii())

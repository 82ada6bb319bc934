"""A command's output, read as it comes so that the command never blocks, and kept within bounds."""

import os
import re
import threading
import time
from typing import IO

from indexer.common.text import decode, normalize_newlines

_KEPT_BYTES = 400_000
_LONGEST_LINE = 20_000
_PARTIAL_LINE_SECONDS = 1  # How long a line with no end, such as a prompt, is held back.
_NOT_ASCII = bytes(range(128, 256))
# What a terminal does not show. Between a secret's letters, it would hide the secret from the mask.
_UNSEEN = re.compile(r"\0|\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")


class OutputReader:
    def __init__(self, pipe: IO[bytes]) -> None:
        self.last_arrival = time.monotonic()
        self._all = b""  # Or its head and tail.
        self._unread = b""
        self._lock = threading.Lock()
        self._reader = threading.Thread(target=self._read, args=(pipe,), daemon=True)
        self._reader.start()

    @property
    def text(self) -> str:
        decoded = decode(self._all)
        if decoded.is_unicode:
            return _as_shown(decoded.raw)
        return f"[Not valid UTF-8. The encoding, {decoded.encoding}, is a guess.]\n{_as_shown(decoded.raw)}"

    def take_unread(self) -> str:
        """What has arrived since the last call. It is whole lines, so that no secret is masked in halves."""
        with self._lock:
            end = max(self._unread.rfind(b"\n"), self._unread.rfind(b"\r")) + 1
            has_stalled = time.monotonic() - self.last_arrival > _PARTIAL_LINE_SECONDS
            if has_stalled or not self._reader.is_alive() or len(self._unread) - end > _LONGEST_LINE:
                end = len(self._unread)
            taken = self._unread[:end]
            self._unread = self._unread[end:]
        return _as_shown(decode(taken).raw)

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
    """The head and the tail, cut between lines or else between characters, so that they still decode."""
    if len(data) <= _KEPT_BYTES:
        return data
    head = data[: _KEPT_BYTES // 2]
    tail = data[-_KEPT_BYTES // 2 :]
    head = head.rpartition(b"\n")[0] or head.rstrip(_NOT_ASCII)
    tail = tail.partition(b"\n")[2] or tail.lstrip(_NOT_ASCII)
    return head + b"\n[... output left out ...]\n" + tail


def _as_shown(text: str) -> str:
    return normalize_newlines(_UNSEEN.sub("", text))

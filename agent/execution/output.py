"""Reads a process's output in a thread, so that it never blocks, and keeps a bounded amount of it."""

import os
import re
import threading
import time
from typing import IO

from indexer.common.text import decode, normalize_newlines

_MAX_BYTES = 400_000
_MAX_PARTIAL_LINE_BYTES = 20_000
_PARTIAL_LINE_SECONDS = 1  # How long an unfinished line, such as a prompt, is held back.
_NON_ASCII_BYTES = bytes(range(128, 256))
# NULs and terminal escape sequences. Inside a secret, they would prevent it from being masked.
_CONTROL_SEQUENCE = re.compile(r"\0|\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")


class OutputReader:
    def __init__(self, pipe: IO[bytes]) -> None:
        self.last_output_at = time.monotonic()
        self._data = b""  # All the output, or its head and tail.
        self._unread = b""
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._read, args=(pipe,), daemon=True)
        self._thread.start()

    @property
    def text(self) -> str:
        decoded = decode(self._data)
        if decoded.is_unicode:
            return _plain_text(decoded.raw)
        return f"[Not valid UTF-8. The encoding, {decoded.encoding}, is a guess.]\n{_plain_text(decoded.raw)}"

    def take_unread(self) -> str:
        """Return the output since the last call, in whole lines so that no secret is split before masking."""
        with self._lock:
            end = max(self._unread.rfind(b"\n"), self._unread.rfind(b"\r")) + 1
            has_stalled = time.monotonic() - self.last_output_at > _PARTIAL_LINE_SECONDS
            if (
                has_stalled
                or not self._thread.is_alive()
                or len(self._unread) - end > _MAX_PARTIAL_LINE_BYTES
            ):
                end = len(self._unread)
            taken = self._unread[:end]
            self._unread = self._unread[end:]
        return _plain_text(decode(taken).raw)

    def wait_for_end(self) -> None:
        self._thread.join(1)  # A daemon that the command started may keep the pipe open.

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while data := os.read(pipe.fileno(), 65536):
                with self._lock:
                    self._unread = _truncate(self._unread + data)
                    self._data = _truncate(self._data + data)
                    self.last_output_at = time.monotonic()


def _truncate(data: bytes) -> bytes:
    """Keep the head and the tail, cut between lines or else between characters so that they still decode."""
    if len(data) <= _MAX_BYTES:
        return data
    head = data[: _MAX_BYTES // 2]
    tail = data[-_MAX_BYTES // 2 :]
    head = head.rpartition(b"\n")[0] or head.rstrip(_NON_ASCII_BYTES)
    tail = tail.partition(b"\n")[2] or tail.lstrip(_NON_ASCII_BYTES)
    return head + b"\n[... output left out ...]\n" + tail


def _plain_text(text: str) -> str:
    return normalize_newlines(_CONTROL_SEQUENCE.sub("", text))

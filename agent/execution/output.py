"""Reads a process's output in a thread, so that it never blocks, and keeps a bounded amount of it."""

import codecs
import os
import threading
import time
from typing import IO

from indexer.common.text import invalid_utf8_note, terminal_text

_KEPT_LENGTH = 200_000  # Of the head, and of the tail.
_MAX_PARTIAL_LINE_LENGTH = 20_000
_PARTIAL_LINE_SECONDS = 1  # How long an unfinished line, such as a prompt, is held back.


class OutputReader:
    """Decodes output as UTF-8, as a terminal does. An invalid byte does not affect the text around it."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self.last_output_at = time.monotonic()
        self._head = ""
        self._left_out = 0  # The number of characters between the head and the tail.
        self._tail = ""
        self._unread = ""
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._read, args=(pipe,), daemon=True)
        self._thread.start()

    @property
    def text(self) -> str:
        with self._lock:
            gap = f"\n[... {self._left_out:,} characters left out ...]\n" if self._left_out else ""
            text = self._head + gap + self._tail
        return invalid_utf8_note(text) + terminal_text(text)

    def take_unread(self) -> str:
        """Return the output since the last call, in whole lines so that no secret is split before masking."""
        with self._lock:
            end = max(self._unread.rfind("\n"), self._unread.rfind("\r")) + 1
            has_stalled = time.monotonic() - self.last_output_at > _PARTIAL_LINE_SECONDS
            is_long = len(self._unread) - end > _MAX_PARTIAL_LINE_LENGTH
            if has_stalled or is_long or not self._thread.is_alive():
                end = len(self._unread)
            taken = self._unread[:end]
            self._unread = self._unread[end:]
        return terminal_text(taken)

    def wait_for_end(self) -> None:
        self._thread.join(1)  # A daemon that the command started may keep the pipe open.

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            chunks = iter(lambda: os.read(pipe.fileno(), 65536), b"")
            for text in codecs.iterdecode(chunks, "utf-8", errors="surrogateescape"):
                with self._lock:
                    self._append(text)

    def _append(self, text: str) -> None:
        room = _KEPT_LENGTH - len(self._head)
        self._head += text[:room]
        tail = self._tail + text[room:]
        self._tail = tail[-_KEPT_LENGTH:]
        self._left_out += len(tail) - len(self._tail)
        self._unread += text
        if len(self._unread) > 2 * _KEPT_LENGTH:
            self._unread = "[... output left out ...]\n" + self._unread[-_KEPT_LENGTH:].split("\n", 1)[-1]
        self.last_output_at = time.monotonic()

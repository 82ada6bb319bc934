"""A command's output, read as it comes so that the command never blocks, and kept within bounds."""

import codecs
import os
import re
import threading
import time
from typing import IO

from agent.sizes import clip
from indexer.base.text import unify_newlines

_KEPT_BYTES = 400_000
_LONGEST_LINE = 20_000
_PARTIAL_LINE_SECONDS = 1  # How long a line with no end, such as a prompt, is held back.
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")


class Output:
    def __init__(self, pipe: IO[bytes]) -> None:
        self.text = ""  # All of it, or its head and tail.
        self.last_arrival = time.monotonic()
        self._unread = ""
        self._lock = threading.Lock()
        self._reader = threading.Thread(target=self._read, args=(pipe,), daemon=True)
        self._reader.start()

    def take_unread(self) -> str:
        """What has arrived since the last call. It is whole lines, so that no secret is masked in halves."""
        with self._lock:
            end = self._unread.rfind("\n") + 1
            has_stalled = time.monotonic() - self.last_arrival > _PARTIAL_LINE_SECONDS
            if has_stalled or not self._reader.is_alive() or len(self._unread) - end > _LONGEST_LINE:
                end = len(self._unread)
            taken = self._unread[:end]
            self._unread = self._unread[end:]
        return taken

    def wait_for_end(self) -> None:
        self._reader.join(1)  # A daemon that the command left behind may hold the pipe open.

    def _read(self, pipe: IO[bytes]) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with pipe:
            while data := os.read(pipe.fileno(), 65536):
                text = unify_newlines(_ESCAPES.sub("", decoder.decode(data)))
                with self._lock:
                    self._unread = clip(self._unread + text, _KEPT_BYTES)
                    self.text = clip(self.text + text, _KEPT_BYTES)
                    self.last_arrival = time.monotonic()

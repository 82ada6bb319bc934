"""The terminal itself, which can be asked a question even when standard input is a pipe."""

import asyncio
import os
import select
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, TextIO

_DEVICE = "/dev/tty"


class Terminal(NamedTuple):
    screen: TextIO
    keys: TextIO

    def discard_typeahead(self) -> None:
        termios.tcflush(self.keys, termios.TCIFLUSH)

    async def read_line(self) -> str:
        """The next line, or "" at the end of input. It polls, as macOS cannot wait for this device's events."""
        try:
            while not select.select([self.keys], [], [], 0)[0]:
                await asyncio.sleep(0.02)
        except asyncio.CancelledError:
            with suppress(OSError):  # The terminal may have hung up.
                os.write(self.screen.fileno(), b"\n")  # Ends the line on which it showed ^C.
            raise
        return self.keys.readline()


def has_terminal() -> bool:
    try:
        os.close(os.open(_DEVICE, os.O_RDWR))
    except OSError:
        return False
    return any(map(os.isatty, (0, 1, 2)))


@contextmanager
def open_terminal() -> Iterator[Terminal]:
    with open(_DEVICE, "w", errors="replace") as screen, open(_DEVICE, errors="replace") as keys:
        yield Terminal(screen, keys)

"""Asks the user a question in the middle of a turn, such as an approval. Earlier keystrokes never answer it."""

import asyncio
import math
import os
import select
import shlex
import tempfile
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tty import CC, LFLAG
from typing import NamedTuple, TextIO, TypeVar

from rich.console import Console
from rich.text import Text

from cli.render.screen import Screen
from indexer.common.environment import without_repository_paths
from indexer.common.errors import McError
from indexer.common.text import decode

_TTY_DEVICE = "/dev/tty"
_MAX_TYPO_LENGTH = 3
_END_OF_INPUT = (b"", b"\0", b"\x04")  # Ctrl-D is one of the last two while keys are read singly.

# In seconds.
_POLL_INTERVAL = 0.02
_KEY_DELAY = 0.3
_LONG_KEY_DELAY = 1.0

T = TypeVar("T")
PrintDetails = Callable[[Console], None]  # Prints what a question is about.


class Prompter:
    """Asks at the controlling terminal, even when standard input is a pipe."""

    def __init__(self, screen: Screen) -> None:
        self.screen = screen

    async def choose(
        self, details: PrintDetails | None, question: str, choices: str, parse: Callable[[str], T | None]
    ) -> T:
        """Ask until `parse` accepts a line or a key. It gets that with a line ending, or "" at the end of input."""
        self.screen.clear_live()
        with open_tty() as tty:
            was_typing = tty.discard_input()  # If so, the next key may be the rest of a sentence.
            console = Console(file=tty.output)
            console.bell()
            console.print()
            if details:
                details(console)
            while True:
                console.print(Text.assemble((question, "bold"), (f" {choices} > ", "dim")), end="")
                line = await (tty.read_line() if was_typing else tty.read_answer(parse))
                if (answer := parse(line)) is not None:
                    return answer

    async def edit(self, text: str) -> str:
        """Open `text` in the user's editor, and return the result."""
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        with tempfile.TemporaryDirectory(prefix="mc-") as folder, open_tty() as tty:
            file = Path(folder) / "request.md"
            file.write_bytes(text.encode(errors="replace"))
            # Run by a shell, since the variable may include arguments, as in `code -w`.
            command = f"{editor} {shlex.quote(str(file))}"
            environment = without_repository_paths(os.environ, Path())
            process = await asyncio.create_subprocess_shell(
                command, env=environment, stdin=tty.input, stdout=tty.output
            )
            try:
                status = await process.wait()
            finally:
                with suppress(ProcessLookupError):
                    process.terminate()
            if status:
                raise McError(
                    f"`{editor}` ended with status {status}, so the text is unchanged. Check $EDITOR."
                )
            return decode(file.read_bytes()).text.strip()


class Tty(NamedTuple):
    """The controlling terminal."""

    output: TextIO
    input: TextIO

    async def read_line(self, prompt: str = "") -> str:
        """Return the next line, or "" at the end of input."""
        print(prompt, end="", file=self.output, flush=True)
        return await self._finish_line(b"")

    def discard_input(self) -> bool:
        """Discard what has been typed, even an unfinished line. Return whether there was anything."""
        with self._reading_keys():
            has_input = bool(select.select([self.input], [], [], 0)[0])
            termios.tcflush(self.input, termios.TCIFLUSH)
        return has_input

    async def read_answer(self, parse: Callable[[str], object]) -> str:
        """Return the next line, or a key that answers by itself."""
        asked_at = time.monotonic()
        with self._reading_keys():
            first = await self._read_byte()
            delay = single_key_delay(first.decode(errors="replace"), parse, asked_at)
            if delay and not await self._wait_for_input(delay):
                print(file=self.output, flush=True)
                return f"{first.decode()}\n"
        return "" if first in _END_OF_INPUT else await self._finish_line(first)

    async def _finish_line(self, line: bytes) -> str:
        while not line.endswith(b"\n") and (byte := await self._read_byte()):
            line += byte
        return line.decode(errors="replace")

    async def _read_byte(self) -> bytes:
        await self._wait_for_input(math.inf)
        return os.read(self.input.fileno(), 1)

    async def _wait_for_input(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        try:
            while not select.select([self.input], [], [], 0)[0]:  # macOS's event loop cannot watch a tty.
                if time.monotonic() > deadline:
                    return False
                await asyncio.sleep(_POLL_INTERVAL)
        except asyncio.CancelledError:
            with suppress(OSError):  # The terminal may have hung up.
                os.write(self.output.fileno(), b"\n")  # Ends the line on which it echoed ^C.
            raise
        return True

    @contextmanager
    def _reading_keys(self) -> Iterator[None]:
        """Have the terminal pass on each key, instead of whole lines."""
        saved, modes = termios.tcgetattr(self.input), termios.tcgetattr(self.input)
        modes[LFLAG] &= ~termios.ICANON
        modes[CC][termios.VMIN], modes[CC][termios.VTIME] = 1, 0
        termios.tcsetattr(self.input, termios.TCSANOW, modes)
        try:
            yield
        finally:
            with suppress(termios.error):  # The terminal may have hung up.
                termios.tcsetattr(self.input, termios.TCSANOW, saved)


def single_key_delay(key: str, parse: Callable[[str], object], asked_at: float) -> float | None:
    """Return how long a key must stay alone to be the answer, or None if it is none.

    The delay tells `a` from "add a test". It is longer if the user may not have seen the question yet, and
    after `n`, which a reason may follow.
    """
    if not (len(key) == 1 and key.isascii() and key.isalnum()) or parse(f"{key}\n") is None:
        return None
    is_early = time.monotonic() - asked_at < _LONG_KEY_DELAY
    return _LONG_KEY_DELAY if is_early or key.lower() == "n" else _KEY_DELAY


def has_tty() -> bool:
    try:
        os.close(os.open(_TTY_DEVICE, os.O_RDWR))
    except OSError:
        return False
    return any(map(os.isatty, (0, 1, 2)))


@contextmanager
def open_tty() -> Iterator[Tty]:
    with open(_TTY_DEVICE, "w", errors="replace") as writer, open(_TTY_DEVICE, errors="replace") as reader:
        yield Tty(writer, reader)


def answer_word(text: str) -> str:
    """Normalise a one-word answer, so that "Yes." equals "yes"."""
    return text.strip().lower().rstrip(",.:")


def parse_refusal(line: str) -> str | None:
    """Return the reason that follows "n" or "no", or None if the line is not a refusal.

    The end of input is a refusal. In "no need to", the first word is part of the reason.
    """
    word, _, reason = line.strip().partition(" ")
    if line and answer_word(word) not in ("n", "no"):
        return None
    return line.strip() if reason and word.lower() == "no" else reason.strip()


def is_too_short_for_message(line: str) -> bool:
    """Return whether an unrecognised answer is too short to have been meant for the model."""
    return len(line.strip()) <= _MAX_TYPO_LENGTH and line.isascii()

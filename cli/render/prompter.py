"""Asks the user a question in the middle of a turn, such as an approval. Earlier keystrokes never answer it."""

import asyncio
import os
import select
import shlex
import tempfile
import termios
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TextIO, TypeVar

from rich.console import Console
from rich.text import Text

from indexer.common.environment import without_repository_paths
from indexer.common.errors import McError
from indexer.common.text import decode

_TTY_DEVICE = "/dev/tty"
_MAX_TYPO_LENGTH = 3

T = TypeVar("T")
PrintDetails = Callable[[Console], None]  # Prints what a question is about.


class Prompter:
    """Asks at the controlling terminal, even when standard input is a pipe."""

    def __init__(self, clear_screen: Callable[[], None]) -> None:
        self._clear_screen = clear_screen

    async def choose(
        self, details: PrintDetails | None, question: str, choices: str, parse: Callable[[str], T | None]
    ) -> T:
        """Ask until `parse` accepts a line. It receives the line with its ending, or "" at the end of input."""
        self._clear_screen()
        with open_tty() as tty:
            termios.tcflush(tty.input, termios.TCIFLUSH)  # Discards what was typed before the question.
            console = Console(file=tty.output)
            console.bell()
            console.print()
            if details:
                details(console)
            while True:
                console.print(Text.assemble((question, "bold"), (f" {choices} > ", "dim")), end="")
                if (answer := parse(await tty.read_line())) is not None:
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
        try:
            while not select.select([self.input], [], [], 0)[0]:  # macOS's event loop cannot watch a tty.
                await asyncio.sleep(0.02)
        except asyncio.CancelledError:
            with suppress(OSError):  # The terminal may have hung up.
                os.write(self.output.fileno(), b"\n")  # Ends the line on which it echoed ^C.
            raise
        return self.input.readline()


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

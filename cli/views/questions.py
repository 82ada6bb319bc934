"""Questions that come unannounced, such as an approval. Nothing that was typed before one is its answer."""

import asyncio
import os
import shlex
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol, TypeVar

from rich.console import Console
from rich.text import Text

from cli.views.tty import open_terminal
from indexer.common.errors import McError
from indexer.common.text import decode

_LONGEST_TYPO = 3

Answer = TypeVar("Answer")
Show = Callable[[Console], None]


class Questions(Protocol):
    async def decide(
        self, show: Show, question: str, choices: str, read: Callable[[str], Answer | None]
    ) -> Answer:
        """Ask until `read` understands a line. It gets the line with its ending, or "" at the end of input."""

    async def edit(self, text: str) -> str:
        """The text as the user's editor leaves it."""


class TtyQuestions:
    """Asks at the terminal itself, even when standard input is a pipe."""

    def __init__(self, before_asking: Callable[[], None]) -> None:
        self._before_asking = before_asking  # Clears whatever else is being drawn.

    async def decide(
        self, show: Show, question: str, choices: str, read: Callable[[str], Answer | None]
    ) -> Answer:
        self._before_asking()
        with open_terminal() as terminal:
            terminal.discard_typeahead()
            console = Console(file=terminal.screen)
            console.bell()
            console.print()
            show(console)
            while True:
                console.print(Text.assemble((question, "bold"), (f" {choices} > ", "dim")), end="")
                if (answer := read(await terminal.read_line())) is not None:
                    return answer

    async def edit(self, text: str) -> str:
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        with tempfile.TemporaryDirectory(prefix="mc-") as folder, open_terminal() as terminal:
            file = Path(folder) / "request.md"
            file.write_bytes(text.encode(errors="replace"))
            command = (
                f"{editor} {shlex.quote(str(file))}"  # The variable may have arguments, as `code -w` does.
            )
            process = await asyncio.create_subprocess_shell(
                command, stdin=terminal.keys, stdout=terminal.screen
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


def reason_for_no(line: str) -> str | None:
    """What follows a refusal, or None if the line is none. In "no need to", the word belongs to the reason."""
    word, _, reason = line.strip().partition(" ")
    if line and word.lower().rstrip(",.:") not in ("n", "no"):
        return None
    return line.strip() if reason and word.lower() == "no" else reason.strip()


def is_typo(line: str) -> bool:
    """Whether a line that answers nothing is too short to have been meant for the model."""
    return len(line.strip()) <= _LONGEST_TYPO and line.isascii()

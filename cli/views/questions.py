"""Questions that come unannounced, such as an approval. Nothing that was typed before one is its answer."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from rich.console import Console
from rich.text import Text

from agent.tasks import run_to_completion
from cli.views.tty import open_terminal
from indexer.base.errors import McError
from indexer.base.text import decode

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
        return await run_to_completion(partial(edit_in_editor, text))


def edit_in_editor(text: str) -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="mc-") as folder, open_terminal() as terminal:
        file = Path(folder) / "request.md"
        file.write_bytes(text.encode(errors="replace"))
        command = f"{editor} {shlex.quote(str(file))}"  # The variable may have arguments, as `code -w` does.
        if status := subprocess.run(
            command, shell=True, stdin=terminal.keys, stdout=terminal.screen
        ).returncode:
            raise McError(f"`{editor}` ended with status {status}, so the text is unchanged. Check $EDITOR.")
        return decode(file.read_bytes()).text.strip()

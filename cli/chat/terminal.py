"""The chat's terminal interface, the syntax of its input, and a plain terminal that moves no cursor."""

import getpass
import re
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from typing import Any

from prompt_toolkit.completion import Completer
from rich.console import RenderableType
from rich.text import Text

from agent.conversation.checklist import ChecklistStep
from agent.conversation.inputs import Inbox
from cli.event_loop import cancel_on_ctrl_c
from cli.render.plain import one_line
from cli.render.prompter import Prompter, open_tty
from cli.render.screen import Screen, escaped_text
from indexer.common.text import normalize_newlines, pluralize, replace_surrogates

EXIT = "/exit"
SLASH_COMMAND = re.compile(r"(?P<name>/\w[\w:-]*)(\s+(?P<rest>.*))?", re.S)  # Does not match /etc/hosts.
SHELL_COMMAND = re.compile(r"!(?!\[\S)(?P<command>.*)", re.S)  # Does not match `![logo](logo.png)`.
PARTIAL_MODEL = re.compile(r"/model +(?P<name>\S*)")

_MAX_PASTE_LINES = 5
_MAX_PASTE_SIZE = 800
_PASTE_LABEL = re.compile(r"\[Paste \d+: [\d,]+ lines?\]")


def is_for_model(line: str) -> bool:
    return not (SHELL_COMMAND.fullmatch(line) or SLASH_COMMAND.fullmatch(line))


class FoldedPastes:
    """Folds a long paste into a short label on the input line, and unfolds it when the line is sent."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def fold(self, pasted: str) -> str:
        text = normalize_newlines(pasted)
        lines = text.rstrip("\n").count("\n") + 1
        if lines <= _MAX_PASTE_LINES and len(text) <= _MAX_PASTE_SIZE:
            return text
        label = f"[Paste {len(self._texts) + 1}: {pluralize(lines, 'line')}]"
        self._texts[label] = text
        return label

    def unfold(self, line: str) -> str:
        return _PASTE_LABEL.sub(lambda label: self._texts.get(label[0], label[0]), line)

    def refold(self, line: str) -> str:
        """Return what the user wrote of a sent line. A long paste is someone else's text, as an attachment is."""
        for label, text in reversed(self._texts.items()):
            line = line.replace(text, label).replace(text.strip() or text, label)
        return line


class PlainTerminal(Prompter):
    """Reads a line only after the previous one is handled, as suits an editor's shell window."""

    def __init__(self, inbox: Inbox) -> None:
        super().__init__(Screen())
        self.inbox = inbox
        self.pastes = FoldedPastes()
        # The chat sets the rest once it has loaded.
        self.checklist: list[ChecklistStep] = []
        self.status: Callable[[], str] = lambda: ""
        self.cycle_mode: Callable[[], None] = lambda: None
        self.run_immediately: Callable[[str], bool] = lambda line: (
            False
        )  # False if it must wait for the turn.

    @property
    def is_busy(self) -> bool:
        """Whether a task is running while keys are being read, which never happens here."""
        return False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        yield

    def start_completing(self, completer: Completer, history: list[str]) -> None:
        """Provide the completions, and the earlier requests that Up recalls."""

    async def next_line(self) -> str:
        """Return the next request or command."""
        if not self.inbox.lines:
            await cancel_on_ctrl_c(self._queue_typed_line())
        return self.inbox.lines.pop(0) if self.inbox.lines else ""

    async def run_cancellable(self, work: Coroutine[Any, Any, None]) -> None:
        """Run `work` until it ends or the user stops it."""
        await cancel_on_ctrl_c(work)

    async def ask(self, question: str, choices: Sequence[str] = (), is_secret: bool = False) -> str:
        """Ask a follow-up question to the user's own command. Return "" if there is no answer."""
        if is_secret:
            return getpass.getpass(f"{question} ").strip()
        return (await self._read(f"{question} ")).strip()

    def print(self, content: RenderableType = "") -> None:
        self.screen.out.print(content)

    def say(self, text: str, style: str = "dim") -> None:
        self.print(escaped_text(text, style))

    def print_choice(self, number: int, *parts: str | Text | tuple[str, str]) -> None:
        """Print one row of a numbered list."""
        self.screen.print_line(Text.assemble((f"{number:>4}  ", "cyan"), *parts))

    def prepend_to_draft(self, text: str) -> None:
        """Put text on the input line, for the user to send or edit."""

    def unqueue_all(self) -> None:
        """Move queued messages back to the input line. Drop commands, or that text would become their argument."""
        while self.inbox.lines:
            line = self.inbox.lines.pop()
            if is_for_model(line):
                self.prepend_to_draft(line)
            else:
                self.screen.print_line(Text(f"Not run: {one_line(line)}", "yellow"))

    async def _queue_typed_line(self) -> None:
        self.inbox.lines.append((await self._read("\n> ") or EXIT).strip())

    async def _read(self, prompt: str) -> str:
        with open_tty() as tty:
            return replace_surrogates(await tty.read_line(prompt))

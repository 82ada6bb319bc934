"""What a chat needs of its terminal, and a plain one for where the cursor cannot be moved."""

import getpass
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from prompt_toolkit.completion import Completer
from rich.text import Text

from agent.conversation.checklist import PlanStep
from agent.conversation.inputs import Inbox
from cli.event_loop import run_until_interrupted
from cli.views.plain import inert
from cli.views.questions import TtyQuestions
from cli.views.screen import Screen
from cli.views.tty import open_terminal
from indexer.common.text import replace_surrogates

EXIT = "/exit"


@dataclass(frozen=True)
class Hooks:
    """What the chat does for the input line. Until it has loaded, that is nothing."""

    completer: Completer | None = None
    run_at_once: Callable[[str], bool] = lambda line: False  # Takes a line that need not wait for the turn.
    next_mode: Callable[[], None] = lambda: None


class PlainTerminal(TtyQuestions):
    """Reads a line when the last one is done, as in an editor's shell window."""

    def __init__(self, inbox: Inbox) -> None:
        self.inbox = inbox
        self.screen = Screen()
        self.status = ""
        self.checklist: list[PlanStep] = []
        super().__init__(before_asking=self.screen.clear)

    @property
    def is_working(self) -> bool:
        return False  # No key is read while it works.

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        yield

    def equip(self, hooks: Hooks, earlier: list[str]) -> None:
        """`earlier` has the requests that Up recalls."""

    async def next_line(self) -> str:
        """The next request or command."""
        if self.inbox.lines:
            return self.inbox.lines.pop(0)
        await run_until_interrupted(self._read_line())
        return self.inbox.lines.pop(0) if self.inbox.lines else ""

    async def work(self, job: Coroutine[Any, Any, None]) -> None:
        """Do something that the user can stop."""
        await run_until_interrupted(job)

    async def ask(self, question: str, choices: Sequence[str] = (), is_secret: bool = False) -> str:
        """The answer to a question that the user's own command has led to. It is empty if they give none."""
        if is_secret:
            return getpass.getpass(f"{question} ").strip()
        return (await self._read(f"{question} ")).strip()

    def offer_draft(self, text: str) -> None:
        """Put text on the input line, for the user to send or reword."""

    def give_back_queued(self) -> None:
        """Put the queued words back on the input line. Commands stay apart, or the words would become part of one."""
        while self.inbox.lines:
            line = self.inbox.lines.pop()
            if self.inbox.is_for_model(line):
                self.offer_draft(line)
            else:
                self.screen.line(Text(inert(f"Not run: {' '.join(line.split())}"), "yellow"))

    async def _read_line(self) -> None:
        self.inbox.lines.append((await self._read("\n> ") or EXIT).strip())

    async def _read(self, prompt: str) -> str:
        with open_terminal() as terminal:
            print(prompt, end="", file=terminal.screen, flush=True)
            return replace_surrogates(await terminal.read_line())

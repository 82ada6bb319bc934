"""A terminal whose input line stays live while the agent works."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from prompt_toolkit.application import in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import DynamicCompleter, WordCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import ANSI, to_plain_text
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output
from rich.console import RenderableType
from rich.text import Text

from agent.conversation.inputs import Inbox
from agent.tasks import wait_unless_cancelled
from cli.views.chat.keys import chat_keys
from cli.views.chat.layout import STYLE, chat_layout
from cli.views.chat.pastes import Pastes
from cli.views.chat.terminal import EXIT, Hooks, PlainTerminal
from cli.views.chat.transcript import ChatApplication, LiveScreen, Transcript, rendered
from cli.views.checklist import checklist_lines, is_open
from cli.views.plain import inert
from cli.views.questions import Answer, Show, is_typo
from cli.views.sent import sent_line
from indexer.common.errors import McError
from indexer.common.text import replace_surrogates

# In seconds.
_TYPING_PAUSE = 1.0  # A question waits for one, or the rest of a sentence would land in its answer.
_WORTH_A_BELL = 5.0
_REDRAW = 0.1

_MAY_END_DRAFT = "That may have been the end of your unsent line. If it was your answer, give it again."
_MOST_STEPS = 6
_MOST_QUEUED = 3
_OTHER_ROWS = 4


class LiveTerminal(PlainTerminal):
    screen: LiveScreen

    def __init__(self, inbox: Inbox) -> None:
        super().__init__(inbox)
        self.screen = LiveScreen()
        self.pastes = Pastes()
        self.draft = Buffer(DynamicCompleter(lambda: self.hooks.completer), complete_while_typing=True)
        self._answer = Buffer(multiline=False, complete_while_typing=True)
        self.hooks = Hooks()
        self._job: asyncio.Task[None] | None = None
        self._reply: asyncio.Future[str | None] | None = None  # To the open question.
        self._is_secret = False
        self._has_question = False
        self._is_gone = False
        self._typed_at = 0.0
        self._line_came = asyncio.Event()
        self._app = self._make_app()
        self._transcript = Transcript(self._app)

    @property
    def is_working(self) -> bool:
        return self._job is not None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with self._transcript.capturing():
            display = asyncio.create_task(self._run_app())
            try:
                await asyncio.sleep(0)  # It draws before anything else is begun.
                yield
            finally:
                display.cancel()
                await asyncio.wait([display])
                if not display.cancelled():
                    display.result()

    def equip(self, hooks: Hooks, earlier: list[str]) -> None:
        self.hooks = hooks
        self.draft.history = InMemoryHistory([*earlier, *self.draft.history.get_strings()])
        self.draft.reset(self.draft.document)  # It then reads the history anew.
        if self.draft.text:
            self.draft.start_completion()
        self._app.invalidate()

    async def next_line(self) -> str:
        while not (self.inbox.lines or self._is_gone):
            self._line_came.clear()
            await self._line_came.wait()
        if self._is_gone:
            return EXIT
        line = self.inbox.lines.pop(0)
        self.screen.out.print(sent_line(self.pastes.refold(line)))
        return line

    async def work(self, job: Coroutine[Any, Any, None]) -> None:
        began = time.monotonic()
        self._job = asyncio.create_task(job)
        redrawing = asyncio.create_task(self._keep_redrawing())
        try:
            await wait_unless_cancelled(self._job)
            if self._job.cancelled():
                self.give_back_queued()
        finally:
            self._job = None
            redrawing.cancel()
            self.screen.clear()
            self._app.invalidate()
        if time.monotonic() - max(began, self._typed_at) > _WORTH_A_BELL and not self.inbox.lines:
            self._app.output.bell()

    async def ask(self, question: str, choices: Sequence[str] = (), is_secret: bool = False) -> str:
        self.screen.out.print(Text(inert(question), "bold"))
        return self.pastes.unfold(await self._read_answer(choices, is_secret) or "").strip()

    async def decide(
        self, show: Show, question: str, choices: str, read: Callable[[str], Answer | None]
    ) -> Answer:
        self.screen.clear()
        await self._wait_for_pause()
        self._app.output.bell()
        self.screen.out.print()
        show(self.screen.out)
        is_warned = False
        while True:
            self.screen.out.print(Text.assemble((question, "bold"), (f" {choices}", "dim")))
            line = await self._read_answer()
            answer = read("" if line is None else f"{self.pastes.unfold(line)}\n")
            if line and answer is not None and self.draft.text and not is_warned:
                is_warned = True
                self.screen.paragraph(Text(_MAY_END_DRAFT, "yellow"))
            elif answer is not None:
                return answer
            elif line and not is_typo(line):  # It was meant for the model, or is a command.
                self.draft.insert_text(line)
                self._send_draft()

    async def edit(self, text: str) -> str:
        with self._transcript.held():
            async with in_terminal():
                return await super().edit(text)

    def offer_draft(self, text: str) -> None:
        joined = "\n".join(filter(None, [self.pastes.refold(text).strip(), self.draft.text]))
        self.draft.document = Document(joined)

    # What the keys do.

    def send(self) -> None:
        if self._is_asking():
            self._give_answer(self._answer.text)
        else:
            self._send_draft()

    def stop(self) -> None:
        if self._job:
            self._job.cancel()

    def interrupt(self) -> None:
        if self._transcript.is_held:  # It is meant for the editor.
            return
        if self._job:
            self._job.cancel()
        else:
            self.draft.reset(append_to_history=True)  # Up brings it back.

    def end_input(self) -> None:
        if self._is_asking():
            self._give_answer(None)
        else:
            self._queue(EXIT)

    def take_back(self) -> None:
        if not self.draft.text:
            self.offer_draft(self.inbox.lines.pop())

    async def edit_draft(self) -> None:
        try:
            self.draft.document = Document(await self.edit(self.pastes.unfold(self.draft.text)))
        except (McError, OSError) as error:
            self.screen.paragraph(Text(inert(str(error)), "red"))

    def _send_draft(self) -> None:
        line = replace_surrogates(self.pastes.unfold(self.draft.text)).strip()
        if self.inbox.is_for_model(self.draft.text.strip()) and not self.inbox.is_for_model(line):
            line = f" {line}"  # A folded paste is never a command, as the user has not seen how it starts.
        self.draft.reset(append_to_history=True)
        if line and not (self.is_working and self.hooks.run_at_once(line)):
            self._queue(line)

    def _queue(self, line: str) -> None:
        self.inbox.lines.append(line)
        self._line_came.set()

    # Questions.

    def _is_asking(self) -> bool:
        return self._reply is not None and not self._reply.done()

    async def _wait_for_pause(self) -> None:
        self._has_question = True
        try:
            while (
                not self._app.is_running
                or time.monotonic() - self._typed_at < _TYPING_PAUSE
                or self._transcript.is_held
            ):
                await asyncio.sleep(_REDRAW)
        finally:
            self._has_question = False

    async def _read_answer(self, choices: Sequence[str] = (), is_secret: bool = False) -> str | None:
        """None at the end of input. The draft is set aside meanwhile."""
        self._answer.completer = WordCompleter(
            list(choices), ignore_case=True, sentence=True, match_middle=True
        )
        self._is_secret = is_secret
        self._reply = asyncio.get_running_loop().create_future()
        self._app.layout.focus(self._answer)
        try:
            line = await self._reply
        except asyncio.CancelledError:
            self.draft.insert_text("" if is_secret else self._answer.text)
            raise
        finally:
            self._reply = None
            self._answer.reset()
            self._app.layout.focus(self.draft)
        self.screen.out.print(Text.assemble(("? ", "bold yellow"), "" if is_secret else inert(line or "")))
        return line

    def _give_answer(self, line: str | None) -> None:
        assert self._reply
        self._reply.set_result(line and replace_surrogates(line))
        self._app.layout.focus(self.draft)  # At once, as more keys may have come with this one.

    # Drawing.

    def _make_app(self) -> ChatApplication:
        output = create_output()
        if isinstance(output, Vt100_Output):
            output.enable_cpr = (
                False  # The layout needs no answer from the terminal, which each redraw would await.
            )
        layout = chat_layout(
            self._above,
            self.draft,
            self._answer,
            self._status_line,
            Condition(self._is_asking),
            Condition(lambda: self._is_secret),
        )
        app = ChatApplication(
            layout, STYLE, key_bindings=chat_keys(self), erase_when_done=True, output=output
        )
        app.ttimeoutlen = 0.05  # How long Esc waits to be the start of an arrow key.
        self.draft.on_text_changed += self._note_typing
        return app

    def _note_typing(self, draft: Buffer) -> None:
        self._typed_at = time.monotonic()

    async def _run_app(self) -> None:
        try:
            with suppress(EOFError):  # The terminal has gone.
                await self._app.run_async(set_exception_handler=False)
        finally:
            self.stop()
            self._is_gone = True
            self._line_came.set()

    async def _keep_redrawing(self) -> None:
        while True:
            self._app.invalidate()
            await asyncio.sleep(_REDRAW)

    def _above(self) -> ANSI:
        rows: list[RenderableType] = []
        if is_open(self.checklist):
            rows += checklist_lines(self.checklist, _MOST_STEPS)
        for line in self.inbox.lines[-_MOST_QUEUED:] if self.is_working else []:
            words = " ".join(inert(self.pastes.refold(line)).split())
            rows.append(Text(f"  queued: {words}", "cyan", no_wrap=True, overflow="ellipsis"))
        if self._has_question:
            rows.append(Text("  mc has a question, and waits until you pause.", "yellow"))
        size = self._app.output.get_size()
        height = max(size.rows - len(rows) - _OTHER_ROWS, _OTHER_ROWS + 1)
        drawn = [self.screen.drawn] if self.screen.drawn and not self._is_asking() else []
        gap = [] if self._is_asking() else [""]
        above = rendered([*drawn, *rows, *gap], size.columns, height)
        self._app.rows_above = to_plain_text(above).split("\n")
        return above

    def _status_line(self) -> str:
        if not self.is_working:
            return f"  {self.status}"
        hint = "Up takes it back" if self.inbox.lines else "Esc stops"
        return f"  {self.status} · {hint}"

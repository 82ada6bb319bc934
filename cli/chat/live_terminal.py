"""A terminal whose input line stays live while the agent works."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from prompt_toolkit.application import get_app, in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import Completer, WordCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_completions
from prompt_toolkit.formatted_text import ANSI, to_plain_text
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from rich.console import RenderableType
from rich.text import Text

from agent.conversation.inputs import Inbox
from agent.tasks import wait_unless_cancelled
from cli.chat.layout import ChatApplication, ChatScreen, OutputProxy, accept_completion, chat_layout, to_ansi
from cli.chat.terminal import EXIT, PlainTerminal, is_for_model
from cli.render.plain import escape_controls, one_line
from cli.render.prompter import PrintDetails, T, is_too_short_for_message, single_key_delay
from cli.render.screen import checklist_lines, has_unfinished_steps, user_message
from indexer.common.errors import McError
from indexer.common.text import replace_surrogates

KEY_HELP = """\
While mc works, a line that you send reaches the model at its next step.
Up edits it again, and Esc stops the turn. Shift-Tab changes the mode.
@file pins a file, @file:10-20 some lines, @folder/ an outline, @Name a
definition, @shot.png an image. !command runs one and shares its output.
Alt-Enter or Ctrl-J adds a line. Ctrl-G opens $EDITOR. Ctrl-C stops a turn too."""

# In seconds.
TYPING_PAUSE = 1.0  # A question waits for this, so that the rest of a sentence does not answer it.
_BELL_AFTER_IDLE = 5.0
_REDRAW_INTERVAL = 0.1

_AMBIGUOUS_ANSWER = "You were typing a message. Repeat your answer to confirm it."
_MAX_CHECKLIST_ROWS = 6
_MAX_QUEUED_ROWS = 3
_RESERVED_ROWS = 4  # Kept free for the input line and the status.


class LiveTerminal(PlainTerminal):
    screen: ChatScreen

    def __init__(self, inbox: Inbox) -> None:
        super().__init__(inbox)
        self.screen = ChatScreen()
        self._draft = Buffer(complete_while_typing=True)
        self._answer_buffer = Buffer(multiline=False, complete_while_typing=True)
        self._task: asyncio.Task[None] | None = None
        self._pending_answer: asyncio.Future[str | None] | None = None  # To the open question.
        self._is_secret = False
        self._is_question_delayed = False
        self._is_closed = False
        self._last_typed_at = 0.0
        self._line_queued = asyncio.Event()
        self._draft.on_text_changed += self._record_typing
        layout = chat_layout(
            self._live_region,
            self._draft,
            self._answer_buffer,
            self._status_line,
            Condition(self._is_asking),
            Condition(lambda: self._is_secret),
        )
        self._app = ChatApplication(layout, self._key_bindings())
        self._output = OutputProxy(self._app)

    @property
    def is_busy(self) -> bool:
        return self._task is not None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with self._output.capturing():
            display = asyncio.create_task(self._run_app())
            try:
                await asyncio.sleep(0)  # Lets it draw before anything else starts.
                yield
            finally:
                display.cancel()
                await asyncio.wait([display])
                if not display.cancelled():
                    display.result()

    def start_completing(self, completer: Completer, history: list[str]) -> None:
        self._draft.completer = completer
        self._draft.history = InMemoryHistory([*history, *self._draft.history.get_strings()])
        self._draft.reset(self._draft.document)  # Makes it reload the history.
        if self._draft.text:
            self._draft.start_completion()
        self._app.invalidate()

    async def next_line(self) -> str:
        while not (self.inbox.lines or self._is_closed):
            self._line_queued.clear()
            await self._line_queued.wait()
        if self._is_closed:
            return EXIT
        line = self.inbox.lines.pop(0)
        self.print(user_message(self.pastes.refold(line)))
        return line

    async def run_cancellable(self, work: Coroutine[Any, Any, None]) -> None:
        started = time.monotonic()
        self._task = asyncio.create_task(work)
        redrawing = asyncio.create_task(self._keep_redrawing())
        try:
            await wait_unless_cancelled(self._task)
            if self._task.cancelled():
                self.unqueue_all()
        finally:
            self._task = None
            redrawing.cancel()
            self.screen.clear_live()
            self._app.invalidate()
        if time.monotonic() - max(started, self._last_typed_at) > _BELL_AFTER_IDLE and not self.inbox.lines:
            self._app.output.bell()

    async def ask(self, question: str, choices: Sequence[str] = (), is_secret: bool = False) -> str:
        self.say(question, "bold")
        return self.pastes.unfold(await self._read_answer(choices, is_secret) or "").strip()

    async def choose(
        self, details: PrintDetails | None, question: str, choices: str, parse: Callable[[str], T | None]
    ) -> T:
        self.screen.clear_live()
        await self._wait_for_typing_pause()
        self._app.output.bell()
        self.print()
        if details:
            details(self.screen.out)
        has_warned = False
        while True:
            self.print(Text.assemble((question, "bold"), (f" {choices}", "dim")))
            with self._answering_by_key(parse):
                line = await self._read_answer()
            answer = parse("" if line is None else f"{self.pastes.unfold(line)}\n")
            if line and answer is not None and self._draft.text and not has_warned:
                has_warned = True
                self.say(_AMBIGUOUS_ANSWER, "yellow")
            elif answer is not None:
                return answer
            elif line and not is_too_short_for_message(line):  # It was meant for the model, or is a command.
                self._draft.insert_text(line)
                self._send_draft()

    async def edit(self, text: str) -> str:
        with self._output.paused():
            async with in_terminal():
                return await super().edit(text)

    def prepend_to_draft(self, text: str) -> None:
        joined = "\n".join(filter(None, [self.pastes.refold(text).strip(), self._draft.text]))
        self._draft.document = Document(joined)

    # Keys.

    def _key_bindings(self) -> KeyBindings:
        keys = KeyBindings()
        in_draft = Condition(lambda: get_app().current_buffer is self._draft)
        is_empty = Condition(lambda: not get_app().current_buffer.text)
        # Alt arrives as an Esc with another key right behind it.
        is_last_key = Condition(lambda: not get_app().key_processor.input_queue)

        @keys.add("enter")
        def send(event: KeyPressEvent) -> None:
            if in_draft() and accept_completion(event.current_buffer):
                return
            if self._is_asking():
                self._submit_answer(self._answer_buffer.text)
            else:
                self._send_draft()

        @keys.add("escape", "enter", filter=in_draft)
        @keys.add("c-j", filter=in_draft)
        def new_line(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        @keys.add("escape", eager=is_last_key)
        def escape(event: KeyPressEvent) -> None:
            if event.current_buffer.complete_state:
                event.current_buffer.cancel_completion()
            else:
                self._cancel_task()

        @keys.add("up", filter=is_empty & Condition(lambda: bool(self.inbox.lines)))
        def unqueue_last(event: KeyPressEvent) -> None:
            if not self._draft.text:
                self.prepend_to_draft(self.inbox.lines.pop())

        @keys.add(Keys.BracketedPaste)
        def paste(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text(self.pastes.fold(event.data))

        @keys.add("c-g", filter=in_draft)
        @keys.add("c-x", "c-e", filter=in_draft)
        async def edit(event: KeyPressEvent) -> None:
            try:
                self._draft.document = Document(await self.edit(self.pastes.unfold(self._draft.text)))
            except (McError, OSError) as error:
                self.say(str(error), "red")

        @keys.add("c-c")
        @keys.add(Keys.SIGINT)
        def interrupt(event: KeyPressEvent) -> None:
            if self._output.is_paused:  # It is meant for the editor.
                return
            if self.is_busy:
                self._cancel_task()
            else:
                self._draft.reset(append_to_history=True)  # Up brings it back.

        @keys.add("c-d", filter=is_empty)
        def end_input(event: KeyPressEvent) -> None:
            if self._is_asking():
                self._submit_answer(None)
            else:
                self._queue(EXIT)

        keys.add("c-o")(lambda event: self.run_immediately("/open"))
        keys.add("s-tab", filter=in_draft & ~has_completions)(lambda event: self.cycle_mode())
        keys.add("c-z")(lambda event: event.app.suspend_to_background())
        return keys

    def _cancel_task(self) -> None:
        if self._task:
            self._task.cancel()

    def _send_draft(self) -> None:
        line = replace_surrogates(self.pastes.unfold(self._draft.text)).strip()
        if is_for_model(self._draft.text.strip()) and not is_for_model(line):
            line = f" {line}"  # A folded paste is never a command, as the user has not seen how it starts.
        self._draft.reset(append_to_history=True)
        if line and not (self.is_busy and self.run_immediately(line)):
            self._queue(line)

    def _queue(self, line: str) -> None:
        self.inbox.lines.append(line)
        self._line_queued.set()

    # Questions.

    def _is_asking(self) -> bool:
        return self._pending_answer is not None and not self._pending_answer.done()

    async def _wait_for_typing_pause(self) -> None:
        self._is_question_delayed = True
        try:
            while (
                not self._app.is_running
                or time.monotonic() - self._last_typed_at < TYPING_PAUSE
                or self._output.is_paused
            ):
                await asyncio.sleep(_REDRAW_INTERVAL)
        finally:
            self._is_question_delayed = False

    @contextmanager
    def _answering_by_key(self, parse: Callable[[str], object]) -> Iterator[None]:
        """Let a single key answer, unless the user is in the middle of a message."""
        asked_at = time.monotonic()
        timers: list[asyncio.TimerHandle] = []
        previous = ""

        def submit(key: str) -> None:
            if self._is_asking():
                self._submit_answer(key)

        def on_change(answer: Buffer) -> None:
            nonlocal previous
            if timers:
                timers.pop().cancel()
            is_first_key = not (previous or self._draft.text)  # Erasing "add" down to "a" is no answer.
            previous = answer.text
            if is_first_key and (delay := single_key_delay(answer.text, parse, asked_at)):
                timers.append(asyncio.get_running_loop().call_later(delay, submit, answer.text))

        self._answer_buffer.on_text_changed += on_change
        try:
            yield
        finally:
            self._answer_buffer.on_text_changed -= on_change
            if timers:
                timers.pop().cancel()

    async def _read_answer(self, choices: Sequence[str] = (), is_secret: bool = False) -> str | None:
        """Read a line into the answer buffer, leaving the draft alone. Return None at the end of input."""
        self._answer_buffer.completer = WordCompleter(
            list(choices), ignore_case=True, sentence=True, match_middle=True
        )
        self._is_secret = is_secret
        self._pending_answer = asyncio.get_running_loop().create_future()
        self._app.layout.focus(self._answer_buffer)
        try:
            line = await self._pending_answer
        except asyncio.CancelledError:
            self._draft.insert_text("" if is_secret else self._answer_buffer.text)
            raise
        finally:
            self._pending_answer = None
            self._answer_buffer.reset()
            self._app.layout.focus(self._draft)
        self.print(Text.assemble(("? ", "bold yellow"), "" if is_secret else escape_controls(line or "")))
        return line

    def _submit_answer(self, line: str | None) -> None:
        assert self._pending_answer
        self._pending_answer.set_result(line and replace_surrogates(line))
        self._app.layout.focus(self._draft)  # At once, as more keys may have come with this one.

    # Drawing.

    def _record_typing(self, draft: Buffer) -> None:
        self._last_typed_at = time.monotonic()

    async def _run_app(self) -> None:
        try:
            with suppress(EOFError):  # The terminal was closed.
                await self._app.run_async(set_exception_handler=False)
        finally:
            self._cancel_task()
            self._is_closed = True
            self._line_queued.set()

    async def _keep_redrawing(self) -> None:
        while True:
            self._app.invalidate()
            await asyncio.sleep(_REDRAW_INTERVAL)

    def _live_region(self) -> ANSI:
        rows: list[RenderableType] = []
        if has_unfinished_steps(self.checklist):
            rows += checklist_lines(self.checklist, _MAX_CHECKLIST_ROWS)
        for line in self.inbox.lines[-_MAX_QUEUED_ROWS:] if self.is_busy else []:
            text = one_line(self.pastes.refold(line))
            rows.append(Text(f"  queued: {text}", "cyan", no_wrap=True, overflow="ellipsis"))
        if self._is_question_delayed:
            rows.append(Text("  mc has a question, and waits until you pause.", "yellow"))
        size = self._app.output.get_size()
        height = max(size.rows - len(rows) - _RESERVED_ROWS, _RESERVED_ROWS + 1)
        content = [self.screen.live_content] if self.screen.live_content and not self._is_asking() else []
        gap = [] if self._is_asking() else [""]
        region = to_ansi([*content, *rows, *gap], size.columns, height)
        self._app.live_rows = to_plain_text(region).split("\n")
        return region

    def _status_line(self) -> str:
        if not self.is_busy:
            return f"  {self.status()}"
        hint = "Up edits the queued line" if self.inbox.lines else "Esc stops"
        return f"  {self.status()} · {hint}"

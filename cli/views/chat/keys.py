"""The chat's keys, beyond those of any input line."""

from typing import Protocol

from prompt_toolkit.application import get_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition, has_completions
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

from agent.conversation.inputs import Inbox
from cli.views.chat.completion import accept_completion
from cli.views.chat.pastes import Pastes
from cli.views.chat.terminal import Hooks

HELP = """\
While mc works, a line that you send reaches the model at its next step.
Up takes it back, and Esc stops the turn. Shift-Tab changes the mode.
@file pins a file, @file:10-20 some lines, @folder/ an outline, @Name a
definition, @shot.png an image. !command runs one and shares its output.
Alt-Enter or Ctrl-J adds a line. Ctrl-G opens $EDITOR. Ctrl-C stops a turn too."""


class Controls(Protocol):
    inbox: Inbox
    hooks: Hooks
    pastes: Pastes
    draft: Buffer

    def send(self) -> None: ...
    def stop(self) -> None: ...
    def interrupt(self) -> None: ...
    def end_input(self) -> None: ...
    def take_back(self) -> None: ...
    async def edit_draft(self) -> None: ...


def chat_keys(controls: Controls) -> KeyBindings:
    keys = KeyBindings()
    in_draft = Condition(lambda: get_app().current_buffer is controls.draft)
    is_empty = Condition(lambda: not get_app().current_buffer.text)
    is_alone = Condition(lambda: not get_app().key_processor.input_queue)  # Or it is the Alt of another key.

    @keys.add("enter")
    def send(event: KeyPressEvent) -> None:
        if not (in_draft() and accept_completion(event.current_buffer)):
            controls.send()

    @keys.add("escape", "enter", filter=in_draft)
    @keys.add("c-j", filter=in_draft)
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @keys.add("escape", eager=is_alone)
    def escape(event: KeyPressEvent) -> None:
        if event.current_buffer.complete_state:
            event.current_buffer.cancel_completion()
        else:
            controls.stop()

    @keys.add("up", filter=is_empty & Condition(lambda: bool(controls.inbox.lines)))
    def take_back(event: KeyPressEvent) -> None:
        controls.take_back()

    @keys.add(Keys.BracketedPaste)
    def paste(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text(controls.pastes.fold(event.data))

    @keys.add("c-g", filter=in_draft)
    @keys.add("c-x", "c-e", filter=in_draft)
    async def edit(event: KeyPressEvent) -> None:
        await controls.edit_draft()

    keys.add("c-c")(lambda event: controls.interrupt())
    keys.add(Keys.SIGINT)(lambda event: controls.interrupt())
    keys.add("c-d", filter=is_empty)(lambda event: controls.end_input())
    keys.add("c-o")(lambda event: controls.hooks.run_at_once("/open"))
    keys.add("s-tab", filter=in_draft & ~has_completions)(lambda event: controls.hooks.next_mode())
    keys.add("c-z")(lambda event: event.app.suspend_to_background())
    return keys

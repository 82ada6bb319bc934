"""The chat's input line: history, pasting, and completion of `@files` and `/commands`."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from posixpath import basename

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.styles import Style

from cli.views.plain import inert

_MOST_COMPLETIONS = 50
_OPEN_MENTION = re.compile(r"(?<!\S)@(?P<name>\S*)$")


class _Completer(Completer):
    def __init__(self, commands: Mapping[str, str], files: Callable[[], Collection[str]]) -> None:
        self._commands = commands
        self._files = files

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        mention = _OPEN_MENTION.search(typed)
        if re.fullmatch(r"/\w*", typed):
            yield from self._complete_command(typed)
        elif mention:
            yield from self._complete_file(mention["name"])

    def _complete_command(self, typed: str) -> Iterator[Completion]:
        for name, meaning in self._commands.items():
            if name.startswith(typed):
                yield Completion(name, -len(typed), display_meta=meaning)

    def _complete_file(self, typed: str) -> Iterator[Completion]:
        wanted = typed.lower()

        def order(path: str) -> tuple[bool, int, str]:
            """Files whose own name starts so come first, then the shorter paths."""
            return not basename(path).lower().startswith(wanted), len(path), path

        paths = [path for path in self._files() if wanted in path.lower() and inert(path) == path]
        for path in sorted(paths, key=order)[:_MOST_COMPLETIONS]:
            yield Completion(f'"{path}"' if " " in path else path, -len(typed), display=path)


async def ask_line(question: str) -> str:
    """The answer to a question of the chat's own. Ctrl-C and Ctrl-D give an empty one."""
    try:
        return (await PromptSession[str](question).prompt_async()).strip()
    except (KeyboardInterrupt, EOFError):
        return ""


def input_line(
    commands: Mapping[str, str], files: Callable[[], Collection[str]], earlier: list[str]
) -> PromptSession[str]:
    """History comes from saved conversations, so it is masked and goes when they are deleted."""
    keys = KeyBindings()

    @keys.add("enter")
    def send(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        choice = buffer.complete_state.current_completion if buffer.complete_state else None
        if choice and not choice.text.startswith("/"):
            buffer.insert_text(" ")
        else:
            buffer.validate_and_handle()

    @keys.add("escape", "enter")
    @keys.add("c-j")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    return PromptSession(
        [("class:prompt", "> ")],
        multiline=True,
        prompt_continuation="  ",
        history=InMemoryHistory(earlier),
        completer=_Completer(commands, files),
        key_bindings=keys,
        reserve_space_for_menu=5,
        style=Style.from_dict({"prompt": "bold ansicyan"}),
    )

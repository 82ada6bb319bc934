"""The chat's input line: history, pasting, and completion of `@files`, `/commands` and models."""

import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from posixpath import basename

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, WordCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.styles import Style

from cli.views.plain import inert
from indexer.base.text import encodable

_MOST_COMPLETIONS = 50
_OPEN_MENTION = re.compile(r"(?<!\S)@(?P<name>\S*)$")
_OPEN_MODEL = re.compile(r"/model +(?P<name>\S*)")

ModelNames = Callable[[str], Awaitable[list[str]]]  # The candidates, given what has been typed of a name.


class _Completer(Completer):
    def __init__(
        self, commands: Mapping[str, str], files: Callable[[], Collection[str]], models: ModelNames
    ) -> None:
        self._commands = commands
        self._files = files
        self._models = models

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion]:
        for completion in self.get_completions(document, complete_event):
            yield completion
        if model := _OPEN_MODEL.fullmatch(document.text_before_cursor):
            provider, colon, wanted = model["name"].lower().partition(":")
            for name in await self._models(model["name"]):
                if name.lower().startswith(provider + colon) and wanted in name.lower().removeprefix(
                    provider + colon
                ):
                    yield Completion(name, -len(model["name"]))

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


async def ask_line(question: str, choices: Sequence[str] = (), is_secret: bool = False) -> str:
    """The answer to a question of the chat's own. Ctrl-C and Ctrl-D give an empty one."""
    completer = (
        WordCompleter(list(choices), ignore_case=True, sentence=True, match_middle=True) if choices else None
    )
    line = PromptSession[str](question, completer=completer, is_password=is_secret, reserve_space_for_menu=5)
    try:
        return encodable(await line.prompt_async()).strip()
    except (KeyboardInterrupt, EOFError):
        return ""


def input_line(
    commands: Mapping[str, str], files: Callable[[], Collection[str]], models: ModelNames, earlier: list[str]
) -> PromptSession[str]:
    """History comes from saved conversations, so it is masked and goes when they are deleted."""
    keys = KeyBindings()

    @keys.add("enter")
    def send(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        choice = buffer.complete_state.current_completion if buffer.complete_state else None
        if choice and choice.text.endswith(":"):  # A provider, whose models come next.
            buffer.complete_state = None
            buffer.start_completion()
        elif choice and not (choice.text.startswith("/") or _OPEN_MODEL.fullmatch(buffer.text)):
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
        completer=_Completer(commands, files, models),
        key_bindings=keys,
        reserve_space_for_menu=5,
        style=Style.from_dict({"prompt": "bold ansicyan"}),
    )

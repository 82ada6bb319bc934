"""Completion on the chat's input line: `/commands`, `@files`, `@symbols` and models."""

import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from agent.tasks import run_in_daemon_thread
from cli.views.plain import inert
from indexer.common.words import fuzzy_matches

_MOST_FILES = 30
_OPEN_COMMAND = re.compile(r"/[\w:-]*")
_OPEN_MENTION = re.compile(r"(?<!\S)@(?P<name>\S{0,200})$")
_OPEN_MODEL = re.compile(r"/model +(?P<name>\S*)")

Names = Callable[[str], Awaitable[list[str]]]  # The candidates, given what has been typed.


@dataclass(frozen=True)
class ChatCompleter(Completer):
    commands: Callable[[], Mapping[str, str]]  # With their meanings.
    files: Callable[[], Collection[str]]
    symbols: Names
    models: Names

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        if _OPEN_COMMAND.fullmatch(typed):
            for name, meaning in self.commands().items():
                if name.startswith(typed):
                    yield Completion(name, -len(typed), display_meta=inert(" ".join(meaning.split())))

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion]:
        typed = document.text_before_cursor
        if model := _OPEN_MODEL.fullmatch(typed):
            completions = await self._complete_model(model["name"])
        elif mention := _OPEN_MENTION.search(typed):
            completions = await self._complete_mention(mention["name"])
        else:
            completions = list(self.get_completions(document, complete_event))
        for completion in completions:
            yield completion

    async def _complete_model(self, typed: str) -> list[Completion]:
        provider, colon, wanted = typed.lower().partition(":")
        names = [name for name in await self.models(typed) if name.lower().startswith(provider + colon)]
        return [
            Completion(name, -len(typed))
            for name in names
            if wanted in name.lower().removeprefix(provider + colon)
        ]

    async def _complete_mention(self, typed: str) -> list[Completion]:
        paths = await run_in_daemon_thread(partial(fuzzy_matches, typed, list(self.files()), _MOST_FILES))
        symbols = await self.symbols(typed) if typed.isidentifier() else []
        names = fuzzy_matches(typed, {*paths, *symbols}, len(paths) + len(symbols))
        return [
            Completion(
                f'"{name}"' if " " in name else name, -len(typed), name, "" if name in paths else "symbol"
            )
            for name in names
            if inert(name) == name
        ]


def accept_completion(buffer: Buffer) -> bool:
    """What Enter does to a chosen completion. False if the line is to be sent instead."""
    choice = buffer.complete_state.current_completion if buffer.complete_state else None
    if choice is None or choice.text.startswith("/"):
        return False
    if choice.text.endswith(":"):  # A provider, whose models come next.
        buffer.complete_state = None
        buffer.start_completion()
        return True
    if _OPEN_MODEL.fullmatch(buffer.text):
        return False
    buffer.insert_text(" ")
    return True

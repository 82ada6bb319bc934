"""Help with typing on the input line: completion of commands, `@` mentions and models, and folded pastes."""

import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from agent.tasks import run_in_daemon_thread
from cli.render.plain import escape_controls, one_line
from indexer.common.text import normalize_newlines, pluralize
from indexer.common.words import fuzzy_matches

_MAX_FILE_COMPLETIONS = 30
_MAX_PASTE_LINES = 5
_MAX_PASTE_SIZE = 800
_PASTE_LABEL = re.compile(r"\[Paste \d+: [\d,]+ lines?\]")
_PARTIAL_COMMAND = re.compile(r"/[\w:-]*")
_PARTIAL_MENTION = re.compile(r"(?<!\S)@(?P<name>\S{0,200})$")
_PARTIAL_MODEL = re.compile(r"/model +(?P<name>\S*)")

CompleteNames = Callable[[str], Awaitable[list[str]]]  # Returns the candidates for what has been typed.


@dataclass(frozen=True)
class ChatCompleter(Completer):
    commands: Callable[[], Mapping[str, str]]  # Names and descriptions.
    files: Callable[[], Collection[str]]
    symbols: CompleteNames
    models: CompleteNames

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        if _PARTIAL_COMMAND.fullmatch(typed):
            for name, description in self.commands().items():
                if name.startswith(typed):
                    yield Completion(name, -len(typed), display_meta=one_line(description))

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion]:
        typed = document.text_before_cursor
        if model := _PARTIAL_MODEL.fullmatch(typed):
            completions = await self._complete_model(model["name"])
        elif mention := _PARTIAL_MENTION.search(typed):
            completions = await self._complete_mention(mention["name"])
        else:
            completions = list(self.get_completions(document, complete_event))
        for completion in completions:
            yield completion

    async def _complete_model(self, typed: str) -> list[Completion]:
        provider, colon, fragment = typed.lower().partition(":")
        names = [name for name in await self.models(typed) if name.lower().startswith(provider + colon)]
        return [
            Completion(name, -len(typed))
            for name in names
            if fragment in name.lower().removeprefix(provider + colon)
        ]

    async def _complete_mention(self, typed: str) -> list[Completion]:
        paths = await run_in_daemon_thread(fuzzy_matches, typed, list(self.files()), _MAX_FILE_COMPLETIONS)
        symbols = await self.symbols(typed) if typed.isidentifier() else []
        names = fuzzy_matches(typed, {*paths, *symbols}, len(paths) + len(symbols))
        return [
            Completion(
                f'"{name}"' if " " in name else name, -len(typed), name, "" if name in paths else "symbol"
            )
            for name in names
            if escape_controls(name) == name
        ]


def accept_completion(buffer: Buffer) -> bool:
    """Handle Enter on a selected completion. Return False if the line should be sent instead."""
    choice = buffer.complete_state.current_completion if buffer.complete_state else None
    if choice is None or choice.text.startswith("/"):
        return False
    if choice.text.endswith(":"):  # A provider, whose models come next.
        buffer.complete_state = None
        buffer.start_completion()
        return True
    if _PARTIAL_MODEL.fullmatch(buffer.text):
        return False
    buffer.insert_text(" ")
    return True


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
        """Replace known pastes in a sent line with their labels again."""
        for label, text in reversed(self._texts.items()):
            line = line.replace(text, label).replace(text.strip() or text, label)
        return line

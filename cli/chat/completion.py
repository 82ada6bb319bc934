"""Completion on the input line: of commands, `@` mentions and the names of models."""

import asyncio
import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import suppress

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from agent.agent import Agent
from agent.index import AsyncIndex
from agent.models.providers import PROVIDERS, find_provider, resolve_endpoint
from agent.tasks import run_in_daemon_thread
from cli.chat.commands import ChatCommands
from cli.chat.terminal import PARTIAL_MODEL, PlainTerminal
from cli.render.plain import escape_controls, one_line
from indexer.client import IndexClient
from indexer.common.errors import McError
from indexer.common.words import fuzzy_matches
from indexer.protocol import CompleteName

_MAX_FILE_COMPLETIONS = 30
_SYMBOL_TIMEOUT = 0.5  # Seconds. While the index is being built, `@` completes only files.
_PARTIAL_COMMAND = re.compile(r"/[\w:-]*")
_PARTIAL_MENTION = re.compile(r"(?<!\S)@(?P<name>\S{0,200})$")


class ChatCompleter(Completer):
    def __init__(self, agent: Agent, commands: ChatCommands, terminal: PlainTerminal) -> None:
        self._agent = agent
        self._commands = commands
        self._terminal = terminal
        self._models_by_prefix: dict[str, asyncio.Task[list[str]]] = {}

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        if _PARTIAL_COMMAND.fullmatch(typed):
            for name, command in self._commands.all().items():
                if name.startswith(typed):
                    yield Completion(name, -len(typed), display_meta=one_line(command.description))

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion]:
        typed = document.text_before_cursor
        if model := PARTIAL_MODEL.fullmatch(typed):
            completions = await self._complete_model(model["name"])
        elif mention := _PARTIAL_MENTION.search(typed):
            completions = await self._complete_mention(mention["name"])
        else:
            completions = list(self.get_completions(document, complete_event))
        for completion in completions:
            yield completion

    async def _complete_mention(self, typed: str) -> list[Completion]:
        tree = self._agent.workspace.tree
        if not self._terminal.is_busy:  # A running turn refreshes the tree itself, in another thread.
            tree.refresh()
        paths = await run_in_daemon_thread(fuzzy_matches, typed, list(tree.files), _MAX_FILE_COMPLETIONS)
        symbols: list[str] = []
        if typed.isidentifier():
            with suppress(McError, OSError):
                async with asyncio.timeout(_SYMBOL_TIMEOUT):
                    symbols = await AsyncIndex(IndexClient(self._agent.root)).ask(CompleteName(typed))
        completions = []
        for name in fuzzy_matches(typed, {*paths, *symbols}, len(paths) + len(symbols)):
            if escape_controls(name) == name:
                text = f'"{name}"' if " " in name else name
                completions.append(Completion(text, -len(typed), name, "" if name in paths else "symbol"))
        return completions

    async def _complete_model(self, typed: str) -> list[Completion]:
        prefix = _provider_prefix(typed)
        current = self._agent.model_name
        is_current = bool(current) and prefix == _provider_prefix(current)
        names = [] if prefix else [f"{name}:" for name in PROVIDERS]
        if prefix or is_current:
            if prefix not in self._models_by_prefix:
                self._models_by_prefix[prefix] = asyncio.create_task(self._list_models(prefix, is_current))
            names[:0] = [prefix + name for name in await asyncio.shield(self._models_by_prefix[prefix])]
        provider, colon, fragment = typed.lower().partition(":")
        wanted = re.compile(f"{re.escape(provider + colon)}.*{re.escape(fragment)}")
        return [Completion(name, -len(typed)) for name in names if wanted.match(name.lower())]

    async def _list_models(self, prefix: str, is_current: bool) -> list[str]:
        """Ask only the current server or a local one, and use the catalog for the rest."""
        from agent.models.catalog import available_chat_models, catalog_chat_models

        try:
            endpoint = resolve_endpoint(f"{prefix}NAME", self._agent.settings)
            if endpoint.provider.needs_key and not is_current:
                return await run_in_daemon_thread(catalog_chat_models, endpoint.provider)
            return await available_chat_models(endpoint)
        except McError:  # Choosing the model will say what is wrong.
            return []


def _provider_prefix(name: str) -> str:
    provider, colon, _ = name.partition(":")
    return f"{provider}:" if colon and find_provider(provider) else ""

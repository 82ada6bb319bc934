"""The names that `/model` completes."""

import asyncio
from contextlib import aclosing

from agent.models.presets import PROVIDERS, provider_named, resolve_endpoint
from agent.tasks import run_in_daemon_thread
from indexer.common.errors import McError
from indexer.common.settings import Settings


class ModelNames:
    """Only the server in use, or one of the user's own, is asked. For the others there is the catalogue."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lists: dict[str, asyncio.Task[list[str]]] = {}

    async def for_typed(self, typed: str, current_model: str) -> list[str]:
        prefix = _prefix_of(typed)
        is_current = bool(current_model) and prefix == _prefix_of(current_model)
        providers = [] if prefix else [f"{name}:" for name in PROVIDERS]
        if not (prefix or is_current):
            return providers
        if prefix not in self._lists:
            self._lists[prefix] = asyncio.create_task(self._list(prefix, is_current))
        return [prefix + name for name in await asyncio.shield(self._lists[prefix])] + providers

    async def _list(self, prefix: str, is_current: bool) -> list[str]:
        from agent.models.facts.catalogue import names_sold_by
        from agent.models.facts.names import for_chat, offered_names
        from agent.models.facts.server import Server

        try:
            endpoint = resolve_endpoint(f"{prefix}NAME", self._settings)
            if endpoint.provider.needs_key and not is_current:
                return for_chat(await run_in_daemon_thread(lambda: names_sold_by(endpoint.provider)))
            async with aclosing(await Server.open(endpoint)) as server:
                return for_chat(await offered_names(server))
        except McError:  # Choosing the model will say what is wrong.
            return []


def _prefix_of(name: str) -> str:
    provider, colon, _ = name.partition(":")
    return f"{provider}:" if colon and provider_named(provider) else ""

"""`_mc/providers` and `_mc/models`, with which an editor lets its user choose a model and enter a key."""

import os
from contextlib import suppress
from typing import Any

from agent.models.providers import PROVIDERS, key_source, resolve_endpoint, store_key
from agent.tasks import run_in_daemon_thread
from indexer.common.errors import McError, UsageError
from indexer.common.settings import Settings


def list_providers(settings: Settings) -> dict[str, Any]:
    """Describe each provider. The server at OPENAI_BASE_URL has an empty prefix."""
    prefixes = [f"{name}:" for name in PROVIDERS] + ([""] if os.environ.get("OPENAI_BASE_URL") else [])
    endpoints = {prefix: resolve_endpoint(f"{prefix}NAME", settings) for prefix in prefixes}
    providers = [
        {
            "name": prefix.removesuffix(":") or "OPENAI_BASE_URL",
            "prefix": prefix,
            "address": endpoint.address,
            "keyVariable": endpoint.provider.key_variable,
            "lacksKey": endpoint.provider.needs_key and not key_source(endpoint.provider),
        }
        for prefix, endpoint in endpoints.items()
    ]
    return {"providers": providers}


async def list_models(settings: Settings, prefix: str, key: str) -> dict[str, Any]:
    """List a provider's models. A new key that its server accepts goes into the keyring, if there is one."""
    from agent.models.catalog import available_chat_models  # Slow to import.

    if " " in key or not (key.isascii() and key.isprintable()):
        raise UsageError("A key is one word of plain letters, digits and signs. Nothing was stored.")
    endpoint = resolve_endpoint(f"{prefix}NAME", settings)
    provider = endpoint.provider
    models = await available_chat_models(endpoint, key)
    if key and endpoint.may_use_keyring and not os.environ.get(provider.key_variable_in_use):
        with suppress(McError):
            await run_in_daemon_thread(store_key, provider, key)
            return {"models": models, "isKeyStored": True}
    return {"models": models, "isKeyStored": False}

import asyncio

import pytest

from agent.models import client
from agent.models.presets import PROVIDERS
from indexer.base.settings import Settings


@pytest.fixture
def waits(monkeypatch):
    """The seconds that retries would have waited."""
    asked = []

    async def sleep(seconds):
        asked.append(seconds)

    monkeypatch.setattr(client, "sleep", sleep)
    return asked


@pytest.fixture
def connect(model, waits, monkeypatch):
    """Connects to a model of any provider, all of which are moved to the scripted server."""
    for provider in PROVIDERS.values():
        monkeypatch.setenv(provider.key_variable, f"made-up-{provider.name}-key")
    urls = tuple(f"{name}={model.url}" for name in PROVIDERS)
    return lambda name, **settings: asyncio.run(
        client.Model.connect(name, Settings(base_urls=urls, **settings))
    )

import asyncio

import pytest

from agent.models import client
from agent.models.providers import PROVIDERS
from indexer.common.settings import load_settings
from tests.agent.models.helpers import ON_EACH_API


@pytest.fixture
def waits(monkeypatch):
    """The seconds that retries would have waited."""
    asked = []

    async def sleep(seconds):
        asked.append(seconds)

    monkeypatch.setattr(client, "sleep", sleep)
    return asked


@pytest.fixture
def providers(model, home, waits, monkeypatch):
    """Points every provider at the scripted server."""
    for provider in PROVIDERS.values():
        monkeypatch.setenv(provider.key_variable, f"made-up-{provider.name}-key")
    monkeypatch.setenv("MC_BASE_URLS", ",".join(f"{name}={model.url}" for name in PROVIDERS))


@pytest.fixture
def connect(providers):
    return lambda name, **settings: asyncio.run(client.ModelClient.connect(name, load_settings(**settings)))


@pytest.fixture(params=ON_EACH_API.values(), ids=ON_EACH_API)
def name(request, providers):
    """A model's name, once for each API."""
    return request.param

"""One named model: its server, its window, and requests that are retried when that can help."""

from asyncio import shield, sleep, wrap_future
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from functools import partial

from agent.events import Emit, Notice, Text
from agent.models.chat import ChatApi
from agent.models.failures import Transient, classify
from agent.models.keys import find_key
from agent.models.presets import Endpoint, resolve_endpoint
from agent.models.probes import ServerFacts, probe_server
from agent.models.protocol import Api, ModelRequest, Reply
from agent.models.responses import ResponsesApi
from agent.models.sdk import make_client
from agent.tasks import run_abandonable
from indexer.base.errors import McError
from indexer.base.settings import Settings
from indexer.base.text import encodable

_APIS: dict[str, type[ChatApi | ResponsesApi]] = {"chat": ChatApi, "responses": ResponsesApi}
_RETRIES = 3
_LONGEST_WAIT = 120  # Seconds.


class Model:
    def __init__(self, endpoint: Endpoint, key: str, facts: ServerFacts) -> None:
        self.endpoint = endpoint
        self.key = key
        self.facts = facts
        self._client = ThreadPoolExecutor(1).submit(make_client, endpoint.provider, key)

    @classmethod
    async def connect(cls, name: str, settings: Settings) -> "Model":
        endpoint = resolve_endpoint(name, settings)
        key = await run_abandonable(partial(find_key, endpoint))  # A keyring may wait to be unlocked.
        facts = await run_abandonable(partial(probe_server, endpoint, key, settings))
        return cls(endpoint, key, facts)

    async def ask(self, request: ModelRequest, emit: Emit) -> Reply:
        """The model's reply, whose text is emitted as it arrives."""
        for retry in range(_RETRIES):
            try:
                return await self._ask_once(request, emit)
            except Transient as failure:
                if failure.delay > _LONGEST_WAIT:
                    raise McError(f"{failure} It asks for a wait of {failure.delay:.0f} s.") from None
                delay = failure.delay or 0.5 * 3**retry
                emit(Notice(f"{failure} Trying again in {delay:g} s."))
                await sleep(delay)
        return await self._ask_once(request, emit)

    async def close(self) -> None:
        if self._client.done() and not self._client.exception():
            await self._client.result().close()

    async def _ask_once(self, request: ModelRequest, emit: Emit) -> Reply:
        async with aclosing(self._stream(request)) as stream:
            async for item in stream:
                if isinstance(item, Reply):
                    return item
                if item:
                    emit(Text(encodable(item)))
        raise AssertionError("a stream ends with its reply")

    async def _stream(self, request: ModelRequest) -> AsyncGenerator[str | Reply]:
        """The API's stream, with each of its failures classified."""
        try:
            client = await shield(wrap_future(self._client))
            api: Api = _APIS[self.endpoint.provider.api](client, self.endpoint)
            async with aclosing(api.stream(request)) as stream:
                async for item in stream:
                    yield item
        except Exception as error:
            raise classify(error, self.endpoint, self.key) from None

"""A server at an address, over streamable HTTP or the older SSE."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from agent.integrations.mcp.definitions import ServerDefinition
from indexer.common.errors import McError
from indexer.common.network import http_client_options

_TIMEOUT = httpx2.Timeout(30, read=None)  # Each call has a limit of its own.
_LARGEST_EVENT = 64_000_000  # Bytes.
_HEADER = re.compile(r"[\w-]+: [ -~]*", re.ASCII)


class HttpLink:
    def __init__(self, server: ServerDefinition) -> None:
        self._server = server
        self._status = 200

    def clue(self) -> str:
        """What the last answer says of a failure. The SDK keeps the status to itself."""
        if self._status in (401, 403):
            return f"It answered HTTP {self._status}. Give it a valid token in `headers`: mc cannot sign in by OAuth."
        return f"It answered HTTP {self._status}. Check its `url` and `type`." if self._status >= 400 else ""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        url = self._server.url
        if not re.match(r"https?://[^/\s]", url, re.I):
            raise McError("Its `url` must start with http:// or https://.")
        for name, value in self._server.headers.items():
            if not _HEADER.fullmatch(f"{name}: {value}"):  # The client's own error would quote the value.
                raise McError(f"Its header `{name}` must be one line of ASCII.")
        if self._server.transport == "sse":
            async with sse_client(
                url, httpx_client_factory=self._client, max_sse_event_size=_LARGEST_EVENT
            ) as streams:
                yield streams
            return
        async with (
            self._client() as client,
            streamable_http_client(
                url, http_client=client, max_sse_event_size=_LARGEST_EVENT, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    def _client(
        self, headers: object = None, timeout: object = None, auth: object = None
    ) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers=dict(self._server.headers),
            timeout=_TIMEOUT,
            event_hooks={"response": [self._note_status]},
            **http_client_options(self._server.url),
        )

    async def _note_status(self, response: httpx2.Response) -> None:
        # Streamable HTTP's other requests are optional, and a server may refuse them.
        if response.request.method == "POST" or self._server.transport == "sse":
            self._status = response.status_code

"""The server that the user named. Requests and questions about it share one HTTP client."""

import asyncio
import json
import re
from contextlib import suppress

import httpx2

from agent.models.apis.sdks import workspace_header
from agent.models.errors import ServerError
from agent.models.failures import connection_failure
from agent.models.keys import find_key
from agent.models.presets import Endpoint
from agent.tasks import run_in_daemon_thread
from indexer.common.lenient_json import LenientJson
from indexer.common.network import http_client_options

_ANTHROPIC_VERSION = "2023-06-01"


class Server:
    def __init__(self, endpoint: Endpoint, key: str) -> None:
        self.endpoint = endpoint
        self.key = key
        self.base_url = endpoint.provider.base_url
        self.origin = endpoint.provider.origin
        self.http = httpx2.AsyncClient(**http_client_options(self.base_url))

    @classmethod
    async def open(cls, endpoint: Endpoint, key: str = "") -> "Server":
        """With the user's key for it, unless one is given."""
        return await run_in_daemon_thread(
            lambda: cls(endpoint, key or find_key(endpoint))
        )  # A keyring may block.

    async def fetch(self, url: str, body: object = None, timeout: float = 3, **query: str) -> LenientJson:
        """A page of JSON, or nothing if the server has no such page. It raises if the server cannot be used."""
        provider = self.endpoint.provider
        try:
            async with asyncio.timeout(timeout):
                response = await self.http.request(
                    "GET" if body is None else "POST",
                    url,
                    json=body,
                    params=provider.query | query,
                    headers=self._headers(),
                    timeout=None,
                )
        except (httpx2.RequestError, OSError) as error:
            raise connection_failure(error, self.endpoint, has_answered=False) from None
        if response.status_code == 401 or (
            response.status_code in (400, 403) and re.search("API.key", response.text, re.I)
        ):
            raise ServerError(f"{self.endpoint.address} refused the key. Check {provider.key_variable}.")
        if body is not None and response.is_server_error:
            raise ServerError(f"{self.endpoint.address} failed ({response.status_code}).")
        with suppress(ValueError):
            if response.is_success:
                return LenientJson(json.loads(response.content))
        return LenientJson()

    async def listed_models(self, timeout: float = 3) -> list[LenientJson]:
        pages = {"limit": "1000"} if self.endpoint.provider.api == "messages" else {}
        page = await self.fetch(f"{self.base_url}/models", None, timeout, **pages)
        return [model for model in page["data"] or page if model["id"].text]

    async def aclose(self) -> None:
        await self.http.aclose()

    def _headers(self) -> dict[str, str]:
        headers = {"User-Agent": "mini-cursor", **workspace_header(self.endpoint.provider)}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        if self.endpoint.provider.api == "messages":
            headers["anthropic-version"] = _ANTHROPIC_VERSION
        return headers

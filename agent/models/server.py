"""The HTTP connection to a model server: sends requests, splits responses into events and maps errors."""

import asyncio
import json
import os
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

import httpx2

from agent.models.errors import (
    HTML_PAGE_STATUS,
    ErrorResponse,
    ModelError,
    RetryableError,
    classify_error,
    rejects_key,
)
from agent.models.providers import Endpoint, find_key
from agent.models.sdk_types import import_openai
from agent.models.types import Json
from agent.tasks import run_in_daemon_thread
from indexer.common.lenient_json import LenientJson
from indexer.common.network import http_client_options, proxy_for, ssl_context
from indexer.common.secrets.masking import MASK, MIN_SECRET_LENGTH

if TYPE_CHECKING:
    from openai import AsyncOpenAI, RequestOptions

END_OF_STREAM = LenientJson()  # The `[DONE]` event, which ends a Chat Completions stream.
MESSAGES_PATH = "/v1/messages"  # The one path that is not sent through the OpenAI SDK.

_ANTHROPIC_VERSION = "2023-06-01"
_PLACEHOLDER_KEY = "none"  # Sent to a server that needs no key.
# Callers time the reply themselves, because keep-alives would reset a read timeout.
_STREAM_TIMEOUT = httpx2.Timeout(None, connect=15)
_MAX_EVENT_BYTES = 20_000_000


class ModelServer:
    """An endpoint with its key and the one HTTP client that all requests to it share."""

    def __init__(self, endpoint: Endpoint, key: str) -> None:
        self.endpoint = endpoint
        self.provider = endpoint.provider
        self.key = key
        self._http = httpx2.AsyncClient(
            **http_client_options(self.provider.base_url), event_hooks={"response": [self._record_answer]}
        )
        self._has_answered = False  # A failure to connect is then an outage, and not a wrong URL.

    @classmethod
    async def open(cls, endpoint: Endpoint, key: str = "") -> "ModelServer":
        """Use the given key, or else look up the user's. A keyring may block, and the SDK is slow to import."""
        # Certificates load without the GIL, so that overlaps with the import.
        certificates = run_in_daemon_thread(ssl_context)
        if endpoint.provider.api == "messages":
            await certificates
        else:
            await asyncio.gather(certificates, run_in_daemon_thread(import_openai))
        return await run_in_daemon_thread(lambda: cls(endpoint, key or find_key(endpoint)))

    async def aclose(self) -> None:
        await self._http.aclose()

    async def stream(
        self, url: str, body: Json, on_response: Callable[[httpx2.Response], None] = lambda _: None
    ) -> AsyncGenerator[LenientJson]:
        """POST to a URL or to a path under the provider's, and yield the events of the response.

        Raises `ErrorResponse` for an error that the server reports, and `ModelError` if the connection fails.
        """
        response = None
        try:
            response = await self._post(url, body)
            on_response(response)
            async with aclosing(response), aclosing(_read_events(response)) as events:
                async for event in events:
                    yield event
        except Exception as error:
            if isinstance(failed := getattr(error, "response", None), httpx2.Response):  # The SDK's errors.
                raise ErrorResponse(
                    failed.status_code, getattr(error, "body", None), failed.headers
                ) from None
            if any(isinstance(cause, httpx2.RequestError) for cause in (error, error.__cause__)):
                failure = _connection_error(error, self.endpoint, has_responded=response is not None)
                raise (RetryableError(str(failure)) if self._has_answered else failure) from None
            raise

    def mask_and_classify(self, response: ErrorResponse) -> ModelError:
        """Classify an error response, after masking the key, which some servers quote."""
        if len(self.key) >= MIN_SECRET_LENGTH:
            response.message = response.message.replace(self.key, MASK)
        return classify_error(response, self.endpoint)

    async def fetch_json(
        self, url: str, body: object = None, timeout: float = 3, **query: str
    ) -> LenientJson:
        """GET a URL, or POST `body` to it. The result is empty if the server has no such page."""
        address = self.endpoint.address
        try:
            async with asyncio.timeout(timeout):
                response = await self._http.request(
                    "GET" if body is None else "POST",
                    url,
                    json=body,
                    params=self.provider.query | query,
                    headers=self._headers(self.key),
                    timeout=None,
                )
        except (httpx2.RequestError, OSError) as error:
            raise _connection_error(error, self.endpoint, has_responded=False) from None
        if rejects_key(response.status_code, response.text):
            raise ModelError(f"{address} refused the key. Check {self.provider.key_variable_in_use}.")
        if body is not None and response.is_server_error:
            raise ModelError(f"{address} failed ({response.status_code}).")
        with suppress(ValueError):
            if response.is_success:
                return LenientJson(json.loads(response.content))
        return LenientJson()

    async def list_models(self, timeout: float = 3) -> list[LenientJson]:
        paging = {"limit": "1000"} if self.provider.api == "messages" else {}
        page = await self.fetch_json(f"{self.provider.base_url}/models", None, timeout, **paging)
        return [model for model in page["data"] or page if model["id"].text]

    async def _post(self, url: str, body: Json) -> httpx2.Response:
        """Send a request, and return the unread response."""
        if url != MESSAGES_PATH:
            options: RequestOptions = {"security": {"bearer_auth": True}}
            return await self._sdk.post(url, body=body, cast_to=httpx2.Response, options=options, stream=True)
        url = self.provider.api_root + url
        headers = self._headers(self.key or _PLACEHOLDER_KEY)
        headers.setdefault("Accept", "application/json")
        if self.provider.query:
            url += "?" + urlencode(self.provider.query, quote_via=quote)
        request = self._http.build_request("POST", url, json=body, headers=headers, timeout=_STREAM_TIMEOUT)
        if "_" in request.url.host:  # Python matches no wildcard certificate against such a name.
            request.extensions["sni_hostname"] = request.url.host.replace("_", "-")
        response = await self._http.send(request, stream=True)
        if response.is_success:
            return response
        async with aclosing(response):
            await response.aread()
        error: object = response.text.strip()
        with suppress(ValueError, RecursionError):
            error = json.loads(response.text)
        raise ErrorResponse(response.status_code, error, response.headers)

    async def _record_answer(self, _: httpx2.Response) -> None:
        self._has_answered = True

    @cached_property
    def _sdk(self) -> "AsyncOpenAI":
        import_openai()
        import openai

        key = self.key or _PLACEHOLDER_KEY
        headers: dict[str, Any] = {}
        if self.provider.key_variable != "OPENAI_API_KEY":
            # The SDK fills these from OpenAI's variables, which another provider must not receive.
            names = ["OpenAI-Organization", "OpenAI-Project", *_read_custom_headers("OPENAI_CUSTOM_HEADERS")]
            headers = dict.fromkeys(names, openai.Omit())
            headers["Authorization"] = f"Bearer {key}"
        return openai.AsyncOpenAI(
            base_url=self.provider.base_url,
            api_key=key,
            max_retries=0,
            timeout=_STREAM_TIMEOUT,
            default_headers=headers | self._anthropic_headers(),
            default_query=self.provider.query,
            http_client=self._http,
        )

    def _headers(self, key: str) -> httpx2.Headers:
        headers = httpx2.Headers({"User-Agent": "mini-cursor"})
        if key:
            headers["Authorization"] = f"Bearer {key}"
        if self.provider.api == "messages":
            headers["anthropic-version"] = _ANTHROPIC_VERSION
        headers.update(self._anthropic_headers())
        return headers

    def _anthropic_headers(self) -> dict[str, str]:
        """Return the headers that the user has set for Anthropic, which no other provider may receive."""
        if self.provider.name != "anthropic":
            return {}
        workspace = os.environ.get("ANTHROPIC_WORKSPACE_ID")
        headers = _read_custom_headers("ANTHROPIC_CUSTOM_HEADERS")
        return headers | ({"anthropic-workspace-id": workspace} if workspace else {})


def _read_custom_headers(variable: str) -> dict[str, str]:
    """Parse an environment variable that has one `Name: value` header per line."""
    lines = (line.partition(":") for line in os.environ.get(variable, "").split("\n"))
    return {name.strip(): value.strip() for name, colon, value in lines if colon and name.strip()}


async def _read_events(response: httpx2.Response) -> AsyncGenerator[LenientJson]:
    """Yield server-sent events, or a JSON body as one event.

    The SDK's iterator is not used, because it hides `[DONE]`, so that a cut stream looks complete. The
    format is detected from the first bytes, because servers send the wrong content type.
    """
    chunks = response.aiter_bytes()
    start = b""
    async for chunk in chunks:
        if start := chunk.lstrip():
            break
    if start.startswith(b"<"):
        raise ErrorResponse(status=HTML_PAGE_STATUS, body="it answers with a web page")
    body = _chain_chunks(start, chunks)
    if start.startswith((b"{", b"[")):
        for event in _parse_json(b"".join([chunk async for chunk in body]).decode(errors="replace")):
            yield _raise_if_error(event)
        yield END_OF_STREAM
        return
    stream = httpx2.Response(
        200, headers={"content-type": "text/event-stream"}, content=body, request=response.request
    )
    async for sse in httpx2.EventSource(stream, _MAX_EVENT_BYTES):
        data = sse.data.strip()
        if data.startswith("[DONE]"):
            yield END_OF_STREAM
        elif data.startswith("{"):  # Anything else is a keep-alive.
            event_type = {} if sse.event == "message" else {"type": sse.event}
            yield _raise_if_error(LenientJson(event_type | _parse_json(data).fields))
        elif sse.event == "error":
            raise ErrorResponse(body=data)


async def _chain_chunks(first: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield first
    async for chunk in rest:
        yield chunk
    yield b"\n\n"  # Some servers do not terminate the last event.


def _parse_json(data: str) -> LenientJson:
    try:
        return LenientJson(json.loads(data, strict=False))
    except (ValueError, RecursionError):
        raise ErrorResponse(body="the reply is not valid JSON") from None


def _raise_if_error(event: LenientJson) -> LenientJson:
    if event["error"] or event["type"].text == "error" or event["object"].text == "error":
        raise ErrorResponse(body=event["error"].value or event.value)
    return event


def _connection_error(error: BaseException, endpoint: Endpoint, has_responded: bool) -> ModelError:
    address = endpoint.address
    chain = list(_exception_chain(error))
    reason = _root_cause(chain) or "no answer"
    if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in chain):
        return ModelError(
            f"The certificate of {address} is not trusted ({reason}). "
            "If your company signs it, name its PEM file in SSL_CERT_FILE or NODE_EXTRA_CA_CERTS."
        )
    dropped = (httpx2.ReadError, httpx2.WriteError, httpx2.RemoteProtocolError, ConnectionResetError)
    if has_responded or any(isinstance(cause, dropped) for cause in chain):
        return RetryableError(f"{address} dropped the connection.")
    if proxy := proxy_for(address):
        return ModelError(
            f"Cannot reach {address} through the proxy {proxy.url} ({reason}). "
            "Check the proxy, or add the host to NO_PROXY."
        )
    return ModelError(f"Cannot reach {address} ({reason}). Check the URL and that the server runs.")


def _root_cause(chain: list[BaseException]) -> str:
    """Return the operating system's message, which the HTTP libraries wrap in vaguer ones."""
    for cause in chain:
        if isinstance(cause, ConnectionError) and cause.errno:
            return os.strerror(cause.errno)
        if isinstance(cause, ssl.SSLCertVerificationError) and cause.verify_message:
            return cause.verify_message.rstrip(".")
    return next(filter(None, map(str, reversed(chain[1:] or chain))), "").rpartition("] ")[2]


def _exception_chain(error: BaseException) -> Iterator[BaseException]:
    yield error
    cause = error.__cause__ or error.__context__
    if isinstance(cause, BaseExceptionGroup):  # It has one error for each address that was tried.
        cause = cause.exceptions[0]
    if cause:
        yield from _exception_chain(cause)

"""The events of a response. The SDKs' own iterators hide `[DONE]`, and drop events that lack a name."""

import json
from collections.abc import AsyncGenerator, AsyncIterator

import httpx2

from agent.models.refusals import WEB_PAGE, Refusal
from indexer.common.lenient_json import LenientJson

DONE = LenientJson()  # The event that ends a Chat Completions stream.

_LARGEST_EVENT = 20_000_000


async def events_of(response: httpx2.Response) -> AsyncGenerator[LenientJson]:
    """What a response holds is told by its first bytes, since servers mislabel it."""
    chunks = response.aiter_bytes()
    start = b""
    async for chunk in chunks:
        if start := chunk.lstrip():
            break
    if start.startswith(b"<"):
        raise Refusal(status=WEB_PAGE, body="it answers with a web page")
    whole = _joined(start, chunks)
    if start.startswith((b"{", b"[")):
        for event in _parse(b"".join([chunk async for chunk in whole]).decode(errors="replace")):
            yield _checked(event)
        yield DONE
        return
    stream = httpx2.Response(
        200, headers={"content-type": "text/event-stream"}, content=whole, request=response.request
    )
    async for sent in httpx2.EventSource(stream, _LARGEST_EVENT):
        data = sent.data.strip()
        if data.startswith("[DONE]"):
            yield DONE
        elif data.startswith("{"):  # Anything else is a keep-alive.
            named = {} if sent.event == "message" else {"type": sent.event}
            yield _checked(LenientJson(named | _parse(data).fields))
        elif sent.event == "error":
            raise Refusal(body=data)


async def _joined(start: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield start
    async for chunk in rest:
        yield chunk
    yield b"\n\n"  # Ends a last event that the server left open.


def _parse(data: str) -> LenientJson:
    try:
        return LenientJson(json.loads(data, strict=False))
    except (ValueError, RecursionError):
        raise Refusal(body="the reply is not valid JSON") from None


def _checked(event: LenientJson) -> LenientJson:
    if event["error"] or event["type"].text == "error" or event["object"].text == "error":
        raise Refusal(body=event["error"].value or event.value)
    return event

"""JSON-RPC over a server's pipes. Whatever the server does, sending never blocks and memory stays bounded."""

import asyncio
from collections.abc import Callable
from itertools import count
from typing import IO, Any

import msgspec
from msgspec import Struct

from agent.integrations.language_servers.errors import Refusal, ServerFailure

# Gets a request or a notification of the server's, and returns the result for a request.
Handler = Callable[[str, Any], object]

_LARGEST_MESSAGE = 50_000_000
_MOST_STRAY_LINES = 100  # A wrapper script may print a few.
_NOT_THE_PROTOCOL = "does not keep to the protocol"


class _Error(Struct):
    code: int = 0
    message: str = ""


class _Message(Struct):
    id: int | str | None = None
    method: str = ""
    params: Any = None
    result: Any = None
    error: _Error | None = None


class Channel:
    def __init__(self, handle: Handler) -> None:
        self.failure = ""  # Why it has ended.
        self._handle = handle
        self._ids = count(1)
        self._waiting: dict[object, asyncio.Future[Any]] = {}
        self._input: asyncio.WriteTransport | None = None
        self._output: asyncio.ReadTransport | None = None
        self._listener: asyncio.Task[None] | None = None

    async def connect(self, stdin: IO[bytes], stdout: IO[bytes]) -> None:
        loop = asyncio.get_running_loop()
        reader = asyncio.StreamReader()
        self._output, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), stdout)
        self._input, _ = await loop.connect_write_pipe(asyncio.Protocol, stdin)
        self._listener = asyncio.create_task(self._listen(reader))

    def notify(self, method: str, params: object) -> None:
        self._send(method=method, params=params)

    async def request(self, method: str, params: object) -> Any:
        number = next(self._ids)
        self._send(id=number, method=method, params=params)
        return await self.expect(number)

    async def expect(self, key: object) -> Any:
        """Wait for what is delivered under a key, or for the channel to end."""
        if self.failure:
            raise ServerFailure(self.failure)
        self._waiting[key] = asyncio.get_running_loop().create_future()
        try:
            outcome = await self._waiting[key]
        finally:
            del self._waiting[key]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def deliver(self, key: object, outcome: object) -> None:
        if (waiter := self._waiting.get(key)) and not waiter.done():
            waiter.set_result(outcome)

    def close(self, reason: str) -> None:
        if self.failure:
            return
        self.failure = reason
        for key in self._waiting:
            self.deliver(key, ServerFailure(reason))
        if self._listener:
            self._listener.cancel()
        if self._output:
            self._output.close()
        if self._input and not self._input.is_closing():
            self._input.abort()

    def _send(self, **message: object) -> None:
        if self._input is None or self._input.is_closing():
            return
        body = msgspec.json.encode({"jsonrpc": "2.0", **message})
        self._input.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        if self._input.get_write_buffer_size() > _LARGEST_MESSAGE:
            self.close("has stopped reading")

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        try:
            while True:
                self._receive(msgspec.json.decode(await _next_body(reader), type=_Message))
        except (EOFError, OSError):
            self.close("has ended")
        except (ValueError, RecursionError, msgspec.MsgspecError):
            self.close(_NOT_THE_PROTOCOL)

    def _receive(self, message: _Message) -> None:
        if message.method:
            result = self._handle(message.method, message.params)
            if message.id is not None:
                self._send(id=message.id, result=result)
        elif message.error:
            self.deliver(message.id, Refusal(message.error.code, message.error.message))
        else:
            self.deliver(message.id, message.result)


async def _next_body(reader: asyncio.StreamReader) -> bytes:
    length = None
    for _ in range(_MOST_STRAY_LINES):
        line = await reader.readline()
        if not line:
            raise EOFError
        name, _colon, value = line.partition(b":")
        if name.lower() == b"content-length":
            length = int(value)
        elif length is not None and not line.strip():
            if length > _LARGEST_MESSAGE:
                break
            return await reader.readexactly(length)
    raise ValueError(_NOT_THE_PROTOCOL)

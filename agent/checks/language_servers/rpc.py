"""JSON-RPC over a language server's pipes. pygls does the framing; this adds limits for a broken server."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import IO, Any, TypeVar

from lsprotocol import converters, types
from pygls.client import JsonRPCClient
from pygls.io_ import run_async
from pygls.protocol import JsonRPCProtocol

from agent.checks.language_servers.process import LanguageServerError

Value = TypeVar("Value")

PROTOCOL_VIOLATION = "does not keep to the protocol"
_MAX_MESSAGE_BYTES = 50_000_000
_MAX_HEADER_LINES = 100  # A wrapper script may print a few lines of its own.

logging.getLogger("pygls").addHandler(logging.NullHandler())  # It would print warnings to the terminal.


class _UntypedProtocol(JsonRPCProtocol):
    """Leaves parameters as plain JSON, and passes every method to one handler."""

    handler: Callable[[str, Any], object]

    def structure_message(self, data: dict[str, Any]) -> Any:
        if "jsonrpc" in data and "method" in data:
            data.setdefault("params", None)  # Optional in JSON-RPC, but required by pygls.
        return super().structure_message(data)

    def get_message_type(self, method: str) -> type[Any] | None:
        return types.CancelNotification if method == types.CANCEL_REQUEST else None  # pygls handles this one.

    def _get_handler(self, feature_name: str) -> Callable[[Any], object]:
        return partial(self.handler, feature_name)


class _BoundedReader:
    """Raises `ValueError` where pygls would skip junk forever, or buffer a message of any size."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader = reader
        self._header_lines = 0

    async def readline(self) -> bytes:
        self._header_lines += 1
        if self._header_lines > _MAX_HEADER_LINES:
            raise ValueError("too many header lines")
        return await self._reader.readline()

    async def readexactly(self, n: int) -> bytes:
        if n > _MAX_MESSAGE_BYTES:
            raise ValueError("message too large")
        self._header_lines = 0
        return await self._reader.readexactly(n)


class RpcConnection(JsonRPCClient):
    """Sending never blocks. Once the connection is closed, every wait raises `LanguageServerError`."""

    protocol: _UntypedProtocol

    def __init__(self, handler: Callable[[str, Any], object]) -> None:
        """`handler` receives the server's requests and notifications, and returns a request's result."""
        super().__init__(_UntypedProtocol, converters.get_converter)
        self.protocol.handler = handler
        self.protocol.set_writer(self)  # type: ignore[arg-type]  # pygls only calls `write`.
        self._close_reason: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._stdin: asyncio.WriteTransport | None = None
        self._stdout: asyncio.ReadTransport | None = None
        self._listener: asyncio.Task[None] | None = None

    async def connect(self, stdin: IO[bytes], stdout: IO[bytes]) -> None:
        loop = asyncio.get_running_loop()
        reader = asyncio.StreamReader()
        self._stdout, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), stdout)
        self._stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, stdin)
        self._listener = asyncio.create_task(self._listen(reader))

    def notify(self, method: str, params: object) -> None:
        self.protocol.notify(method, params)

    async def request(self, method: str, params: object) -> Any:
        """Return the result. Raise `JsonRpcException` if the server answers with an error."""
        return await self.wait_for(self.protocol.send_request_async(method, params))

    async def wait_for(self, future: asyncio.Future[Value]) -> Value:
        """Return a future's result, unless the connection closes first."""
        either: list[asyncio.Future[Any]] = [future, self._close_reason]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not future.done():
                raise LanguageServerError(self._close_reason.result())
            return future.result()
        finally:
            future.cancel()

    def close(self, reason: str) -> None:
        if self._close_reason.done():
            return
        self._close_reason.set_result(reason)
        if self._listener:
            self._listener.cancel()
        if self._stdout:
            self._stdout.close()
        if self._stdin and not self._stdin.is_closing():
            self._stdin.abort()

    def write(self, data: bytes) -> None:
        if self._stdin is None or self._stdin.is_closing():
            return
        self._stdin.write(data)
        if self._stdin.get_write_buffer_size() > _MAX_MESSAGE_BYTES:
            self.close("has stopped reading")

    def report_server_error(self, error: Exception, source: object) -> None:
        """Handle a message that pygls could not parse, or on which the handler failed."""
        self.close(PROTOCOL_VIOLATION)

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        try:
            await run_async(
                self._stop_event,
                _BoundedReader(reader),
                self.protocol,
                error_handler=self.report_server_error,
            )
        except ValueError:
            self.close(PROTOCOL_VIOLATION)
        except (EOFError, OSError):
            pass
        self.close("has ended")

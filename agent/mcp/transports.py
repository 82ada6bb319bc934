"""The two ways to reach an MCP server: over HTTP, or over the pipes of a child process."""

import asyncio
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import httpx2
import psutil
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from agent.execution import processes
from agent.execution.processes import start_reaper
from agent.mcp.config import McpServerConfig
from agent.mcp.oauth import SignIn
from agent.models.providers import KEY_VARIABLES
from indexer.common.environment import user_environment, without_repository_paths
from indexer.common.errors import McError
from indexer.common.network import http_client_options

_SendToClient = MemoryObjectSendStream[SessionMessage | Exception]

_MAX_MESSAGE_BYTES = 64_000_000
_HTTP_TIMEOUT = httpx2.Timeout(30, read=None)  # Each tool call has its own timeout.
_VALID_HEADER = re.compile(r"[\w-]+: [ -~]*", re.ASCII)
_ANSI_COLOR = re.compile(r"\x1b\[[\d;]*m")
_STDERR_TAIL_BYTES = 8000
_EXIT_POLL_SECONDS = 0.25
_GRACE_SECONDS = 1.0  # After stdin is closed, and again after SIGTERM.


class HttpTransport:
    """A remote server, over streamable HTTP or the older SSE."""

    def __init__(self, server: McpServerConfig, sign_in: SignIn) -> None:
        self._server = server
        self._sign_in = sign_in
        self._last_status = 200

    def failure_hint(self) -> str:
        """Explain the last HTTP status if it was an error. The SDK does not expose it."""
        status = self._last_status
        if status in (401, 403):
            return f"It answered HTTP {status}. Give it a valid token in `headers`."
        return f"It answered HTTP {status}. Check its `url` and `type`." if status >= 400 else ""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        url = self._server.url
        if not re.match(r"https?://[^/\s]", url, re.I):
            raise McError("Its `url` must start with http:// or https://.")
        for name, value in self._server.headers.items():
            if not _VALID_HEADER.fullmatch(f"{name}: {value}"):  # httpx's error would quote the value.
                raise McError(f"Its header `{name}` must be one line of ASCII.")
        if self._server.transport == "sse":
            async with sse_client(
                url, httpx_client_factory=self._create_http_client, max_sse_event_size=_MAX_MESSAGE_BYTES
            ) as streams:
                yield streams
            return
        async with (
            self._create_http_client() as client,
            streamable_http_client(
                url,
                http_client=client,
                max_sse_event_size=_MAX_MESSAGE_BYTES,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    def _create_http_client(self, *args: object, **sdk_defaults: object) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers=dict(self._server.headers),
            auth=self._sign_in.auth,
            timeout=_HTTP_TIMEOUT,
            event_hooks={"response": [self._record_status]},
            **http_client_options(self._server.url),
        )

    async def _record_status(self, response: httpx2.Response) -> None:
        # Streamable HTTP's other requests are optional, and a server may refuse them.
        if response.request.method == "POST" or self._server.transport == "sse":
            self._last_status = response.status_code


class StdioTransport:
    """A server that runs as a child process.

    The SDK's `stdio_client` is not used. It does not expose the process, so the server and its children could
    outlive mc; it misses an exit while a child holds the pipe; and it buffers a line of any length.
    """

    def __init__(self, server: McpServerConfig, root: Path, on_exit: Callable[[], None]) -> None:
        self._server = server
        self._root = root
        self._cwd = root / server.cwd
        self._on_exit = on_exit
        self._stderr_tail = b""

    def failure_hint(self) -> str:
        """Return the line of stderr that most likely explains a failure."""
        text = _ANSI_COLOR.sub("", self._stderr_tail.decode(errors="replace"))
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        errors = [line for line in lines if "error" in line.lower()]
        return f"It said: {(errors or lines)[-1]}" if lines else ""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        process = await self._spawn()
        reaper = start_reaper(process.pid)
        to_client, client_reads = anyio.create_memory_object_stream[SessionMessage | Exception](0)
        client_writes, from_client = anyio.create_memory_object_stream[SessionMessage](0)
        pipe_tasks = [
            asyncio.create_task(self._read_stdout(process, to_client)),
            asyncio.create_task(_write_stdin(process, from_client)),
            asyncio.create_task(self._read_stderr(process)),
        ]
        exit_watcher = asyncio.create_task(self._watch_for_exit(process, to_client))
        try:
            yield client_reads, client_writes
        finally:
            exit_watcher.cancel()
            client_reads.close()
            client_writes.close()
            await _wait_uncancellable(asyncio.create_task(_terminate(process, reaper, pipe_tasks)))

    async def _spawn(self) -> asyncio.subprocess.Process:
        inherited = {name: value for name, value in user_environment().items() if name not in KEY_VARIABLES}
        if self._server.is_outside_root:
            inherited = without_repository_paths(inherited, self._root)
        environment = inherited | {"PWD": str(self._cwd)} | dict(self._server.env)
        if not self._cwd.is_dir():
            raise McError(f"Its `cwd`, {self._cwd}, is not a folder.")
        argv = self._command_line(environment.get("PATH"))
        try:
            return await asyncio.create_subprocess_exec(
                *argv,
                cwd=self._cwd,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                limit=_MAX_MESSAGE_BYTES,
                start_new_session=True,  # Ctrl-C stops a turn, and not the servers.
            )
        except FileNotFoundError:
            raise McError(f"There is no program `{argv[0]}`. Install it, or give its full path.") from None

    def _command_line(self, search_path: str | None) -> list[str]:
        """Split `command` if it is a whole command line, which Cursor allows."""
        command = self._server.command
        if " " not in command or shutil.which(command, path=search_path) or (self._cwd / command).exists():
            return [command, *self._server.args]
        return [*(shlex.split(command) or [command]), *self._server.args]

    async def _read_stdout(self, process: asyncio.subprocess.Process, client: _SendToClient) -> None:
        assert process.stdout
        with client, suppress(ValueError):  # A line over the limit ends the connection.
            async for line in process.stdout:
                # Many servers print a banner or a log line among their messages.
                with suppress(ValueError, anyio.BrokenResourceError, anyio.ClosedResourceError):
                    text = line.decode(errors="replace")
                    message = types.jsonrpc_message_adapter.validate_json(text, by_name=False)
                    await client.send(SessionMessage(message))
        self._on_exit()

    async def _watch_for_exit(self, process: asyncio.subprocess.Process, client: _SendToClient) -> None:
        """Poll for the exit, because stdout stays open while a child of the server lives."""
        while process.returncode is None:
            await asyncio.sleep(_EXIT_POLL_SECONDS)
        await asyncio.sleep(_EXIT_POLL_SECONDS)  # Let its last message arrive.
        client.close()
        self._on_exit()

    async def _read_stderr(self, process: asyncio.subprocess.Process) -> None:
        assert process.stderr
        while data := await process.stderr.read(_STDERR_TAIL_BYTES):
            self._stderr_tail = (self._stderr_tail + data)[-_STDERR_TAIL_BYTES:]


async def _write_stdin(
    process: asyncio.subprocess.Process, client: MemoryObjectReceiveStream[SessionMessage]
) -> None:
    assert process.stdin
    with client:
        async for sent in client:
            line = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
            with suppress(OSError):  # The client learns of the exit when stdout ends.
                process.stdin.write(line.encode() + b"\n")
                await process.stdin.drain()


async def _wait_uncancellable(task: asyncio.Task[None]) -> None:
    """Wait for a short task, even while the SDK cancels the waiter."""
    with anyio.CancelScope(shield=True):
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])


async def _terminate(
    process: asyncio.subprocess.Process, reaper: subprocess.Popen[bytes], pipe_tasks: list[asyncio.Task[None]]
) -> None:
    """End a server and its children in the protocol's order: close stdin, then SIGTERM, then SIGKILL."""
    assert process.stdin
    tree = set(processes.session_processes(process.pid))  # Some cannot be found after the server exits.
    process.stdin.close()
    await _wait_until(lambda: process.returncode is not None)
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        tree.update(processes.session_processes(process.pid))
        for member in tree:
            with suppress(psutil.Error):
                member.send_signal(signal_number)
        await _wait_until(lambda: process.returncode is not None and not any(map(processes.is_alive, tree)))
    reaper.kill()
    reaper.communicate()
    await _wait_until(lambda: all(task.done() for task in pipe_tasks))  # Let the end of stderr arrive.
    for task in pipe_tasks:
        task.cancel()
    await asyncio.gather(*pipe_tasks, return_exceptions=True)


async def _wait_until(condition: Callable[[], bool]) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_GRACE_SECONDS):
            while not condition():
                await asyncio.sleep(0.01)

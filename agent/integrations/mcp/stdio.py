"""A server as a child process. Unlike the SDK's, it writes nothing to the terminal, and ends even if mc is killed."""

import asyncio
import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
import psutil
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.shared.message import SessionMessage

from agent.execution import processes
from agent.execution.processes import start_reaper
from agent.integrations.mcp.definitions import ServerDefinition
from agent.models.keys import KEY_VARIABLES
from indexer.common.errors import McError

Inbox = MemoryObjectSendStream[SessionMessage | Exception]
Streams = tuple[MemoryObjectReceiveStream[SessionMessage | Exception], MemoryObjectSendStream[SessionMessage]]

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_POLL_SECONDS = 0.25
_LARGEST_MESSAGE = 64_000_000  # Bytes.
_KEPT_STDERR = 8000  # Bytes.
_GRACE_SECONDS = 1.0  # After its input has ended, and again after SIGTERM.


class StdioLink:
    def __init__(self, server: ServerDefinition, root: Path, on_end: Callable[[], None]) -> None:
        self._server = server
        self._folder = root / server.cwd
        self._on_end = on_end
        self._stderr = b""

    def clue(self) -> str:
        """The line of its stderr that most likely says why it failed."""
        text = _COLOUR.sub("", self._stderr.decode(errors="replace"))
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        errors = [line for line in lines if "error" in line.lower()]
        return f"It said: {(errors or lines)[-1]}" if lines else ""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        process = await self._spawn()
        guard = start_reaper(process.pid)
        to_client, received = anyio.create_memory_object_stream[SessionMessage | Exception](0)
        to_send, from_client = anyio.create_memory_object_stream[SessionMessage](0)
        pumps = [
            asyncio.create_task(self._receive(process, to_client)),
            asyncio.create_task(_send(process, from_client)),
            asyncio.create_task(self._keep_stderr(process)),
        ]
        watch = asyncio.create_task(self._notice_exit(process, to_client))
        try:
            yield received, to_send
        finally:
            watch.cancel()
            received.close()
            to_send.close()
            await _finish(asyncio.create_task(_stop(process, guard, pumps)))

    async def _spawn(self) -> asyncio.subprocess.Process:
        inherited = {name: value for name, value in os.environ.items() if name not in KEY_VARIABLES}
        environment = inherited | dict(self._server.env)
        if not self._folder.is_dir():
            raise McError(f"Its `cwd`, {self._folder}, is not a folder.")
        words = self._words(environment.get("PATH"))
        try:
            return await asyncio.create_subprocess_exec(
                *words,
                cwd=self._folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                limit=_LARGEST_MESSAGE,
                start_new_session=True,  # Ctrl-C stops a turn, and not the servers.
            )
        except FileNotFoundError:
            raise McError(f"There is no program `{words[0]}`. Install it, or give its full path.") from None

    def _words(self, search_path: str | None) -> list[str]:
        """Cursor allows a whole command line as `command`."""
        command = self._server.command
        if " " not in command or shutil.which(command, path=search_path) or (self._folder / command).exists():
            return [command, *self._server.args]
        return [*(shlex.split(command) or [command]), *self._server.args]

    async def _receive(self, process: asyncio.subprocess.Process, client: Inbox) -> None:
        assert process.stdout
        with client, suppress(ValueError):  # A line over the limit ends the connection.
            async for line in process.stdout:
                # Many servers print a banner or a log line among their messages.
                with suppress(ValueError, anyio.BrokenResourceError, anyio.ClosedResourceError):
                    text = line.decode(errors="replace")
                    message = types.jsonrpc_message_adapter.validate_json(text, by_name=False)
                    await client.send(SessionMessage(message))
        self._on_end()

    async def _notice_exit(self, process: asyncio.subprocess.Process, client: Inbox) -> None:
        """The output of a dead server does not end while a child of it lives."""
        while process.returncode is None:
            await asyncio.sleep(_POLL_SECONDS)
        await asyncio.sleep(_POLL_SECONDS)  # For its last message.
        client.close()
        self._on_end()

    async def _keep_stderr(self, process: asyncio.subprocess.Process) -> None:
        assert process.stderr
        while data := await process.stderr.read(_KEPT_STDERR):
            self._stderr = (self._stderr + data)[-_KEPT_STDERR:]


async def _send(
    process: asyncio.subprocess.Process, client: MemoryObjectReceiveStream[SessionMessage]
) -> None:
    assert process.stdin
    with client:
        async for sent in client:
            line = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
            with suppress(OSError):  # It has gone, which the end of its output tells the client.
                process.stdin.write(line.encode() + b"\n")
                await process.stdin.drain()


async def _finish(task: asyncio.Task[None]) -> None:
    """Wait for a short task, even while the SDK cancels the waiter."""
    with anyio.CancelScope(shield=True):
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])


async def _stop(
    process: asyncio.subprocess.Process, guard: subprocess.Popen[bytes], pumps: list[asyncio.Task[None]]
) -> None:
    """The protocol's order: end its input, then SIGTERM, then SIGKILL. What it started goes with it."""
    assert process.stdin
    family = set(
        processes.session_processes(process.pid)
    )  # Once the server has gone, some could not be found.
    process.stdin.close()
    await _wait_until(lambda: process.returncode is not None)
    for ending in (signal.SIGTERM, signal.SIGKILL):
        family.update(processes.session_processes(process.pid))
        for member in family:
            with suppress(psutil.Error):
                member.send_signal(ending)
        await _wait_until(lambda: process.returncode is not None and not any(map(processes.is_alive, family)))
    guard.kill()
    guard.communicate()
    await _wait_until(lambda: all(pump.done() for pump in pumps))  # Its last words may be on their way.
    for pump in pumps:
        pump.cancel()
    await asyncio.gather(*pumps, return_exceptions=True)


async def _wait_until(condition: Callable[[], bool]) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_GRACE_SECONDS):
            while not condition():
                await asyncio.sleep(0.01)

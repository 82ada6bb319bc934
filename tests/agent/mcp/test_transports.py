"""Why mc has its own stdio transport. Each test runs it and the SDK's against the same server.

Once the SDK's half of every test fails, the SDK has caught up, and `StdioTransport` can go.
"""

import asyncio
import os
from contextlib import asynccontextmanager, suppress

import anyio
import psutil
import pytest
from mcp.client.stdio import StdioServerParameters, stdio_client

from agent.execution.processes import is_alive
from agent.mcp import transports
from agent.mcp.config import McpServerConfig

with_each_transport = pytest.mark.parametrize("is_sdk", [False, True], ids=["mc", "sdk"])
NOTIFY = """echo '{"jsonrpc": "2.0", "method": "note"}'"""
START_A_CHILD = "sleep 600 & echo $! > child"


@asynccontextmanager
async def connect(is_sdk, script, folder):
    """Yields the messages of a shell script that plays a server."""
    with open(os.devnull, "w") as stderr:
        if is_sdk:
            opening = stdio_client(
                StdioServerParameters(command="sh", args=["-c", script], cwd=folder), stderr
            )
        else:
            server = McpServerConfig("shop", command="sh", args=("-c", script))
            opening = transports.StdioTransport(server, folder, lambda: None).open()
        async with opening as (messages, _):
            yield messages


@pytest.fixture
def child(tmp_path):
    """Finds the child that the script started, and kills it after the test."""
    found = []

    def find():
        found.append(psutil.Process(int((tmp_path / "child").read_text())))
        return found[0]

    yield find
    for process in found:
        with suppress(psutil.Error):
            process.kill()


@with_each_transport
def test_the_children_of_a_server_end_with_it(tmp_path, child, is_sdk):
    async def run():
        async with connect(is_sdk, f"{START_A_CHILD}; {NOTIFY}; cat", tmp_path) as messages:
            await messages.receive()
            return child()

    assert is_alive(asyncio.run(run())) == is_sdk


@with_each_transport
def test_an_exit_is_noticed_while_a_child_holds_the_pipe(tmp_path, child, monkeypatch, is_sdk):
    monkeypatch.setattr(transports, "_EXIT_POLL_SECONDS", 0.1)

    async def run():
        async with connect(is_sdk, f"{START_A_CHILD}; {NOTIFY}", tmp_path) as messages:
            await messages.receive()
            child()
            with anyio.move_on_after(0.3 if is_sdk else 60) as waiting:
                await anext(messages, None)
            return waiting.cancelled_caught

    assert asyncio.run(run()) == is_sdk


@with_each_transport
def test_a_line_over_the_limit_ends_the_connection(tmp_path, is_sdk):
    size = transports._MAX_MESSAGE_BYTES + 1
    script = f"head -c {size} /dev/zero | tr '\\0' ' '; {NOTIFY}; cat"

    async def run():
        async with connect(is_sdk, script, tmp_path) as messages:
            return await anext(messages, None)

    assert (asyncio.run(run()) is not None) == is_sdk

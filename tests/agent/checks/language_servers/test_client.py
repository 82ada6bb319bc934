"""The parts of the protocol that ty does not use, against a scripted server on a pair of pipes."""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from agent.checks.language_servers.baseline import Diagnostic
from agent.checks.language_servers.client import LspClient
from agent.checks.language_servers.config import known_servers
from agent.checks.language_servers.process import LanguageServerError

ERROR = {"range": {"start": {"line": 2, "character": 4}}, "message": "wrong", "severity": 1}
WARNING = ERROR | {"severity": 2}
FOUND = [Diagnostic(2, 4, "", "wrong")]


class ScriptedServer:
    def __init__(self, reader, output):
        self.reader = reader
        self.output = output

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.output.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    async def receive(self, method):
        """Skips ahead to the next message with this method, or to the next response if it is None."""
        while True:
            headers = await self.reader.readuntil(b"\r\n\r\n")
            message = json.loads(await self.reader.readexactly(int(headers.split()[1])))
            if message.get("method") == method:
                return message

    async def answer(self, method, **outcome):
        self.send(id=(await self.receive(method))["id"], **outcome)


@asynccontextmanager
async def connect(name, root):
    (config,) = known_servers().select([name])
    client = LspClient(config, known_servers().languages[config.language], root)
    server_reads, client_writes = os.pipe()
    client_reads, server_writes = os.pipe()
    reader = asyncio.StreamReader()
    with (
        open(server_reads, "rb") as server_input,
        open(server_writes, "wb", buffering=0) as server_output,
        open(client_writes, "wb") as stdin,
        open(client_reads, "rb") as stdout,
    ):
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), server_input
        )
        server = ScriptedServer(reader, server_output)
        process = SimpleNamespace(stdin=stdin, stdout=stdout)
        await asyncio.gather(client.initialize(process), server.answer("initialize", result={}))
        try:
            yield client, server
        finally:
            client.close()
            transport.close()


def test_every_request_of_a_server_is_answered(tmp_path):
    async def run():
        async with connect("basedpyright", tmp_path) as (_, server):
            server.send(method="$/cancelRequest", params={"id": 99})
            server.send(id=1, method="workspace/diagnostic/refresh")
            server.send(id=2, method="workspace/applyEdit", params={})
            server.send(
                id=3, method="workspace/configuration", params={"items": [{"section": "basedpyright"}]}
            )
            return [(await server.receive(None))["result"] for _ in range(3)]

    assert asyncio.run(run()) == [None, {"applied": False}, [{"analysis": {"typeCheckingMode": "standard"}}]]


def test_only_the_diagnostics_that_are_pushed_for_the_current_version_count(tmp_path):
    async def run():
        async with connect("clangd", tmp_path) as (client, server):
            checking = asyncio.create_task(client.diagnose({"a.c": "int x"}))
            opened = [await server.receive("textDocument/didOpen") for _ in range(2)]
            for message, diagnostics in zip(opened, [[], [ERROR, WARNING]], strict=True):
                params = message["params"]["textDocument"] | {"diagnostics": diagnostics}
                server.send(method="textDocument/publishDiagnostics", params=params)
            return await checking

    assert asyncio.run(run()) == {"a.c": FOUND}


def test_a_server_that_reports_its_status_is_asked_once_ready_and_again_if_it_drops_the_request(tmp_path):
    async def run():
        async with connect("rust-analyzer", tmp_path) as (client, server):
            checking = asyncio.create_task(client.diagnose({"a.rs": "fn"}))
            await server.receive("textDocument/didOpen")
            server.send(id="sync", method="client/registerCapability", params={})
            await server.receive(None)  # This would skip a request that came too early.
            server.send(method="experimental/serverStatus", params={"quiescent": True})
            await server.answer("textDocument/diagnostic", error={"code": -32801, "message": "modified"})
            await server.answer("textDocument/diagnostic", result={"items": [ERROR]})
            return await checking

    assert asyncio.run(run()) == {"a.rs": FOUND}


def test_tsserver_is_asked_for_semantic_errors_if_the_syntax_has_none(tmp_path):
    error = {"start": {"line": 3, "offset": 5}, "text": "wrong", "category": "error", "code": 2322}

    async def run():
        async with connect("typescript-language-server", tmp_path) as (client, server):
            checking = asyncio.create_task(client.diagnose({"a.ts": ""}))
            for body in ([], [error, error | {"category": "suggestion"}]):
                await server.answer("workspace/executeCommand", result={"body": body})
            return await checking

    assert asyncio.run(run()) == {"a.ts": [Diagnostic(2, 4, "2322", "wrong")]}


@pytest.mark.parametrize(
    ("outcome", "reason"),
    [
        ({"error": {"code": -32601, "message": "unknown method"}}, "too old"),
        ({"result": [1]}, "protocol"),
        ({"result": {"items": [{"message": "no range"}]}}, "protocol"),
        ({"result": {"items": [ERROR | {"message": 7}]}}, "protocol"),
    ],
)
def test_an_unusable_answer_fails_the_server(tmp_path, outcome, reason):
    async def run():
        async with connect("gopls", tmp_path) as (client, server):
            await asyncio.gather(
                client.diagnose({"a.go": ""}), server.answer("textDocument/diagnostic", **outcome)
            )

    with pytest.raises(LanguageServerError, match=reason):
        asyncio.run(run())


@pytest.mark.parametrize(("name", "path"), [("clangd", "a.c"), ("rust-analyzer", "a.rs"), ("ty", "a.py")])
def test_any_wait_ends_when_the_server_does(tmp_path, name, path):
    async def run():
        async with connect(name, tmp_path) as (client, server):
            checking = asyncio.create_task(client.diagnose({path: ""}))
            await server.receive("textDocument/didOpen")
            server.output.close()
            await checking

    with pytest.raises(LanguageServerError, match="has ended"):
        asyncio.run(run())

"""The index, served over MCP."""

import asyncio
import json
import os
import subprocess

import mcp
import psutil
import pytest
from mcp.shared.exceptions import MCPError

from indexer.common.secrets.masking import MASK
from indexer.protocol import GetStatus
from tests.support.mcp_tools import MCP_TOOLS
from tests.support.repo import MC, free_port
from tests.support.secrets import TOKEN


def test_an_unindexed_repository_is_served_read_only_and_masked(repo):
    repo.write("fees.py", f"KEY = '{TOKEN}'\n\ndef late_fee(days):\n    return days\n")
    repo.write("bill.py", "total = late_fee(3)\n")

    async def use():
        server = mcp.StdioServerParameters(
            command=MC[0], args=[*MC[1:], "-C", str(repo.root), "mcp"], env=dict(os.environ)
        )
        async with mcp.Client(server) as client:
            tools = (await client.list_tools()).tools
            assert {tool.name for tool in tools} == set(MCP_TOOLS)
            assert all(tool.annotations.read_only_hint for tool in tools)
            found = await client.call_tool("search_code", {"query": "late fee", "limit": 1})
            assert found.structured_content["results"][0]["path"] == "fees.py"
            assert MASK in found.content[0].text and TOKEN not in str(found)
            repo.write("new.py", "late_fee(4)\n")
            uses = (await client.call_tool("find_symbol", {"name": "late_fee"})).content[0].text
            assert (
                uses.startswith("1 definition, 2 uses.\nfees.py:3 [defines late_fee]") and "new.py:1" in uses
            )
            repo.write("test_fees.py", "from fees import late_fee\n\ndef test_fee():\n    late_fee(1)\n")
            references = await client.call_tool("find_references", {"name": "late_fee", "path": "fees.py"})
            assert references.structured_content == repo.json("refs", "late_fee")
            assert "\ntest_fees.py:4 [in test_fee]: late_fee(1)" in references.content[0].text
            impact = await client.call_tool("find_impact", {})
            assert impact.structured_content == repo.json("impact")
            assert impact.content[0].text.endswith("1 test.\ntest_fees.py:3 test_fee")
            assert TOKEN not in str(impact)
            around = await client.call_tool("grep", {"pattern": "return", "context": 1})
            assert "fees.py:4 [in late_fee]:\n3\tdef late_fee(days):\n4\t" in around.content[0].text
            packed = await client.call_tool("get_context", {"question": "late fee", "budget": 100})
            assert 0 < packed.structured_content["tokens"] <= 100
            status = await client.call_tool("index_status", {})
            assert status.structured_content["pid"] == repo.json("status")["pid"]
            refused = await client.call_tool("search_code", {"query": " "})
            assert refused.is_error and "query is empty" in refused.content[0].text

    asyncio.run(use())


def connected(repo, mode):
    server = mcp.StdioServerParameters(
        command=MC[0], args=[*MC[1:], "mcp"], env=dict(os.environ), cwd=repo.root
    )
    return mcp.Client(server, mode=mode)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_it_keeps_to_the_protocol_in_both_of_its_eras(repo, mode):
    repo.write("fees.py", "late_fee = 404\n")

    async def use():
        async with connected(repo, mode) as client:
            claimed = client.server_capabilities
            assert claimed.tools and not (claimed.prompts or claimed.resources)
            for tool in (await client.list_tools()).tools:
                assert tool.title and "  " not in tool.description
            with pytest.raises(MCPError) as unknown:
                await client.call_tool("nope", {})
            assert unknown.value.code == mcp.types.INVALID_PARAMS
            wrong = await client.call_tool("search_code", {"limit": 0})
            assert wrong.is_error and wrong.content[0].text.startswith("`query`: Field required. `limit`: ")
            lax = await client.call_tool("grep", {"pattern": 404, "path": None, "offset": "0"})
            assert lax.structured_content["total"] == 1

    asyncio.run(use())


def test_a_client_that_reads_only_structured_content_misses_nothing(repo, monkeypatch):
    monkeypatch.setenv("MC_CHROMA_URL", f"http://127.0.0.1:{free_port()}")  # So there are never vectors.
    repo.write("fees.py", "late_fee = 1\n" * 120)

    async def use():
        async with connected(repo, "auto") as client:
            found = await client.call_tool("search_code", {"query": "late fee"})
            (notice,) = found.structured_content["notices"]
            assert "vectors" in notice.lower() and found.content[0].text.endswith(notice)
            first = await client.call_tool("grep", {"pattern": "fee", "glob": "*.js"})
            assert first.structured_content["notices"] == [
                "`glob` is not an argument, and was ignored.",
                "This page has 100; pass offset=100 for more.",
            ]
            last = await client.call_tool("grep", {"pattern": "fee", "offset": 100})
            assert "notices" not in last.structured_content and "for more" not in last.content[0].text
            refused = await client.call_tool("grep", {"pattern": "("})
            assert refused.is_error and refused.structured_content == {"error": refused.content[0].text}

    asyncio.run(use())


def test_it_ends_with_its_input_even_while_the_index_is_silent(repo):
    repo.write("fees.py", "late_fee = 1\n")
    service = psutil.Process(repo.client.ask(GetStatus())["pid"])
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "index_status"}},
        {"id": 3, "method": "ping"},
    ]
    service.suspend()
    try:
        with subprocess.Popen(
            [*MC, "mcp"], cwd=repo.root, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as mc:
            mc.stdin.writelines(json.dumps({"jsonrpc": "2.0"} | sent).encode() + b"\n" for sent in messages)
            mc.stdin.flush()
            assert [json.loads(mc.stdout.readline())["id"] for _ in range(2)] == [1, 3]
            mc.communicate(timeout=120)
        assert mc.returncode == 0
        assert service.status() == psutil.STATUS_STOPPED  # To wait for it would have been to replace it.
    finally:
        service.resume()

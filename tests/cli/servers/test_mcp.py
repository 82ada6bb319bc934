"""The index, served over MCP."""

import asyncio
import json
import os
import subprocess
import sys

import mcp
import psutil
import pytest
from mcp.shared.exceptions import MCPError

from agent.tools.toolset import BUILTIN_TOOLS
from indexer.common.secrets.masking import MASK
from indexer.protocol import GetStatus
from tests.support.mcp_tools import MCP_TOOLS
from tests.support.packages import SITE, install_web_stack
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
def test_it_follows_both_protocol_versions(repo, mode):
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
            for arguments, expected in (
                ({"limit": 1}, "missing argument `query`. The arguments are query, path, limit, source."),
                ({"query": "fee", "limit": 0}, "`limit`: Input should be greater than or equal to 1."),
                ({"query": "fee", "limit": 51}, "`limit`: Input should be less than or equal to 50."),
            ):
                wrong = await client.call_tool("search_code", arguments)
                assert wrong.is_error and expected in wrong.content[0].text
            lax = await client.call_tool("grep", {"pattern": 404, "path": None, "offset": "0"})
            assert lax.structured_content["total"] == 1

    asyncio.run(use())


def test_a_client_that_reads_only_structured_content_misses_nothing(repo, monkeypatch):
    monkeypatch.setenv("MC_CHROMA_URL", f"http://127.0.0.1:{free_port()}")  # Vectors never become ready.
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
            assert "notices" not in last.structured_content and "offset=" not in last.content[0].text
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
        assert service.status() == psutil.STATUS_STOPPED  # Waiting for it would have replaced it.
    finally:
        service.resume()


def test_the_tools_shared_with_the_agent_have_the_same_description_and_text(repo, agent):
    repo.write("fees.py", "def late_fee(days):\n    return days\n\nlate_fee(3)\n")
    calls = {
        "search_code": {"query": "late_fee", "limit": 1},
        "find_symbol": {"name": "late_fee"},
        "find_references": {"name": "late_fee"},
        "grep": {"pattern": "late", "context": 1},
    }
    texts = {name: agent.use(name, **arguments).text for name, arguments in calls.items()}
    descriptions = {tool.name: tool.description for tool in BUILTIN_TOOLS}

    async def use():
        async with connected(repo, "auto") as client:
            listed = {tool.name: tool.description for tool in (await client.list_tools()).tools}
            for name, arguments in calls.items():
                assert listed[name] == descriptions[name]
                assert (await client.call_tool(name, arguments)).content[0].text.startswith(texts[name])

    asyncio.run(use())


def test_the_server_does_not_import_the_agents_executor_or_models():
    code = "import sys, cli.servers.mcp; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"agent.tools.base", "agent.models.client", "rapidfuzz", "tree_sitter"} & set(modules)


def test_an_undefined_name_leads_to_a_dependency_with_a_path_on_disk(repo):
    install_web_stack(repo)
    file = str(repo.root / SITE / "webkit/routing.py")

    async def use():
        async with connected(repo, "auto") as client:
            missed = await client.call_tool("find_symbol", {"name": "Router"})
            assert file in missed.content[0].text and file in missed.structured_content["notices"][-1]
            found = await client.call_tool("find_symbol", {"name": "Router", "source": "dependencies"})
            assert f"{file}:1 [defines Router]" in found.content[0].text

    asyncio.run(use())


def test_terms_find_code_and_many_skipped_files_stay_out_of_a_result(repo):
    repo.write("fees.py", "def overdue_surcharge(days):\n    return days\n")
    repo.write("huge.txt", "overdue\n" * 200_000)
    for number in range(364):
        (repo.root / f"blob_{number}.bin").write_bytes(b"\0\1\2" * 9)

    async def use():
        async with connected(repo, "auto") as client:
            found = (await client.call_tool("grep", {"pattern": "overdue"})).structured_content
            assert len(json.dumps(found)) < 2000 and found["skipped"][0]["path"] == "huge.txt"
            arguments = {"question": "why do slow people pay more?", "terms": "overdue surcharge"}
            assert (
                "def overdue_surcharge" in (await client.call_tool("get_context", arguments)).content[0].text
            )

    asyncio.run(use())

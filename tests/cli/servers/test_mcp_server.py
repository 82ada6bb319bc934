"""The index, served over MCP."""

import asyncio
import os

import mcp

from indexer.base.secrets import MASK
from tests.support.mcp_tools import MCP_TOOLS
from tests.support.repo import MC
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

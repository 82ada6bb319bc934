"""`mc mcp`, as the TypeScript SDK's client sees it."""

import json
import subprocess

import pytest

from tests.support.mcp_tools import MCP_TOOLS
from tests.support.repo import MC

pytestmark = pytest.mark.optin

CLIENT = """
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'

const [command, ...args] = process.argv.slice(2)
const client = new Client({ name: 'test', version: '1' })
await client.connect(new StdioClientTransport({ command, args, env: process.env }))
const { tools } = await client.listTools()
const found = await client.callTool({ name: 'search_code', arguments: { query: 'late fee' } })
console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), found }))
await client.close()
"""


def test_an_independent_client_can_search(repo, tmp_path):
    repo.write("fees.py", "def late_fee(days): ...\n")
    (tmp_path / "package.json").write_text("{}")
    (tmp_path / "client.mjs").write_text(CLIENT)
    subprocess.run(
        ["npm", "install", "--silent", "@modelcontextprotocol/sdk@1.32.3"], cwd=tmp_path, check=True
    )
    seen = json.loads(
        subprocess.check_output(["node", "client.mjs", *MC, "-C", repo.root, "mcp"], cwd=tmp_path)
    )
    assert seen["tools"] == MCP_TOOLS
    assert seen["found"]["content"][0]["text"].startswith("fees.py:1-1")

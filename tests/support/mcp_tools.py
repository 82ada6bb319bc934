"""The tools that every client of `mc mcp` must see, in the server's order."""

MCP_TOOLS = [
    "search_code",
    "find_symbol",
    "find_references",
    "find_impact",
    "grep",
    "get_context",
    "index_status",
]

"""Other programs' MCP servers, as tools. The SDK is slow to import, so that waits until a server starts."""

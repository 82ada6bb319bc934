"""A real MCP server on loopback, made with the SDK. Its arguments are the transport, the port and its token."""

import sys

import uvicorn
from mcp.server import MCPServer
from starlette.responses import Response

transport, port, token = sys.argv[1:]
server = MCPServer("web")


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


inner = server.sse_app() if transport == "sse" else server.streamable_http_app()


async def app(scope, receive, send):
    is_refused = (
        scope["type"] == "http" and (b"authorization", f"Bearer {token}".encode()) not in scope["headers"]
    )
    await (Response(status_code=401) if is_refused else inner)(scope, receive, send)


uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="critical")

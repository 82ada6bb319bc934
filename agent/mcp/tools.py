"""Wraps the tools of MCP servers as mc's tools, and converts their results."""

import asyncio
import base64
import json
import re
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from mcp import types
from pydantic import ConfigDict

from agent.conversation.images import image_from_base64
from agent.conversation.messages import ImagePart
from agent.errors import ToolError
from agent.mcp.client import McpClient
from agent.mcp.config import McpServerConfig, own_server_instructions
from agent.mcp.schemas import portable_schema
from agent.models.types import ToolSpec
from agent.permissions.effects import Effect, Proposal
from agent.tools.arguments import ToolArguments
from agent.tools.base import Tool, ToolContext, ToolOutcome, safe_tool_name
from agent.workspace.secrets import Secrets
from indexer.common.errors import McError
from indexer.common.paths import real_path
from indexer.common.text import digest, is_binary, is_json, replace_surrogates

_MAX_SERVER_NAME_CHARS = 20
_CLASHING_NAME_CHARS = 55  # With a hash suffix of nine characters, the name has 64.


class McpArguments(ToolArguments):
    """Accepts any arguments unchanged. The server validates them."""

    model_config = ConfigDict(extra="allow")

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        text = json.dumps(given, ensure_ascii=False)
        if replace_surrogates(text) != text:
            raise ToolError("An argument holds half of a surrogate pair. Write the character itself.")
        return cls.model_validate(given)  # A null may mean something to the server, so it stays.


class McpTool(Tool[McpArguments]):
    arguments = McpArguments
    effect = Effect.EXTERNAL

    def __init__(self, client: McpClient, definition: types.Tool, taken_names: Container[str]) -> None:
        self.remote_name = definition.name
        self.server_name = client.name
        self.name = safe_tool_name(f"{client.name[:_MAX_SERVER_NAME_CHARS]}__{definition.name}")
        if self.name in taken_names:
            suffix = digest(f"{client.name}\0{definition.name}".encode())[:8]
            self.name = f"{self.name[:_CLASHING_NAME_CHARS]}_{suffix}"
        self.label = self.name
        self.description = definition.description or ""
        if self.name != f"{client.name}__{definition.name}":  # The shortened name may be ambiguous.
            self.description = f"{definition.name} of {client.name}. {self.description}".rstrip()
        self.schema = definition.input_schema
        self.portable_schema = portable_schema(self.schema)  # Without one, no request can list the tool.
        self._client = client

    @property
    def full_name(self) -> str:
        return re.sub(r"[^\w-]", "_", f"mcp__{self.server_name}__{self.remote_name}")

    def spec(self) -> ToolSpec:
        parameters = self.portable_schema or self.schema
        return ToolSpec(name=self.name, description=self.description, parameters=parameters)

    def subject(self, given: dict[str, Any]) -> str:
        return next((value for value in given.values() if isinstance(value, str)), "")

    def proposal(self, arguments: McpArguments, context: ToolContext) -> Proposal:
        given = json.dumps(arguments.model_extra, ensure_ascii=False)
        return Proposal(self.effect, f"{self.server_name}: {self.remote_name} {given}", category=self.name)

    async def run(self, arguments: McpArguments, context: ToolContext) -> ToolOutcome:
        given = arguments.model_extra or {}
        result = await self._client.call_tool(self.remote_name, given, context.settings.command_timeout)
        return _convert_result(result, self.name)


class McpToolRegistry:
    """The clients of the running servers, and their tools by name."""

    def __init__(self, servers: Sequence[McpServerConfig], root: Path, secrets: Secrets) -> None:
        self._secrets = secrets
        self.clients = [McpClient(server, root, secrets) for server in servers]
        self.late_clients: list[McpClient] | None = None  # Still starting at the first request.
        self.root = root
        self._tools: dict[str, McpTool] = {}
        self._registered_clients: set[McpClient] = set()

    @property
    def starting_clients(self) -> list[McpClient]:
        return [client for client in self.clients if client.is_starting]

    @property
    def tools(self) -> dict[str, McpTool]:
        """The tools of the servers that have started so far. A tool never changes its name."""
        for client in self.clients:
            if client.is_starting or client in self._registered_clients:
                continue
            self._registered_clients.add(client)
            folder = real_path(Path(client.server.cwd)) if client.server.is_outside_root else self.root
            if client.instructions not in map(own_server_instructions, (self.root, folder)):
                for definition in sorted(client.tools, key=lambda definition: definition.name):
                    tool = McpTool(client, definition, taken_names=self._tools)
                    self._tools[tool.name] = tool
        return self._tools

    def tools_of(self, client: McpClient) -> list[McpTool]:
        return [tool for tool in self.tools.values() if tool.server_name == client.name]

    async def restart(self, client: McpClient) -> None:
        """Connect to a server anew, and list its tools again."""
        await client.close()
        self._tools = {name: tool for name, tool in self._tools.items() if tool.server_name != client.name}
        self.clients[self.clients.index(client)] = McpClient(client.server, self.root, self._secrets)
        self.late_clients = None

    async def wait_for_start(self, timeout: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                for client in self.starting_clients:
                    await client.wait_for_start()

    async def close(self) -> None:
        await asyncio.gather(*(client.close() for client in self.clients))


def _convert_result(result: types.CallToolResult, tool_name: str) -> ToolOutcome:
    contents = [_convert_block(part, tool_name) for part in result.content]
    images = [content for content in contents if isinstance(content, ImagePart)]
    lines = [content if isinstance(content, str) else "[image]" for content in contents]
    if result.structured_content is not None and not _text_covers(result.structured_content, result.content):
        lines.append(json.dumps(result.structured_content, ensure_ascii=False))
    text = "\n".join(filter(None, lines)) or "The tool returned nothing."
    return ToolOutcome(text, "failed" if result.is_error else "done", images=images, failed=result.is_error)


def _text_covers(structured: object, content: list[types.ContentBlock]) -> bool:
    """Return whether the text is the same data. SDKs wrap a value that is not an object in `result`."""
    texts = [part.text for part in content if isinstance(part, types.TextContent)]
    values = [json.loads(text) if is_json(text) else text for text in texts]
    return structured in values or any(structured == {"result": same} for same in (*texts, *values, values))


def _convert_block(part: types.ContentBlock, tool_name: str) -> str | ImagePart:
    match part:
        case (
            types.TextContent(text=text)
            | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
        ):
            return text
        case types.ImageContent(data=data):
            return _convert_image(data, tool_name)
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            return _convert_blob(resource, tool_name)
        case types.ResourceLink():
            return " ".join(filter(None, [f"[link] {part.name}: {part.uri}", part.description]))
    return f"[{part.type} was left out]"


def _convert_blob(resource: types.BlobResourceContents, tool_name: str) -> str | ImagePart:
    mime_type = resource.mime_type or "binary"
    if mime_type.startswith("image/") and "svg" not in mime_type:
        return _convert_image(resource.blob, tool_name)
    with suppress(ValueError):
        data = base64.b64decode(resource.blob)
        if not is_binary(data):
            return data.decode()
    return f"[{resource.uri} ({mime_type}) was left out]"


def _convert_image(data: str, tool_name: str) -> str | ImagePart:
    try:
        return image_from_base64(data, tool_name)
    except McError as error:
        return f"[An image was left out: {error}]"

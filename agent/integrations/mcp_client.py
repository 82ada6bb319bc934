"""Another program's MCP server, as tools."""

import asyncio
import json
from typing import Any, Self

import mcp
from mcp import types
from pydantic import ConfigDict

from agent.conversation.parts import ImagePart
from agent.images import image_from_base64
from agent.models.protocol import ToolSpec
from agent.permissions.effects import Effect, Proposal
from agent.tools.arguments import Arguments
from agent.tools.base import Result, Tool, ToolContext, safe_tool_name
from indexer.base.errors import McError

_START_SECONDS = 30
_LONGEST_SERVER_NAME = 20


class McpArguments(Arguments):
    """Any arguments, as they were given. The server checks them."""

    model_config = ConfigDict(extra="allow")

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        return cls.model_validate(given)  # A null may mean something to the server, so it stays.


class McpTool(Tool[McpArguments]):
    arguments = McpArguments
    effect = Effect.EXTERNAL

    def __init__(self, server_name: str, client: mcp.Client, listed: types.Tool) -> None:
        self.name = safe_tool_name(f"{server_name[:_LONGEST_SERVER_NAME]}__{listed.name}")
        self.label = self.name
        self.description = listed.description or ""
        self._server_name = server_name
        self._client = client
        self._listed = listed

    def spec(self) -> ToolSpec:
        return ToolSpec(name=self.name, description=self.description, parameters=self._listed.input_schema)

    def subject(self, given: dict[str, Any]) -> str:
        return next((value for value in given.values() if isinstance(value, str)), "")

    def proposal(self, arguments: McpArguments, context: ToolContext) -> Proposal:
        given = json.dumps(arguments.model_extra, ensure_ascii=False)
        return Proposal(self.effect, f"{self._server_name}: {self._listed.name} {given}", kind=self.name)

    async def run(self, arguments: McpArguments, context: ToolContext) -> Result:
        result = await self._client.call_tool(
            self._listed.name, arguments.model_extra, read_timeout_seconds=context.settings.command_timeout
        )
        contents = [_content_of(part, self.name) for part in result.content]
        images = [content for content in contents if isinstance(content, ImagePart)]
        text = "\n".join(content if isinstance(content, str) else "[image]" for content in contents)
        summary = "failed" if result.is_error else "done"
        return Result(
            text or json.dumps(result.structured_content), summary, images=images, failed=result.is_error
        )


def _content_of(part: types.ContentBlock, tool_name: str) -> str | ImagePart:
    try:
        match part:
            case (
                types.TextContent(text=text)
                | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
            ):
                return text
            case types.ImageContent(data=data):
                return image_from_base64(data, tool_name)
            case types.EmbeddedResource(
                resource=types.BlobResourceContents(blob=data, mime_type=str(kind))
            ) if kind.startswith("image/"):
                return image_from_base64(data, tool_name)
    except McError as error:
        return f"[An image was left out: {error}]"
    return f"[{part.type}]"


class McpConnection:
    """A server that starts at once, and runs until it is closed."""

    def __init__(self, name: str, parameters: mcp.StdioServerParameters) -> None:
        self._name = name
        self._closing = asyncio.Event()
        self._tools: asyncio.Future[list[McpTool]] = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._stay_connected(parameters))

    async def tools(self) -> list[McpTool]:
        either: list[asyncio.Future[Any]] = [self._tools, self._task]
        await asyncio.wait(either, timeout=_START_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if not self._tools.done():
            self._task.cancel()
            raise McError(f"The MCP server `{self._name}` did not start, so its tools are left out.")
        return self._tools.result()

    async def close(self) -> None:
        self._closing.set()
        await asyncio.gather(self._task, return_exceptions=True)

    async def _stay_connected(self, parameters: mcp.StdioServerParameters) -> None:
        """The SDK's client must be opened and closed by one task."""
        async with mcp.Client(parameters) as client:
            pages = [await client.list_tools()]
            while pages[-1].next_cursor:
                pages.append(await client.list_tools(cursor=pages[-1].next_cursor))
            self._tools.set_result(
                [McpTool(self._name, client, listed) for page in pages for listed in page.tools]
            )
            await self._closing.wait()

"""Wraps the tools of MCP servers as mc's tools, and converts their results."""

import base64
import json
import re
from collections.abc import Container
from contextlib import suppress
from typing import Any, Self

from mcp import types
from pydantic import ConfigDict

from agent.conversation.images import image_from_base64
from agent.conversation.messages import ImagePart
from agent.errors import ToolError
from agent.mcp.client import McpClient
from agent.mcp.schemas import portable_schema
from agent.models.types import ToolSpec
from agent.permissions.effects import Effect, Proposal
from agent.tools.arguments import ToolArguments
from agent.tools.base import Tool, ToolContext, ToolOutcome, safe_tool_name
from indexer.common.errors import McError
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
        self.client = client
        self.remote_name = definition.name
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

    @property
    def full_name(self) -> str:
        return re.sub(r"[^\w-]", "_", f"mcp__{self.client.name}__{self.remote_name}")

    def spec(self) -> ToolSpec:
        parameters = self.portable_schema or self.schema
        return ToolSpec(name=self.name, description=self.description, parameters=parameters)

    def subject(self, given: dict[str, Any]) -> str:
        return next((value for value in given.values() if isinstance(value, str)), "")

    def proposal(self, arguments: McpArguments, context: ToolContext) -> Proposal:
        given = json.dumps(arguments.model_extra, ensure_ascii=False)
        return Proposal(self.effect, f"{self.client.name}: {self.remote_name} {given}", category=self.name)

    async def run(self, arguments: McpArguments, context: ToolContext) -> ToolOutcome:
        given = arguments.model_extra or {}
        result = await self.client.call_tool(self.remote_name, given, context.settings.command_timeout)
        return _convert_result(result, self.name)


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
            mime_type = resource.mime_type or "binary"
            if mime_type.startswith("image/") and "svg" not in mime_type:
                return _convert_image(resource.blob, tool_name)
            with suppress(ValueError):
                if not is_binary(content := base64.b64decode(resource.blob)):
                    return content.decode()
            return f"[{resource.uri} ({mime_type}) was left out]"
        case types.ResourceLink():
            return " ".join(filter(None, [f"[link] {part.name}: {part.uri}", part.description]))
    return f"[{part.type} was left out]"


def _convert_image(data: str, tool_name: str) -> str | ImagePart:
    try:
        return image_from_base64(data, tool_name)
    except McError as error:
        return f"[An image was left out: {error}]"

"""What an MCP tool returned, as a model can take it."""

import base64
import json
from contextlib import suppress

from mcp import types

from agent.conversation.images import image_from_base64
from agent.conversation.messages import ImagePart
from agent.tools.base import Result
from indexer.common.errors import McError
from indexer.common.text import is_binary


def result_of(returned: types.CallToolResult, tool_name: str) -> Result:
    contents = [_content_of(part, tool_name) for part in returned.content]
    images = [content for content in contents if isinstance(content, ImagePart)]
    lines = [content if isinstance(content, str) else "[image]" for content in contents]
    if returned.structured_content is not None and not _repeats(
        returned.structured_content, returned.content
    ):
        lines.append(json.dumps(returned.structured_content, ensure_ascii=False))
    text = "\n".join(filter(None, lines)) or "The tool returned nothing."
    return Result(text, "failed" if returned.is_error else "done", images=images, failed=returned.is_error)


def _repeats(structured: object, content: list[types.ContentBlock]) -> bool:
    """Whether the text is likely to say it all. Beside a mere "Found 3 rows", the rows are in the structure."""
    written = sum(len(part.text) for part in content if isinstance(part, types.TextContent))
    return written > 0 and written * 2 >= _size_of_values(structured)


def _size_of_values(value: object) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    return sum(map(_size_of_values, value)) if isinstance(value, list) else len(str(value))


def _content_of(part: types.ContentBlock, tool_name: str) -> str | ImagePart:
    match part:
        case (
            types.TextContent(text=text)
            | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
        ):
            return text
        case types.ImageContent(data=data):
            return _image(data, tool_name)
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            return _blob(resource, tool_name)
        case types.ResourceLink():
            return " ".join(filter(None, [f"[link] {part.name}: {part.uri}", part.description]))
    return f"[{part.type} was left out]"


def _blob(resource: types.BlobResourceContents, tool_name: str) -> str | ImagePart:
    kind = resource.mime_type or "binary"
    if kind.startswith("image/") and "svg" not in kind:
        return _image(resource.blob, tool_name)
    with suppress(ValueError):
        data = base64.b64decode(resource.blob)
        if not is_binary(data):
            return data.decode()
    return f"[{resource.uri} ({kind}) was left out]"


def _image(data: str, tool_name: str) -> str | ImagePart:
    try:
        return image_from_base64(data, tool_name)
    except McError as error:
        return f"[An image was left out: {error}]"

"""Chooses the MCP tools that a request lists. The model reaches the rest with `find_tools` and `use_tool`."""

import json
from typing import Any

from agent.conversation.messages import Mask
from agent.errors import ToolError
from agent.mcp.client import McpClient
from agent.mcp.servers import McpServers
from agent.mcp.tools import McpArguments, McpTool
from agent.permissions.effects import Effect
from agent.tools.arguments import Count, ToolArguments, coerce_arguments
from agent.tools.base import AnyTool, Tool, ToolContext, ToolOutcome
from agent.tools.toolset import Extension
from indexer.common.text import byte_size, pluralize, truncate_middle
from indexer.common.words import split_words

_MAX_LISTED_TOOLS = 40  # Models choose badly among more, and some APIs accept only 128.
_MAX_INSTRUCTIONS_BYTES = 2000
_OVERVIEW_SHARE = 0.25  # The share of the limit that is reserved for naming the unlisted tools.

_MIN_START_WAIT_SECONDS = 30  # For a server that is still starting when the model asks for it.
_MAX_DETAILED_TOOLS = 5
_DETAIL_SHARE = 0.7  # The share of a result for tools with their schemas.
_FOOTER_BYTES = 80
_MAX_SUMMARY_CHARS = 80
_NAME_WEIGHT = 3  # A query word in a tool's name counts this many times as much as one in its description.


def fit_tools(servers: McpServers, limit: int, mask: Mask) -> Extension:
    """List whole servers, smallest first, within `limit` bytes. The discovery tools cover the rest."""
    late = servers.late_clients or []
    ready = [client for client in servers.clients if client not in late and servers.tools_of(client)]
    listable = {
        client: [tool for tool in servers.tools_of(client) if _can_be_listed(tool, mask)] for client in ready
    }
    sizes = {
        client: byte_size(json.dumps([tool.spec() for tool in tools]) + _server_instructions(client))
        for client, tools in listable.items()
    }
    available = limit * (1 - _OVERVIEW_SHARE)
    listed: list[AnyTool] = []
    instructions = []
    for client in sorted(ready, key=sizes.__getitem__):
        if sizes[client] <= available and len(listed) + len(listable[client]) <= _MAX_LISTED_TOOLS:
            available -= sizes[client]
            listed += listable[client]
            instructions.append(_server_instructions(client))
    unlisted = {
        client.name: names
        for client in ready
        if (names := [tool.remote_name for tool in servers.tools_of(client) if tool not in listed])
    }
    overview = _summarize_unlisted(unlisted, [client.name for client in late], int(limit * _OVERVIEW_SHARE))
    # These stay callable when they are not listed, because a resumed conversation may have used them.
    discovery: dict[str, AnyTool] = {
        "find_tools": FindTools(servers, mask(overview)),
        "use_tool": UseTool(servers),
    }
    if any(client.server.is_outside_root for client in (*ready, *late)):
        instructions.append(
            f"MCP servers run in another folder. Give them absolute paths, under {servers.root}."
        )
    if overview:
        listed += discovery.values()
    text = "\n\n".join(filter(None, instructions))
    return Extension(listed, text, lambda name: discovery.get(name) or servers.tools.get(name))


def _can_be_listed(tool: McpTool, mask: Mask) -> bool:
    """Exclude a schema that a provider would reject, or that contains a secret and so cannot be sent."""
    text = json.dumps(tool.spec(), ensure_ascii=False)
    return tool.portable_schema is not None and mask(text) == text


def _server_instructions(client: McpClient) -> str:
    text = truncate_middle(client.first.instructions.strip(), _MAX_INSTRUCTIONS_BYTES)
    return f"The MCP server `{client.name}` says of its tools:\n{text}" if text else ""


def _summarize_unlisted(unlisted: dict[str, list[str]], late: list[str], limit: int) -> str:
    """Name the servers, and their tools if those fit."""
    share = limit // max(len(unlisted) + len(late), 1)
    entries = []
    for name, tools in unlisted.items():
        entry = f"{name} ({', '.join(tools)})"
        entries.append(entry if byte_size(entry) <= share else f"{name} ({pluralize(len(tools), 'tool')})")
    overview = ", ".join([*entries, *late])
    return overview if byte_size(overview) <= limit else truncate_middle(", ".join([*unlisted, *late]), limit)


class FindToolsArguments(ToolArguments):
    query: str = ""
    offset: Count = 0


class FindTools(Tool[FindToolsArguments]):
    name = "find_tools"
    arguments = FindToolsArguments
    effect = Effect.READ
    label = "Find tools"

    def __init__(self, servers: McpServers, overview: str) -> None:
        self.description = (
            f"Find more tools by words or name, with their arguments. They are from: {overview}"
        )
        self._servers = servers

    async def run(self, arguments: FindToolsArguments, context: ToolContext) -> ToolOutcome:
        servers = self._servers
        query = arguments.query.strip()
        is_starting = any(client.name.lower() in query.lower() for client in servers.starting_clients)
        if is_starting or not self._search(query):
            await servers.wait_for_start(max(context.settings.mcp_wait, _MIN_START_WAIT_SECONDS))
        matches = self._search(query)
        notes = [f"`{client.name}` is still starting." for client in servers.starting_clients]
        notes += [f"`{client.name}` did not start." for client in servers.clients if client.first.start_error]
        if not matches[arguments.offset :]:
            notes.append(
                f"Nothing found among {pluralize(len(servers.tools), 'tool')}. An empty query lists all."
            )
        elif query and (client := matches[0].client).first.instructions:
            instructions = truncate_middle(client.first.instructions, context.max_bytes // 10)
            notes.append(f"`{client.name}` says of its tools: {instructions}")
        limit = context.max_bytes - byte_size("\n".join(notes)) - _FOOTER_BYTES
        rows = _format_tools(matches[arguments.offset :], limit, _MAX_DETAILED_TOOLS if query else 0)
        end = arguments.offset + len(rows)
        if end < len(matches):
            notes.append(f"{len(matches) - end} more: pass offset={end}.")
        return ToolOutcome("\n".join([*rows, *notes]), pluralize(len(matches), "tool"))

    def _search(self, query: str) -> list[McpTool]:
        tools = self._servers.tools
        if not query:
            return list(tools.values())
        if named := [tool for tool in tools.values() if query in (tool.name, tool.remote_name)]:
            return named
        query_stems = _stems(query)
        scores = {tool: _score(tool, query_stems) for tool in tools.values()}
        return sorted((tool for tool in scores if scores[tool]), key=lambda tool: -scores[tool])


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s") for word in split_words(text)}


def _score(tool: McpTool, query_stems: set[str]) -> int:
    in_name = query_stems & _stems(f"{tool.client.name} {tool.remote_name}")
    return _NAME_WEIGHT * len(in_name) + len(query_stems & _stems(tool.description))


def _format_tools(tools: list[McpTool], limit: int, max_detailed: int) -> list[str]:
    """Format the first tools in detail and the next ones as one line each, within `limit` bytes."""
    rows: list[str] = []
    used = 0
    for tool in tools:
        row = _format_detailed(tool, limit) if len(rows) < max_detailed else ""
        if not row or (rows and used + byte_size(row) > limit * _DETAIL_SHARE):
            max_detailed = 0
            row = f"{tool.name}: {' '.join(tool.description.split())[:_MAX_SUMMARY_CHARS]}"
        used += byte_size(row) + 1
        if rows and used > limit:
            break
        rows.append(row)
    return rows


def _format_detailed(tool: McpTool, limit: int) -> str:
    """Format a tool with its schema. If that is too long, drop the descriptions in the schema first."""
    schema = _compact_json(tool.schema)
    if byte_size(schema) > limit * _DETAIL_SHARE:
        schema = _compact_json(_without_descriptions(tool.schema))
    description = truncate_middle(
        tool.description, max(limit - byte_size(schema + tool.name) - 20, _MAX_SUMMARY_CHARS * 2)
    )
    return f"{tool.name}: {description}\nArguments: {schema}"


def _compact_json(schema: object) -> str:
    return json.dumps(schema, ensure_ascii=False, separators=(",", ":"))


def _without_descriptions(schema: object) -> object:
    if isinstance(schema, list):
        return [_without_descriptions(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    prose = [key for key in ("description", "title") if isinstance(schema.get(key), str)]
    return {key: _without_descriptions(value) for key, value in schema.items() if key not in prose}


class UseToolArguments(ToolArguments):
    name: str
    arguments: dict[str, Any] | None = None


class UseTool(Tool[UseToolArguments]):
    """Calls a tool by name. Approval is asked for that tool, so "always" covers no other."""

    name = "use_tool"
    description = "Call a tool that find_tools gave."
    arguments = UseToolArguments
    effect = Effect.EXTERNAL
    label = "Use"

    def __init__(self, servers: McpServers) -> None:
        self._servers = servers

    async def run(self, arguments: UseToolArguments, context: ToolContext) -> ToolOutcome:
        tool, given = self.target(arguments)
        return await tool.run(given, context)

    def target(self, arguments: UseToolArguments) -> tuple[McpTool, McpArguments]:
        tool = self._servers.tools.get(arguments.name)
        if tool is None:
            raise ToolError(f"There is no tool `{arguments.name}`. Use find_tools for its exact name.")
        return tool, McpArguments.parse(coerce_arguments(arguments.arguments or {}, tool.schema))

"""Two tools that stand in for any number of MCP tools: one finds them, and the other calls them."""

import json
from typing import Any

from agent.errors import ToolError
from agent.integrations.mcp.catalogue import Catalogue
from agent.integrations.mcp.tool import McpArguments, McpTool
from agent.permissions.effects import Effect, Proposal
from agent.sizes import byte_size, truncate_middle
from agent.tools.arguments import Count, ToolArguments, coerce_arguments
from agent.tools.base import Result, Tool, ToolContext
from indexer.common.text import pluralize
from indexer.common.words import split_words

_LEAST_WAIT = 30  # Seconds, for a server that is still starting when the model asks for it.
_MOST_IN_FULL = 5
_IN_FULL_SHARE = 0.7  # Of a result. The rest is for a line on each further tool.
_FOOTER_SIZE = 80
_LONGEST_SUMMARY = 80
_NAME_WEIGHT = 3


class FindArguments(ToolArguments):
    query: str = ""
    offset: Count = 0


class FindTools(Tool[FindArguments]):
    name = "find_tools"
    arguments = FindArguments
    effect = Effect.READ
    label = "Find tools"

    def __init__(self, catalogue: Catalogue, overview: str) -> None:
        self.description = (
            f"Find more tools by words or name, with their arguments. They are from: {overview}"
        )
        self._catalogue = catalogue

    async def run(self, arguments: FindArguments, context: ToolContext) -> Result:
        catalogue = self._catalogue
        query = arguments.query.strip()
        names_one = any(client.name.lower() in query.lower() for client in catalogue.starting)
        if names_one or not self._matches(query):
            await catalogue.wait(max(context.settings.mcp_wait, _LEAST_WAIT))
        matches = self._matches(query)
        notes = [f"`{client.name}` is still starting." for client in catalogue.starting]
        notes += [f"`{client.name}` did not start." for client in catalogue.clients if client.failure]
        if not matches[arguments.offset :]:
            notes.append(
                f"Nothing found among {pluralize(len(catalogue.tools), 'tool')}. An empty query lists all."
            )
        elif query:
            notes += self._advice_on(matches[0], context.max_bytes // 10)
        limit = context.max_bytes - byte_size("\n".join(notes)) - _FOOTER_SIZE
        rows = _rows(matches[arguments.offset :], limit, _MOST_IN_FULL if query else 0)
        end = arguments.offset + len(rows)
        if end < len(matches):
            notes.append(f"{len(matches) - end} more: pass offset={end}.")
        return Result("\n".join([*rows, *notes]), pluralize(len(matches), "tool"))

    def _matches(self, query: str) -> list[McpTool]:
        tools = self._catalogue.tools
        if not query:
            return list(tools.values())
        if named := [tool for tool in tools.values() if query in (tool.name, tool.own_name)]:
            return named
        wanted = _stems(query)
        scores = {tool: _score(tool, wanted) for tool in tools.values()}
        return sorted((tool for tool in scores if scores[tool]), key=lambda tool: -scores[tool])

    def _advice_on(self, tool: McpTool, limit: int) -> list[str]:
        return [
            f"`{client.name}` says of its tools: {truncate_middle(client.instructions, limit)}"
            for client in self._catalogue.clients
            if client.name == tool.server_name and client.instructions
        ]


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s") for word in split_words(text)}


def _score(tool: McpTool, wanted: set[str]) -> int:
    in_name = wanted & _stems(f"{tool.server_name} {tool.own_name}")
    return _NAME_WEIGHT * len(in_name) + len(wanted & _stems(tool.description))


def _rows(tools: list[McpTool], limit: int, most_in_full: int) -> list[str]:
    """The best tools in full, then a line for each of the next, while they fit."""
    rows: list[str] = []
    used = 0
    for tool in tools:
        row = _in_full(tool, limit) if len(rows) < most_in_full else ""
        if not row or (rows and used + byte_size(row) > limit * _IN_FULL_SHARE):
            most_in_full = 0
            row = f"{tool.name}: {' '.join(tool.description.split())[:_LONGEST_SUMMARY]}"
        used += byte_size(row) + 1
        if rows and used > limit:
            break
        rows.append(row)
    return rows


def _in_full(tool: McpTool, limit: int) -> str:
    """Where not all fits, the arguments matter more than what is said of them."""
    parameters = tool.spec()["parameters"]
    schema = _compact(parameters)
    if byte_size(schema) > limit * _IN_FULL_SHARE:
        schema = _compact(_without_prose(parameters))
    description = truncate_middle(
        tool.description, max(limit - byte_size(schema + tool.name) - 20, _LONGEST_SUMMARY * 2)
    )
    return f"{tool.name}: {description}\nArguments: {schema}"


def _compact(schema: object) -> str:
    return json.dumps(schema, ensure_ascii=False, separators=(",", ":"))


def _without_prose(schema: object) -> object:
    if isinstance(schema, list):
        return [_without_prose(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: _without_prose(value)
        for key, value in schema.items()
        if not (key in ("description", "title") and isinstance(value, str))
    }


class UseArguments(ToolArguments):
    name: str
    arguments: dict[str, Any] | None = None


class UseTool(Tool[UseArguments]):
    """The user is asked about the tool behind it, so "always" covers that one alone."""

    name = "use_tool"
    description = "Call a tool that find_tools gave."
    arguments = UseArguments
    effect = Effect.EXTERNAL
    label = "Use"

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def proposal(self, arguments: UseArguments, context: ToolContext) -> Proposal:
        tool, given = self._unwrap(arguments)
        return tool.proposal(given, context)

    async def run(self, arguments: UseArguments, context: ToolContext) -> Result:
        tool, given = self._unwrap(arguments)
        return await tool.run(given, context)

    def _unwrap(self, arguments: UseArguments) -> tuple[McpTool, McpArguments]:
        tool = self._catalogue.tools.get(arguments.name)
        if tool is None:
            raise ToolError(f"There is no tool `{arguments.name}`. Use find_tools for its exact name.")
        return tool, McpArguments.parse(
            coerce_arguments(arguments.arguments or {}, tool.spec()["parameters"])
        )

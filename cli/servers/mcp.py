"""`mc mcp`: serves the index as read-only MCP tools, through the repository's shared index service."""

import itertools
import json
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from pydantic import Field

from agent.conversation.messages import mask_values
from agent.mcp.config import own_server_instructions
from agent.tasks import run_in_daemon_thread
from agent.tools.arguments import coerce_arguments
from agent.tools.queries import (
    FindReferencesQuery,
    FindSymbolQuery,
    GrepQuery,
    IndexQuery,
    RenderedResult,
    SearchCodeQuery,
)
from cli.index_client import open_sources
from indexer import __version__, protocol
from indexer.client import IndexClient
from indexer.common.errors import McError, describe_error
from indexer.common.secrets.masking import Masker, environment_secrets
from indexer.common.settings import load_settings
from indexer.common.source_names import (
    ALL_SOURCES,
    COMMITS,
    CONVERSATIONS,
    DEPENDENCIES,
    disk_path,
    rewrite_paths,
    source_names,
)
from indexer.common.text import format_time_left, pluralize, replace_surrogates
from indexer.passages import render_context, render_match
from indexer.protocol import Answer, BuildProgress, CodeContext, Request, ServiceNotice

RequestContext = ServerRequestContext[Any]

_PAGE_SIZE = 100
_MIN_GREP_MATCHES = 10  # On a page, however many context lines each has.
_MAX_SKIPPED_FILES = 5
_PROPERTY_KEYS = ("type", "default", "minimum", "maximum")  # The keys of an argument's schema to keep.


class McpSearchCodeQuery(SearchCodeQuery):
    """Returns more hits than the agent's tool, whose result must fit a small context window."""

    max_hits = 50
    limit: Annotated[int, Field(ge=1, le=50)] = 8


class McpGrepQuery(GrepQuery):
    """Shortens the page as the context grows, because no byte limit applies to an MCP result."""

    def request(self, page_size: int) -> protocol.Grep:
        return super().request(max(page_size // (self.context + 1), _MIN_GREP_MATCHES))


class FindImpactQuery(IndexQuery):
    tool_name = "find_impact"
    description = (
        "List the changed symbols, their callers and tests to run, for uncommitted work or since a git base."
    )

    base: str = ""

    def request(self, page_size: int) -> protocol.FindImpact:
        return protocol.FindImpact(self.base)

    def render(self, result: protocol.Impact, max_bytes: int = sys.maxsize) -> RenderedResult:
        groups = {
            "changed symbol": [
                render_match({**symbol, "text": symbol["change"]}) for symbol in result["symbols"]
            ],
            "caller": [render_match(caller) for caller in result["callers"]],
            "test": [f"{test['path']}:{test['line']} {test['symbol']}".rstrip() for test in result["tests"]],
        }
        lines = [result["notice"]] if "notice" in result else []
        for noun, rows in groups.items():
            truncation = f" The first {_PAGE_SIZE} follow." if len(rows) > _PAGE_SIZE else ""
            lines += [f"{pluralize(len(rows), noun)}.{truncation}", *rows[:_PAGE_SIZE]]
        return RenderedResult("\n".join(lines))


class GetContextQuery(IndexQuery):
    tool_name = "get_context"
    description = (
        "Get the code, tests and uses relevant to a question, task or bug report, in at most budget tokens. "
        "Pass the user's own words as question. Unless they name the code, add terms: 8 to 15 English words "
        "that the code probably contains, such as parts of identifiers, technical terms and their synonyms."
    )

    question: str
    budget: Annotated[int, Field(ge=100, le=100_000)] = 4000
    terms: str = ""

    def request(self, page_size: int) -> protocol.GetContext:
        return protocol.GetContext(self.question, self.budget, terms=self.terms)

    def render(self, result: CodeContext, max_bytes: int = sys.maxsize) -> RenderedResult:
        return RenderedResult(render_context(result) or "Nothing found.")


class IndexStatusQuery(IndexQuery):
    tool_name = "index_status"
    description = "Count the indexed files and chunks, and the vectors that are still pending."

    def request(self, page_size: int) -> protocol.GetStatus:
        return protocol.GetStatus()

    def render(self, result: protocol.ServiceStatus, max_bytes: int = sys.maxsize) -> RenderedResult:
        return RenderedResult(json.dumps(result))


_TITLES: dict[type[IndexQuery], str] = {
    McpSearchCodeQuery: "Search code",
    FindSymbolQuery: "Find a symbol",
    FindReferencesQuery: "Find references",
    FindImpactQuery: "Find a change's impact",
    McpGrepQuery: "Grep",
    GetContextQuery: "Get context",
    IndexStatusQuery: "Index status",
}
_TOOLS = {query.tool_name: query for query in _TITLES}


async def serve(root: Path) -> None:
    """Serve until standard input ends."""

    async def list_tools(context: RequestContext, _: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_describe_tool(query, root) for query in _TOOLS.values()])

    async def call_tool(context: RequestContext, call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name not in _TOOLS:
            raise MCPError(
                types.INVALID_PARAMS, f"Unknown tool: {call.name}. The tools are {', '.join(_TOOLS)}."
            )
        try:
            return await _run_query(root, _TOOLS[call.name], call.arguments or {}, context)
        except (McError, OSError) as error:
            return _tool_result(describe_error(error), {"error": describe_error(error)}, is_error=True)

    # The SDK's high-level server would also advertise prompts and resources, which mc does not have.
    server: Server[Any] = Server(
        "mc",
        version=__version__,
        instructions=replace_surrogates(own_server_instructions(root)),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    threading.Thread(target=_start_indexing, args=(root,), daemon=True).start()
    async with stdio_server() as (read_stream, write_stream):
        await server.run(read_stream, write_stream, server.create_initialization_options())


def _start_indexing(root: Path) -> None:
    with suppress(McError, OSError):  # The first call gets the same error, and reports it.
        IndexClient(root).start()


def _describe_tool(query: type[IndexQuery], root: Path) -> types.Tool:
    schema = query.model_json_schema()
    properties = {
        name: {key: value for key, value in argument.items() if key in _PROPERTY_KEYS}
        for name, argument in schema["properties"].items()
    }
    if "source" in properties:
        names = ", ".join(_served_sources(root))
        properties["source"]["description"] = f"Look there instead of in this repository. One of {names}."
    return types.Tool(
        name=query.tool_name,
        title=_TITLES[query],
        description=query.description,
        input_schema={"type": "object", "properties": properties, "required": schema.get("required", [])},
        annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
    )


def _serves_conversations(root: Path) -> bool:
    return load_settings(root).mcp_conversations == "yes"


def _dependency_hints(root: Path, name: str) -> list[str]:
    from agent.context.dependency_hints import definition_hint  # Would slow the server's start.

    definitions = open_sources(root, _serves_conversations(root)).find_in_dependencies(name)
    return [definition_hint(name, definitions, on_disk=True)] if definitions else []


def _served_sources(root: Path) -> list[str]:
    try:
        served = [name for name in source_names(root) if name != CONVERSATIONS or _serves_conversations(root)]
    except McError:  # The first call gets the same error, and reports it.
        served = [DEPENDENCIES, COMMITS]
    return [*served, ALL_SOURCES]


async def _run_query(
    root: Path, query_type: type[IndexQuery], raw: dict[str, Any], context: RequestContext
) -> types.CallToolResult:
    """Answer with both text and the matching command's JSON, because some clients pass on only one."""
    known = {name: value for name, value in raw.items() if name in query_type.model_fields}
    query = query_type.parse(coerce_arguments(known, query_type.short_schema()))
    client = IndexClient(root)
    if source := query.source_name():
        client = open_sources(root, _serves_conversations(root)).client(source, client.listener)
    result, notices = await _ask_with_progress(client, query.request(_PAGE_SIZE), context)
    # The index knows the secrets in files, but not those in this process's variables.
    result = mask_values(result, Masker.from_secrets(environment_secrets(os.environ)).mask)
    if name := query.undefined_name(result):
        notices += await run_in_daemon_thread(_dependency_hints, root, name)
    notices += [
        f"`{unknown}` is not an argument, and was ignored." for unknown in raw if unknown not in known
    ]
    # The client reads files with its own tools, so a source's paths are absolute.
    rendered = query.render(rewrite_paths(result, disk_path) if source else result)
    text = "\n".join([rendered.text, *notices])
    if "skipped" in result:  # The notice counts them all. An oversized file is the likeliest to matter.
        skipped = sorted(result["skipped"], key=lambda file: file["kind"] != "too_large")
        result["skipped"] = skipped[:_MAX_SKIPPED_FILES]
    if rendered.next_offset is not None:
        notices.append(f"This page has {len(rendered.matches)}; pass offset={rendered.next_offset} for more.")
    return _tool_result(text, result | {"notices": notices} if notices else result)


async def _ask_with_progress(
    client: IndexClient, request: Request[Any], context: RequestContext
) -> tuple[Any, list[str]]:
    """Return the result and the notices, and report progress. Cancelling does not wait for the index."""
    notices: list[str] = []
    steps = itertools.count(1)  # MCP progress must increase, but each indexing stage counts from 0.
    replies = client.replies(request)
    while True:
        match await run_in_daemon_thread(lambda: next(replies)):
            case Answer(result):
                return result, notices
            case ServiceNotice(message):
                notices.append(message)
            case BuildProgress(stage, done, total, seconds_left):
                message = f"{stage}: {done:,} of {total:,}" if total else stage
                if seconds_left:
                    message += f", {format_time_left(seconds_left)}"
                await context.session.report_progress(next(steps), None, message)


def _tool_result(text: str, structured: dict[str, Any], is_error: bool = False) -> types.CallToolResult:
    """Build the result, replacing what cannot be encoded, such as a path that is not UTF-8."""
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=replace_surrogates(text))],
        structured_content=json.loads(replace_surrogates(json.dumps(structured, ensure_ascii=False))),
        is_error=is_error,
    )

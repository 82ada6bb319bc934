"""The index as read-only MCP tools. It shares the repository's service with every other client."""

import json
import threading
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from pydantic import ValidationError

from agent.context.dependency_hints import definition_hint
from agent.conversation.transcripts import list_transcripts
from agent.mcp.config import own_server_instructions
from agent.tasks import run_in_daemon_thread
from cli.servers.mcp_tools import TOOLS, FindSymbol, IndexTool
from indexer import __version__
from indexer.api import Answer, IndexClient, Notice, Progress, Request, open_sources
from indexer.common.errors import McError, describe_error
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
from indexer.common.text import format_time_left, replace_surrogates

Context = ServerRequestContext[Any]


async def serve(root: Path) -> None:
    """Serve until the input ends. The SDK's higher-level server would also claim prompts and resources."""

    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listing(name, tool, root) for name, tool in TOOLS.items()])

    async def call_tool(context: Context, call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name not in TOOLS:
            raise MCPError(
                types.INVALID_PARAMS, f"Unknown tool: {call.name}. The tools are {', '.join(TOOLS)}."
            )
        try:
            return await _answer(root, TOOLS[call.name], call.arguments or {}, context)
        except (McError, OSError) as error:
            return _result(describe_error(error), {"error": describe_error(error)}, is_error=True)

    server: Server[Any] = Server(
        "mc",
        version=__version__,
        instructions=replace_surrogates(own_server_instructions(root)),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    threading.Thread(target=_warm_up, args=(root,), daemon=True).start()
    async with stdio_server() as (received, to_send):
        await server.run(received, to_send, server.create_initialization_options())


def _warm_up(root: Path) -> None:
    with suppress(McError, OSError):  # The first call meets the same error, and can report it.
        IndexClient(root).start()


def _serves_conversations(root: Path) -> bool:
    return load_settings(root).mcp_conversations == "yes"


def _source_names(root: Path) -> list[str]:
    try:
        served = [name for name in source_names(root) if name != CONVERSATIONS or _serves_conversations(root)]
    except McError:  # The first call meets the same error, and can report it.
        served = [DEPENDENCIES, COMMITS]
    return [*served, ALL_SOURCES]


def _listing(name: str, tool: type[IndexTool], root: Path) -> types.Tool:
    schema = tool.model_json_schema()
    if source := schema["properties"].get("source"):
        source["description"] += f" One of {', '.join(_source_names(root))}."
    for part in (schema, *schema["properties"].values()):
        del part["title"]
    return types.Tool(
        name=name,
        title=tool.title,
        description=schema.pop("description"),
        input_schema=schema,
        annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
    )


async def _answer(
    root: Path, tool: type[IndexTool], given: dict[str, Any], context: Context
) -> types.CallToolResult:
    """Text for a model, and the JSON of the matching command. Some clients pass on only one of the two."""
    call = _parse(tool, given)
    source = getattr(call, "source", "").strip()
    client = IndexClient(root)
    if source:
        sources = open_sources(root, list_transcripts if _serves_conversations(root) else None)
        client = sources.client(source, client.listener)
    result, notices = await _ask(client, call.request(), context)
    if isinstance(call, FindSymbol) and not (source or result["total_definitions"] or call.offset):
        leads = await run_in_daemon_thread(lambda: open_sources(root, None).definers(call.name))
        notices += [definition_hint(call.name, leads, on_disk=True)] if leads else []
    notices += [
        f"`{name}` is not an argument, and was ignored." for name in given if name not in tool.model_fields
    ]
    # A client reads files by itself, so it is shown where those of a source are.
    text = "\n".join(
        [call.render(rewrite_paths(result, disk_path) if source else result) or "Nothing found.", *notices]
    )
    if paging := call.paging(result):
        notices.append(paging)
    return _result(text, result | {"notices": notices} if notices else result)


def _parse(tool: type[IndexTool], given: dict[str, Any]) -> IndexTool:
    try:
        # Models write null for an argument that they mean to leave out.
        return tool.model_validate({name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        mistakes = " ".join(f"`{mistake['loc'][0]}`: {mistake['msg']}." for mistake in error.errors())
        raise McError(f"{mistakes} The arguments are {', '.join(tool.model_fields)}.") from None


async def _ask(client: IndexClient, request: Request[Any], context: Context) -> tuple[Any, list[str]]:
    """The result and the notices. A cancelled call, or the end of the input, does not wait for the index."""
    notices: list[str] = []
    steps = count(1)  # Progress must rise, but each of the index's stages counts from 0.
    replies = client.replies(request)
    while True:
        match await run_in_daemon_thread(lambda: next(replies)):
            case Answer(result):
                return result, notices
            case Notice(message):
                notices.append(message)
            case Progress(stage, done, total, seconds_left):
                message = f"{stage}: {done:,} of {total:,}" if total else stage
                if seconds_left:
                    message += f", {format_time_left(seconds_left)}"
                await context.session.report_progress(next(steps), None, message)


def _result(text: str, structured: dict[str, Any], is_error: bool = False) -> types.CallToolResult:
    """A path that is not UTF-8 could not be sent as it is."""
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=replace_surrogates(text))],
        structured_content=json.loads(replace_surrogates(json.dumps(structured, ensure_ascii=False))),
        is_error=is_error,
    )

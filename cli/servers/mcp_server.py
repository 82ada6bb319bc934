"""The index as read-only MCP tools. It shares the repository's service with every other client."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from indexer import __version__
from indexer.api import (
    FindImpact,
    FindReferences,
    FindSymbol,
    GetContext,
    GetStatus,
    Grep,
    GrepPage,
    Impact,
    IndexClient,
    Notice,
    ReferencePage,
    Request,
    Result,
    Scope,
    Search,
    SearchResult,
    SymbolPage,
    Update,
)
from indexer.base.errors import McError
from indexer.base.passages import render_context, render_match, render_passages
from indexer.base.runs import MOST_CONTEXT, render_run, runs_of
from indexer.base.text import count

_PAGE_LINES = 100
_FEWEST_MATCHES = 10  # On a page, however much context each has.
_INSTRUCTIONS = (
    "A live index of this repository. Paths are relative to {root}. Secrets appear as [mc:masked]."
)


def build_server(root: Path) -> MCPServer[Any]:
    server: MCPServer[Any] = MCPServer(
        "mc", instructions=_INSTRUCTIONS.format(root=root), version=__version__, log_level="WARNING"
    )
    read_only = server.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False))

    def answer(request: Request[Result], render: Callable[[Result], str]) -> CallToolResult:
        """Text for a model, and the JSON of the matching command for a program."""
        updates: list[Update] = []
        try:
            result = IndexClient(root, updates.append).ask(request)
        except McError as error:
            raise ToolError(str(error)) from None
        notices = [update.message for update in updates if isinstance(update, Notice)]
        text = "\n".join([render(result) or "Nothing found.", *notices])
        return CallToolResult(content=[TextContent(type="text", text=text)], structured_content=result)

    @read_only
    def search_code(
        query: str, path: str = "", limit: Annotated[int, Field(ge=1, le=50)] = 8
    ) -> CallToolResult:
        """Find code by meaning, topic or name. Gives the best passages, not every match. path: a folder or glob."""
        return answer(Search(query, limit, Scope(paths=(path,)), for_model=True), _render_passages)

    @read_only
    def find_symbol(name: str, offset: Annotated[int, Field(ge=0)] = 0) -> CallToolResult:
        """List every definition and use of one exact identifier, such as all callers, a page at a time."""
        return answer(FindSymbol(name, offset=offset, limit=_PAGE_LINES), _render_symbol_page)

    @read_only
    def find_references(
        name: str,
        path: str = "",
        depth: Annotated[int, Field(ge=1)] = 1,
        callees: bool = False,
        offset: Annotated[int, Field(ge=0)] = 0,
    ) -> CallToolResult:
        """List the calls, imports and overrides of one definition, without namesakes or comments.

        name: such as Cart.total or shop/cart.py:12. path: where it is defined.
        depth=2 adds the callers' callers. callees: list what it calls instead.
        """
        request = FindReferences(
            name, near=path, depth=depth, callees=callees, offset=offset, limit=_PAGE_LINES
        )
        return answer(request, _render_references)

    @read_only
    def find_impact(base: str = "") -> CallToolResult:
        """The changed symbols, their callers and the tests to run: for uncommitted work, or since a git base."""
        return answer(FindImpact(base), _render_impact)

    @read_only
    def grep(
        pattern: str,
        path: str = "",
        offset: Annotated[int, Field(ge=0)] = 0,
        context: Annotated[int, Field(ge=0, le=MOST_CONTEXT)] = 0,
    ) -> CallToolResult:
        """List every line that matches a Python regular expression. path: a folder or glob. context: lines around."""
        limit = max(_PAGE_LINES // (context + 1), _FEWEST_MATCHES)
        return answer(Grep(pattern, Scope(paths=(path,)), offset, limit, context=context), _render_grep_page)

    @read_only
    def get_context(
        question: str, budget: Annotated[int, Field(ge=100, le=100_000)] = 4000
    ) -> CallToolResult:
        """What a question, task or bug report needs, in at most budget tokens: the code, its test, its uses."""
        return answer(GetContext(question, budget), render_context)

    @read_only
    def index_status() -> CallToolResult:
        """How many files and chunks are indexed, and how many vectors are still to come."""
        return answer(GetStatus(), json.dumps)

    threading.Thread(target=_warm_up, args=(root,), daemon=True).start()
    return server


def _warm_up(root: Path) -> None:
    with suppress(McError, OSError):  # The first call meets the same error, and can report it.
        IndexClient(root).start()


def _render_passages(found: SearchResult) -> str:
    parts = [block for passage in found["results"] for block in render_passages([passage])]
    if "notice" in found:
        parts.insert(0, found["notice"])
    return "\n".join(parts)


def _render_grep_page(page: GrepPage) -> str:
    matches = page["matches"]
    has_context = any("before" in match for match in matches)
    rows = map(render_run, runs_of(matches)) if has_context else map(render_match, matches)
    totals = f"{count(page['total'], 'line')} in {count(page['files'], 'file')}."
    if len(matches) < page["total"]:
        totals += f" This page has {len(matches)}; pass offset for more."
    if "notice" in page:
        totals += f" {page['notice']}"
    return "\n".join([totals, *rows])


def _render_symbol_page(page: SymbolPage) -> str:
    rows = [render_match(match) for match in (*page["definitions"], *page["uses"])]
    totals = f"{count(page['total_definitions'], 'definition')}, {count(page['total_uses'], 'use')}."
    if len(rows) < page["total"]:
        totals += f" This page has {len(rows)}; pass offset for more."
    if "notice" in page:
        totals += f" {page['notice']}"
    return "\n".join([totals, *rows])


def _render_references(page: ReferencePage) -> str:
    totals = f"{count(len(page['definitions']), 'definition')}, {count(page['total'], 'reference')}."
    if len(page["references"]) < page["total"]:
        totals += f" This page has {len(page['references'])}; pass offset for more."
    if "notice" in page:
        totals += f" {page['notice']}"
    return "\n".join([totals, *map(render_match, [*page["definitions"][:_PAGE_LINES], *page["references"]])])


def _render_impact(impact: Impact) -> str:
    groups = {
        "changed symbol": [
            render_match({**symbol, "text": symbol["change"]}) for symbol in impact["symbols"]
        ],
        "caller": [render_match(caller) for caller in impact["callers"]],
        "test": [f"{test['path']}:{test['line']} {test['symbol']}".rstrip() for test in impact["tests"]],
    }
    lines = [impact["notice"]] if "notice" in impact else []
    for noun, rows in groups.items():
        cut = f" The first {_PAGE_LINES} follow." if len(rows) > _PAGE_LINES else ""
        lines += [f"{count(len(rows), noun)}.{cut}", *rows[:_PAGE_LINES]]
    return "\n".join(lines)

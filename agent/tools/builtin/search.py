"""What the tools that take a `source` share."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from copy import copy
from operator import contains
from typing import Any, Self, TypeVar

from agent.context.dependency_hints import definition_hint
from agent.conversation.quotes import Quote
from agent.index import AsyncIndex
from agent.models.types import ToolSpec
from agent.permissions.effects import Effect
from agent.sizes import byte_size
from agent.tasks import run_in_daemon_thread
from agent.tools.arguments import Count, ToolArguments
from agent.tools.base import Args, Result, Tool, ToolContext
from agent.tools.match_blocks import MOST_CONTEXT, Run, render_run, runs_of
from agent.workspace.files import Files
from indexer import api
from indexer.api import Match
from indexer.common.passages import MATCH_WIDTH, location, render_match, render_passages
from indexer.common.source_names import labelled_path, rewrite_paths
from indexer.common.text import pluralize

Found = TypeVar("Found", bound=Mapping[str, Any])

_SMALLEST_WINDOW = 8000


class SourceTool(Tool[Args]):
    """A small window is spared `source` in the schema. It still works there, as does a path that names one."""

    about_source = ""  # Added to the description.
    _lists_source = True

    def for_window(self, size: int) -> Self:
        tool = copy(self)
        tool._lists_source = size >= _SMALLEST_WINDOW
        return tool

    def spec(self) -> ToolSpec:
        spec = super().spec()
        if self._lists_source:
            spec["description"] = f"{self.description} {self.about_source}".strip()
        else:
            del spec["parameters"]["properties"]["source"]
        return spec

    def subject(self, given: dict[str, Any]) -> str:
        return in_source(super().subject(given), given)


def in_source(subject: str, given: dict[str, Any]) -> str:
    return f"{subject} in {given['source']}" if given.get("source") else subject


def source_and_path(source: str, path: str, context: ToolContext) -> tuple[str, str]:
    """A path as results show it names its source, which then need not be given."""
    named, inner = context.files.sources.split(path)
    return named or source.strip(), inner


async def ask(source: str, request: api.Request[Found], context: ToolContext) -> Found:
    """The answer of a source, or for "" of the repository, with its paths as the model is shown them."""
    if not source:
        return await context.index.ask(request)
    client = context.files.sources.registry.client(source, context.index.listener, context.conversation)
    return rewrite_paths(await AsyncIndex(client).ask(request), labelled_path)


async def where_else(name: str, context: ToolContext) -> str:
    """Says so if a dependency defines the name."""
    registry = context.files.sources.registry
    return definition_hint(name, await run_in_daemon_thread(lambda: registry.definers(name)))


PAGE_SIZE = 50
_FRAME_SIZE = 150  # Bytes for the heading and the last line.


def match_result(
    heading: str,
    matches: Sequence[Match],
    offset: int,
    total: int,
    context: ToolContext,
    notice: str | None = None,
) -> Result:
    """As many of the matches as fit. They start at `offset` among all `total`."""
    room = context.max_bytes - _FRAME_SIZE - byte_size(notice or "")
    too_many = bisect_right(
        range(len(matches) + 1), room, key=lambda number: byte_size(_render(matches[:number]))
    )
    shown = matches[: max(too_many - 1, 1)]
    rows = [f"{heading}. {notice}" if notice else f"{heading}.", _render(shown)]
    next_offset = offset + len(shown)
    if next_offset < total:
        rows.append(f"[{total - next_offset} more. Call again with offset={next_offset}.]")
    is_intact = len(shown) < too_many or not _has_context(shown)  # The executor cuts what is too long.
    return Result("\n".join(filter(None, rows)), heading, _quotes(shown, context.files) if is_intact else [])


def _has_context(matches: Sequence[Match]) -> bool:
    return any("before" in match for match in matches)


def _render(matches: Sequence[Match]) -> str:
    return "\n".join(
        map(render_run, runs_of(matches)) if _has_context(matches) else map(render_match, matches)
    )


def _quotes(matches: Sequence[Match], files: Files) -> list[Quote]:
    if _has_context(matches):
        return [_quote_run(run, files) for run in runs_of(matches)]
    return [_quote(match, files) for match in matches]


def _quote_run(run: Run, files: Files) -> Quote:
    """The index cuts very long lines. The ledger needs them whole, to see whether they change."""
    on_disk = (files.lines(run.path, run.cell) or [])[run.start - 1 : run.end]
    is_current = len(on_disk) == len(run.lines) and all(map(contains, on_disk, run.lines))
    lines = on_disk if is_current else run.lines
    return Quote(run.path, run.start, lines, run.cell, cut=lines != run.lines)


def _quote(match: Match, files: Files) -> Quote:
    cell = match.get("cell", 0)
    line = match["text"]
    if match.get("cut"):  # The ledger needs the whole line, to see whether it changes.
        lines = files.lines(match["path"], cell) or []
        on_disk = "".join(lines[match["line"] - 1 : match["line"]])
        if line in on_disk:
            line = on_disk
    return Quote(match["path"], match["line"], [line], cell, cut=len(line.strip()) > MATCH_WIDTH)


_MOST_HITS = 30
_POINTER_SIZE = 80  # Bytes kept free for each hit, in case it can only be pointed to.


class SearchArguments(ToolArguments):
    query: str
    path: str = ""
    limit: Count = 6
    source: str = ""


class SearchCode(SourceTool[SearchArguments]):
    name = "search_code"
    description = (
        "Find code by meaning or topic; gives the best passages, not every match. path: a folder or glob."
    )
    about_source = "source, here and in other tools: dependencies, commits, conversations or all."
    arguments = SearchArguments
    effect = Effect.SEARCH
    label = "Search"

    async def run(self, arguments: SearchArguments, context: ToolContext) -> Result:
        limit = min(max(arguments.limit, 1), _MOST_HITS)
        source, path = source_and_path(arguments.source, arguments.path, context)
        request = api.Search(arguments.query, limit, api.Scope(paths=(path,)), for_model=True)
        found = await ask(source, request, context)
        hits = found["results"]
        entries = [found["notice"]] if "notice" in found else []
        room = context.max_bytes - _POINTER_SIZE * len(hits) - byte_size("".join(entries))
        quotes = []
        for hit in hits:
            (passage,) = render_passages([hit])
            if byte_size(passage) <= room:
                room -= byte_size(passage)
                entries.append(passage)
                quotes.append(Quote.of(hit))
            else:
                entries.append(f"{location(hit)} {hit['symbol']} (not shown; use read_file)")
        text = "\n".join(entries) or "Nothing found. Try other words, or grep."
        return Result(text, pluralize(len(hits), "passage"), quotes)


class SymbolArguments(ToolArguments):
    name: str
    offset: Count = 0
    source: str = ""


class FindSymbol(SourceTool[SymbolArguments]):
    name = "find_symbol"
    description = "List every line with one exact identifier: its definitions, then the rest."
    arguments = SymbolArguments
    effect = Effect.SEARCH
    label = "Symbol"

    async def run(self, arguments: SymbolArguments, context: ToolContext) -> Result:
        source = arguments.source.strip()
        page = await ask(
            source, api.FindSymbol(arguments.name, offset=arguments.offset, limit=PAGE_SIZE), context
        )
        notice = page.get("notice", "")
        if not (source or page["total_definitions"] or arguments.offset):
            notice = f"{notice} {await where_else(arguments.name, context)}".strip()
        heading = (
            f"{pluralize(page['total_definitions'], 'definition')}, {pluralize(page['total_uses'], 'use')}"
        )
        matches = [*page["definitions"], *page["uses"]]
        return match_result(heading, matches, arguments.offset, page["total"], context, notice)


class GrepArguments(ToolArguments):
    pattern: str
    path: str = ""
    offset: Count = 0
    context: Count = 0
    source: str = ""


class Grep(SourceTool[GrepArguments]):
    name = "grep"
    description = (
        "List every line that matches a Python regex. path: a folder or glob. context: lines around."
    )
    arguments = GrepArguments
    effect = Effect.SEARCH
    label = "Grep"

    async def run(self, arguments: GrepArguments, context: ToolContext) -> Result:
        source, path = source_and_path(arguments.source, arguments.path, context)
        around = min(arguments.context, MOST_CONTEXT)
        request = api.Grep(
            arguments.pattern, api.Scope(paths=(path,)), arguments.offset, PAGE_SIZE, context=around
        )
        page = await ask(source, request, context)
        heading = "No matches"
        if page["total"]:
            heading = f"{pluralize(page['total'], 'line')} in {pluralize(page['files'], 'file')}"
        # Beside matches, skipped images are noise. A file that is merely large may hold more of them.
        may_hide_matches = any("max_file_size" in file["reason"] for file in page["skipped"])
        notice = page.get("notice") if may_hide_matches or path or source or not page["total"] else None
        return match_result(heading, page["matches"], arguments.offset, page["total"], context, notice)


class ReferenceArguments(ToolArguments):
    name: str
    path: str = ""
    depth: Count = 1
    callees: bool = False
    offset: Count = 0


class FindReferences(Tool[ReferenceArguments]):
    name = "find_references"
    description = (
        "List the calls, imports and overrides of one definition, without namesakes or comments. "
        "name: Cart.total or file:line. path: where it is defined. depth=2 adds the callers' callers. "
        "callees: what it calls instead."
    )
    arguments = ReferenceArguments
    effect = Effect.SEARCH
    label = "References"
    min_window = 8000

    async def run(self, arguments: ReferenceArguments, context: ToolContext) -> Result:
        request = api.FindReferences(
            name=arguments.name,
            near=arguments.path,
            depth=max(arguments.depth, 1),
            callees=arguments.callees,
            offset=arguments.offset,
            limit=PAGE_SIZE,
        )
        page = await context.index.ask(request)
        heading = pluralize(page["total"], "callee" if arguments.callees else "reference")
        if len(page["definitions"]) == 1:
            heading += " of {symbol} ({path}:{line})".format(**page["definitions"][0])
        return match_result(
            heading, page["references"], arguments.offset, page["total"], context, page.get("notice")
        )

"""Runs the index queries as the agent's tools, in the repository or in another source."""

from collections.abc import Mapping, Sequence
from copy import copy
from operator import contains
from typing import Any, Self, TypeVar

from agent.context.dependency_hints import definition_hint
from agent.conversation.quotes import Quote
from agent.index import AsyncIndex
from agent.models.types import ToolSpec
from agent.permissions.effects import Effect
from agent.tasks import run_in_daemon_thread
from agent.tools.base import Args, Tool, ToolContext, ToolOutcome
from agent.tools.queries import IndexQuery, has_context_lines
from agent.workspace.files import Files
from indexer import protocol
from indexer.common.source_names import labelled_path, rewrite_paths
from indexer.common.text import byte_size
from indexer.passages import MAX_MATCH_CHARS, MatchBlock, group_into_blocks

IndexResult = TypeVar("IndexResult", bound=Mapping[str, Any])

_PAGE_SIZE = 50
_MIN_WINDOW_FOR_SOURCES = 8000
_SOURCE_HELP = "source, in any tool: dependencies, commits, conversations or all."


class SourceTool(Tool[Args]):
    """A tool that may take a `source`. In a small window that argument still works, but is not advertised."""

    explains_sources = False  # One tool's description explains `source` for all of them.
    _advertises_source = True

    def for_window(self, size: int) -> Self:
        tool = copy(self)
        tool._advertises_source = size >= _MIN_WINDOW_FOR_SOURCES
        return tool

    def spec(self) -> ToolSpec:
        spec = super().spec()
        if not self._advertises_source:
            spec["parameters"]["properties"].pop("source", None)
        elif self.explains_sources:
            spec["description"] = f"{self.description} {_SOURCE_HELP}"
        return spec

    def subject(self, raw: dict[str, Any]) -> str:
        return subject_in_source(super().subject(raw), raw)


class QueryTool(SourceTool[IndexQuery]):
    """Offers an `IndexQuery` to the model, and records the lines that its result shows."""

    effect = Effect.SEARCH

    def __init__(
        self, query: type[IndexQuery], label: str, min_window: int = 0, explains_sources: bool = False
    ) -> None:
        self.name = query.tool_name
        self.description = query.description
        self.arguments = query
        self.label = label
        self.min_window = min_window
        self.explains_sources = explains_sources

    async def run(self, arguments: IndexQuery, context: ToolContext) -> ToolOutcome:
        query = _move_path_prefix_to_source(arguments, context.files)
        result = await ask_source(query.source_name(), query.request(_PAGE_SIZE), context)
        name = query.undefined_name(result)
        hint = await dependency_hint(name, context.files) if name else ""
        rendered = query.render(result, context.max_bytes - byte_size(hint))
        quotes = [
            *map(Quote.from_passage, rendered.passages),
            *_quote_matches(rendered.matches, context.files),
        ]
        return ToolOutcome(f"{rendered.text}\n{hint}" if hint else rendered.text, rendered.summary, quotes)


def subject_in_source(subject: str, raw: dict[str, Any]) -> str:
    return f"{subject} in {raw['source']}" if raw.get("source") else subject


def split_source(source: str, path: str, files: Files) -> tuple[str, str]:
    """Return the source and the path within it. A prefix such as `commits:` overrides `source`."""
    prefix, inner_path = files.sources.split(path)
    return prefix or source.strip(), inner_path


async def ask_source(
    source: str, request: protocol.Request[IndexResult], context: ToolContext
) -> IndexResult:
    """Send a request to a source, or for "" to the repository's index. A source's paths get its prefix."""
    if not source:
        return await context.index.ask(request)
    sources = context.files.sources
    client = sources.registry.client(source, context.index.listener, context.conversation_id)
    return rewrite_paths(await AsyncIndex(client).ask(request), labelled_path)


async def dependency_hint(name: str, files: Files) -> str:
    """Return a sentence that says which dependency defines the name, or "" if none does."""
    return definition_hint(
        name, await run_in_daemon_thread(lambda: files.sources.registry.find_in_dependencies(name))
    )


def _move_path_prefix_to_source(query: IndexQuery, files: Files) -> IndexQuery:
    arguments = query.model_dump()
    if "source" not in arguments or "path" not in arguments:
        return query
    source, path = split_source(arguments["source"], arguments["path"], files)
    return query.model_copy(update={"source": source, "path": path})


def _quote_matches(matches: Sequence[protocol.LineMatch], files: Files) -> list[Quote]:
    """Quote the matches with their whole lines, which change detection needs. The index truncates long ones."""
    if has_context_lines(matches):
        return [_quote_block(block, files) for block in group_into_blocks(matches)]
    return [_quote_match(match, files) for match in matches]


def _quote_block(block: MatchBlock, files: Files) -> Quote:
    on_disk = (files.lines(block.path, block.cell) or [])[block.start - 1 : block.end]
    is_current = len(on_disk) == len(block.lines) and all(map(contains, on_disk, block.lines))
    lines = on_disk if is_current else block.lines
    return Quote(block.path, block.start, lines, block.cell, cut=lines != block.lines)


def _quote_match(match: protocol.LineMatch, files: Files) -> Quote:
    cell = match.get("cell", 0)
    line = match["text"]
    if match.get("cut"):
        lines = files.lines(match["path"], cell) or []
        on_disk = "".join(lines[match["line"] - 1 : match["line"]])
        if line in on_disk:
            line = on_disk
    return Quote(match["path"], match["line"], [line], cell, cut=len(line.strip()) > MAX_MATCH_CHARS)

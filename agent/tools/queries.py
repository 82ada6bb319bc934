"""The tools that only ask the index. Each is defined once here, for both the agent and `mc mcp`.

A query is a tool's arguments. It builds the index request, and renders the result as text for a model.
`mc mcp` imports this module, so it must not import the rest of the agent.
"""

import sys
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from agent.tools.arguments import Count, ToolArguments
from indexer import protocol
from indexer.common.text import byte_size, pluralize
from indexer.passages import (
    MatchBlock,
    format_location,
    group_into_blocks,
    number_lines,
    render_match,
    render_passages,
    render_pointers,
)
from indexer.protocol import Passage

_MAX_CONTEXT_LINES = 30  # On each side of a grep match.
_POINTER_BYTES = 80  # Reserved for each search hit, in case only its location fits.
_FRAME_BYTES = 150  # Reserved for the heading and the last line of a page of matches.


@dataclass(frozen=True)
class RenderedResult:
    """An index result as text, and which of its entries that text shows in full."""

    text: str
    summary: str = ""  # A few words for the user.
    passages: Sequence[Passage] = ()
    matches: Sequence[protocol.LineMatch] = ()
    next_offset: int | None = None  # Where the next page starts, if there is one.


class IndexQuery(ToolArguments):
    """A call of a tool that asks the index. A subclass's fields are the tool's arguments."""

    tool_name: ClassVar[str]
    description: ClassVar[str]

    def request(self, page_size: int) -> protocol.Request[Any]:
        """Return the index request. A tool that pages its matches asks for `page_size` of them."""
        raise NotImplementedError

    def render(self, result: Any, max_bytes: int = sys.maxsize) -> RenderedResult:
        """Render as much of the request's result as fits in `max_bytes`."""
        raise NotImplementedError

    def source_name(self) -> str:
        """Return the source to ask, or "" for the repository itself."""
        return str(getattr(self, "source", "")).strip()

    def undefined_name(self, result: Any) -> str | None:
        """Return a name that the repository does not define, so that the caller can look in dependencies."""
        return None


class SearchCodeQuery(IndexQuery):
    tool_name = "search_code"
    description = "Find the best passages, not all. query: the code's likely words. path: folder or glob."
    max_hits: ClassVar[int] = 30

    query: str
    path: str = ""
    limit: Count = 6
    source: str = ""

    def request(self, page_size: int) -> protocol.Search:
        limit = min(max(self.limit, 1), self.max_hits)
        return protocol.Search(self.query, limit, protocol.Scope(paths=(self.path,)), for_model=True)

    def render(self, result: protocol.SearchResult, max_bytes: int = sys.maxsize) -> RenderedResult:
        hits = result["results"]
        entries = [result["notice"]] if "notice" in result else []
        bytes_left = max_bytes - _POINTER_BYTES * len(hits) - byte_size("".join(entries))
        shown = []
        for hit in hits:
            (block,) = render_passages([hit])
            if byte_size(block) <= bytes_left:
                bytes_left -= byte_size(block)
                entries.append(block)
                shown.append(hit)
            else:
                entries.append(f"{format_location(hit)} {hit['symbol']} (not shown; use read_file)")
        entries += [
            block for block in render_pointers(result.get("pointers", [])) if byte_size(block) <= bytes_left
        ]
        text = "\n".join(entries) or "Nothing found. Try other words, or grep."
        return RenderedResult(text, pluralize(len(hits), "passage"), passages=shown)


class FindSymbolQuery(IndexQuery):
    tool_name = "find_symbol"
    description = "List an exact identifier's definitions, then every use."

    name: str
    offset: Count = 0
    source: str = ""

    def request(self, page_size: int) -> protocol.FindSymbol:
        return protocol.FindSymbol(self.name, offset=self.offset, limit=page_size)

    def render(self, result: protocol.SymbolPage, max_bytes: int = sys.maxsize) -> RenderedResult:
        heading = f"{pluralize(result['total_definitions'], 'definition')}, {pluralize(result['total_uses'], 'use')}"
        matches = [*result["definitions"], *result["uses"]]
        return _render_page(heading, result.get("notice"), matches, self.offset, result["total"], max_bytes)

    def undefined_name(self, result: protocol.SymbolPage) -> str | None:
        return None if self.source_name() or self.offset or result["total_definitions"] else self.name


class GrepQuery(IndexQuery):
    tool_name = "grep"
    description = "List every line that matches a Python regex. path: folder or glob."

    pattern: str
    path: str = ""
    offset: Count = 0
    context: Count = 0
    source: str = ""

    def request(self, page_size: int) -> protocol.Grep:
        scope = protocol.Scope(paths=(self.path,))
        return protocol.Grep(
            self.pattern, scope, self.offset, page_size, context=min(self.context, _MAX_CONTEXT_LINES)
        )

    def render(self, result: protocol.GrepPage, max_bytes: int = sys.maxsize) -> RenderedResult:
        total = result["total"]
        heading = (
            f"{pluralize(total, 'line')} in {pluralize(result['files'], 'file')}" if total else "No matches"
        )
        # Next to real matches, a notice about skipped images is noise. An oversized file may have more matches.
        skipped_large_file = any(file["kind"] == "too_large" for file in result["skipped"])
        needs_notice = skipped_large_file or self.path or self.source_name() or not total
        needs_notice = needs_notice or not self.pattern.isascii()  # A guessed encoding can hide such matches.
        notice = result.get("notice") if needs_notice else None
        return _render_page(heading, notice, result["matches"], self.offset, total, max_bytes)


class FindReferencesQuery(IndexQuery):
    tool_name = "find_references"
    description = (
        "List one definition's calls, imports and overrides. name: Cart.total or file:line. path: its file. "
        "depth=2: callers' callers. callees: what it calls."
    )

    name: str
    path: str = ""
    depth: Count = 1
    callees: bool = False
    offset: Count = 0

    def request(self, page_size: int) -> protocol.FindReferences:
        return protocol.FindReferences(
            self.name,
            near=self.path,
            depth=max(self.depth, 1),
            callees=self.callees,
            offset=self.offset,
            limit=page_size,
        )

    def render(self, result: protocol.ReferencePage, max_bytes: int = sys.maxsize) -> RenderedResult:
        total = result["total"]
        heading = pluralize(total, "callee" if self.callees else "reference")
        if len(result["definitions"]) == 1:
            heading += " of {symbol} ({path}:{line})".format(**result["definitions"][0])
        return _render_page(
            heading, result.get("notice"), result["references"], self.offset, total, max_bytes
        )


def has_context_lines(matches: Sequence[protocol.LineMatch]) -> bool:
    return any("before" in match for match in matches)


def _render_page(
    heading: str,
    notice: str | None,
    matches: Sequence[protocol.LineMatch],
    offset: int,
    total: int,
    max_bytes: int,
) -> RenderedResult:
    """Render the matches that fit, and at least one. They start at `offset` among `total` matches."""
    bytes_left = max_bytes - _FRAME_BYTES - byte_size(notice or "")
    lengths = range(1, len(matches) + 1)
    fitting = bisect_right(
        lengths, bytes_left, key=lambda length: byte_size(_render_matches(matches[:length]))
    )
    shown = matches[: max(fitting, 1)]
    rows = [f"{heading}. {notice}" if notice else f"{heading}.", _render_matches(shown)]
    end = offset + len(shown)
    if end < total:
        rows.append(f"[{total - end} more. Call again with offset={end}.]")
    will_be_truncated = not fitting and has_context_lines(shown)
    return RenderedResult(
        "\n".join(filter(None, rows)),
        heading,
        matches=() if will_be_truncated else shown,
        next_offset=end if end < total else None,
    )


def _render_matches(matches: Sequence[protocol.LineMatch]) -> str:
    if has_context_lines(matches):
        return "\n".join(map(_render_block, group_into_blocks(matches)))
    return "\n".join(map(render_match, matches))


def _render_block(block: MatchBlock) -> str:
    cell = f" (cell {block.cell})" if block.cell else ""
    line_numbers = ",".join(str(match["line"]) for match in block.matches)
    symbols = ", ".join(dict.fromkeys(match["symbol"] for match in block.matches if match["symbol"]))
    enclosing = f" [in {symbols}]" if symbols else ""
    return f"{block.path}:{line_numbers}{cell}{enclosing}:\n{number_lines(block.lines, block.start)}"

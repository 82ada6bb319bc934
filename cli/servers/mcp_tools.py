"""The tools of `mc mcp`: for each, its arguments, its request to the index, and its result as text."""

import json
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from agent.tools.match_blocks import MOST_CONTEXT, render_run, runs_of
from indexer import api
from indexer.common.passages import Context, render_context, render_match, render_passages
from indexer.common.text import pluralize

Offset = Annotated[int, Field(ge=0)]
Source = Annotated[str, Field(description="Look there instead of in this repository.")]

_PAGE_LINES = 100
_FEWEST_MATCHES = 10  # On a page, however much context each has.


class IndexTool(BaseModel):
    """A call of a tool. The class's docstring is the tool's description, and its fields are the arguments."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    title: ClassVar[str]

    def request(self) -> api.Request[Any]:
        raise NotImplementedError

    def render(self, result: Any) -> str:
        raise NotImplementedError

    def paging(self, result: Any) -> str:
        """How to get the next page, if there is one."""
        return ""


class SearchCode(IndexTool):
    """Find code by meaning, topic or name. Gives the best passages, not every match. path: a folder or glob."""

    title = "Search code"
    query: str
    path: str = ""
    limit: Annotated[int, Field(ge=1, le=50)] = 8
    source: Source = ""

    def request(self) -> api.Search:
        return api.Search(self.query, self.limit, api.Scope(paths=(self.path,)), for_model=True)

    def render(self, result: api.SearchResult) -> str:
        parts = [block for passage in result["results"] for block in render_passages([passage])]
        if "notice" in result:
            parts.insert(0, result["notice"])
        return "\n".join(parts)


class FindSymbol(IndexTool):
    """List every definition and use of one exact identifier, such as all callers, a page at a time."""

    title = "Find a symbol"
    name: str
    offset: Offset = 0
    source: Source = ""

    def request(self) -> api.FindSymbol:
        return api.FindSymbol(self.name, offset=self.offset, limit=_PAGE_LINES)

    def render(self, result: api.SymbolPage) -> str:
        totals = f"{pluralize(result['total_definitions'], 'definition')}, {pluralize(result['total_uses'], 'use')}."
        rows = map(render_match, (*result["definitions"], *result["uses"]))
        return "\n".join([_heading(totals, self.paging(result), result.get("notice")), *rows])

    def paging(self, result: api.SymbolPage) -> str:
        return _paging(self.offset, len(result["definitions"]) + len(result["uses"]), result["total"])


class FindReferences(IndexTool):
    """List the calls, imports and overrides of one definition, without namesakes or comments.

    name: such as Cart.total or shop/cart.py:12. path: where it is defined.
    depth=2 adds the callers' callers. callees: list what it calls instead.
    """

    title = "Find references"
    name: str
    path: str = ""
    depth: Annotated[int, Field(ge=1)] = 1
    callees: bool = False
    offset: Offset = 0

    def request(self) -> api.FindReferences:
        return api.FindReferences(
            self.name,
            near=self.path,
            depth=self.depth,
            callees=self.callees,
            offset=self.offset,
            limit=_PAGE_LINES,
        )

    def render(self, result: api.ReferencePage) -> str:
        totals = f"{pluralize(len(result['definitions']), 'definition')}, {pluralize(result['total'], 'reference')}."
        rows = map(render_match, [*result["definitions"][:_PAGE_LINES], *result["references"]])
        return "\n".join([_heading(totals, self.paging(result), result.get("notice")), *rows])

    def paging(self, result: api.ReferencePage) -> str:
        return _paging(self.offset, len(result["references"]), result["total"])


class FindImpact(IndexTool):
    """The changed symbols, their callers and the tests to run: for uncommitted work, or since a git base."""

    title = "Find a change's impact"
    base: str = ""

    def request(self) -> api.FindImpact:
        return api.FindImpact(self.base)

    def render(self, result: api.Impact) -> str:
        groups = {
            "changed symbol": [
                render_match({**symbol, "text": symbol["change"]}) for symbol in result["symbols"]
            ],
            "caller": [render_match(caller) for caller in result["callers"]],
            "test": [f"{test['path']}:{test['line']} {test['symbol']}".rstrip() for test in result["tests"]],
        }
        lines = [result["notice"]] if "notice" in result else []
        for noun, rows in groups.items():
            cut = f" The first {_PAGE_LINES} follow." if len(rows) > _PAGE_LINES else ""
            lines += [f"{pluralize(len(rows), noun)}.{cut}", *rows[:_PAGE_LINES]]
        return "\n".join(lines)


class Grep(IndexTool):
    """List every line that matches a Python regular expression. path: a folder or glob. context: lines around."""

    title = "Grep"
    pattern: str
    path: str = ""
    offset: Offset = 0
    context: Annotated[int, Field(ge=0, le=MOST_CONTEXT)] = 0
    source: Source = ""

    def request(self) -> api.Grep:
        limit = max(_PAGE_LINES // (self.context + 1), _FEWEST_MATCHES)
        return api.Grep(self.pattern, api.Scope(paths=(self.path,)), self.offset, limit, context=self.context)

    def render(self, result: api.GrepPage) -> str:
        matches = result["matches"]
        has_context = any("before" in match for match in matches)
        rows = map(render_run, runs_of(matches)) if has_context else map(render_match, matches)
        totals = f"{pluralize(result['total'], 'line')} in {pluralize(result['files'], 'file')}."
        return "\n".join([_heading(totals, self.paging(result), result.get("notice")), *rows])

    def paging(self, result: api.GrepPage) -> str:
        return _paging(self.offset, len(result["matches"]), result["total"])


class GetContext(IndexTool):
    """What a question, task or bug report needs, in at most budget tokens: the code, its test, its uses."""

    title = "Get context"
    question: str
    budget: Annotated[int, Field(ge=100, le=100_000)] = 4000

    def request(self) -> api.GetContext:
        return api.GetContext(self.question, self.budget)

    def render(self, result: Context) -> str:
        return render_context(result)


class IndexStatus(IndexTool):
    """How many files and chunks are indexed, and how many vectors are still to come."""

    title = "Index status"

    def request(self) -> api.GetStatus:
        return api.GetStatus()

    def render(self, result: api.Status) -> str:
        return json.dumps(result)


TOOLS: dict[str, type[IndexTool]] = {
    "search_code": SearchCode,
    "find_symbol": FindSymbol,
    "find_references": FindReferences,
    "find_impact": FindImpact,
    "grep": Grep,
    "get_context": GetContext,
    "index_status": IndexStatus,
}


def _heading(*sentences: str | None) -> str:
    return " ".join(filter(None, sentences))


def _paging(offset: int, shown: int, total: int) -> str:
    end = offset + shown
    return f"This page has {shown}; pass offset={end} for more." if end < total else ""

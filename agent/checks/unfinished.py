"""Asks the index what a turn's edits left unfinished, such as callers of a renamed function."""

import asyncio
from collections.abc import Callable

from agent import prompts
from agent.checks.report import CheckReport, Trigger
from agent.context.citations import format_line
from agent.conversation.quotes import Quote
from agent.index import AsyncIndex
from agent.tools.rows import LINE_WIDTH, match_row, rows_that_fit
from indexer.common.errors import McError
from indexer.common.text import byte_size, pluralize, truncate_middle
from indexer.protocol import FindUnfinishedEdits, LineMatch, SymbolLocation, UnfinishedEdit

# Seconds to wait for the index after an edit, and again before the turn ends if it was too slow.
EDIT_TIMEOUT = 5.0
ANSWER_TIMEOUT = 30.0

_MAX_FINDINGS = 5
_MAX_USES = 12
_MAX_TESTS = 3
_MAX_SYMBOL_LIST_BYTES = 400

RouteFinding = Callable[[UnfinishedEdit], UnfinishedEdit | None]  # See `SubagentLink.route_finding`.


class UnfinishedEdits:
    """An `EditCheck` that uses the index's reference graph."""

    def __init__(self, index: AsyncIndex, route_finding: RouteFinding | None = None) -> None:
        self._index = index
        self._route_finding = route_finding
        self._before: dict[str, str] = {}  # The text of each file before its unchecked edits.
        self._reported: set[tuple[str, str, str, str]] = set()
        self._needs_check = False

    def record_edit(self, path: str, before: str | None) -> None:
        self._before.setdefault(path, before or "")
        self._needs_check = True

    async def reports(self, limit: int, trigger: Trigger) -> list[CheckReport]:
        """Return the new findings. If the index fails or times out, the edits are checked again later."""
        if not self._needs_check or trigger is Trigger.STEP_WITHOUT_EDIT:
            return []
        timeout = ANSWER_TIMEOUT if trigger is Trigger.ANSWER else EDIT_TIMEOUT
        request = FindUnfinishedEdits(dict(self._before))
        try:
            unfinished = await asyncio.wait_for(self._index.ask(request), timeout)
        except (TimeoutError, McError, OSError):
            return []
        self._needs_check = False
        self._before = {path: self._before[path] for path in unfinished["broken"]}
        findings = [finding for finding in unfinished["findings"] if _key(finding) not in self._reported]
        self._reported.update(map(_key, findings))
        if self._route_finding:
            findings = list(filter(None, map(self._route_finding, findings)))
        detailed = findings[:_MAX_FINDINGS]
        reports = [describe_finding(finding, limit // len(detailed)) for finding in detailed]
        if others := [other["symbol"] for other in findings[_MAX_FINDINGS:] if other["kind"] != "repeat"]:
            symbols = truncate_middle(", ".join(others), _MAX_SYMBOL_LIST_BYTES)
            headline = prompts.MORE_UNFINISHED.format(symbols=symbols)
            reports.append(CheckReport(f"[mc] {headline}", headline, quotes=[]))
        return reports

    def close(self) -> None:
        """Do nothing: this check has no background work."""


def describe_finding(finding: UnfinishedEdit, limit: int) -> CheckReport:
    """Describe a finding, with as many of its uses as fit in `limit` bytes."""
    symbol = finding["symbol"]
    if finding["kind"] == "repeat":
        location = format_line(finding["lines"][0])
        headline = prompts.DUPLICATE.format(symbol=symbol, other=finding["detail"], location=location)
        return CheckReport(f"[mc] {headline} {prompts.REUSE_DUPLICATE}", headline, quotes=[])
    detail = finding["detail"][:LINE_WIDTH]
    change = prompts.DEFINITION_CHANGES[finding["kind"]].format(symbol=symbol, detail=detail)
    template = prompts.UNFINISHED if finding["certain"] else prompts.POSSIBLY_UNFINISHED
    headline = template.format(change=change, uses=pluralize(finding["total"], "use"))
    footer = [prompts.COVERING_TESTS.format(tests=_list_tests(finding["tests"]))] if finding["tests"] else []
    uses = finding["lines"][:_MAX_USES]
    rows = rows_that_fit(map(match_row, uses), limit - byte_size("\n".join([headline, *footer])))
    quotes = [_quote(use) for use in uses[: len(rows)] if "cut" not in use]
    if more := finding["total"] - len(rows):
        rows.append(prompts.MORE_USES.format(count=more, name=symbol.rpartition(".")[2]))
    return CheckReport("\n".join([f"[mc] {headline}:", *rows, *footer]), f"{headline}.", quotes)


def _key(finding: UnfinishedEdit) -> tuple[str, str, str, str]:
    return finding["kind"], finding["path"], finding["symbol"], finding["detail"]


def _quote(use: LineMatch) -> Quote:
    is_cut = len(use["text"].strip()) > LINE_WIDTH
    return Quote(use["path"], use["line"], [use["text"]], use.get("cell", 0), is_cut)


def _list_tests(tests: list[SymbolLocation]) -> str:
    names = [f"{test['path']} ({test['symbol']})" if test["symbol"] else test["path"] for test in tests]
    if len(names) <= _MAX_TESTS:
        return ", ".join(names)
    files = list(dict.fromkeys(test["path"] for test in tests))
    return ", ".join(files[:_MAX_TESTS] + (["and others"] if len(files) > _MAX_TESTS else []))

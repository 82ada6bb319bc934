"""Tells the model what the edits of one reply have left undone, once all of its calls have run."""

import asyncio
from collections.abc import Callable

from agent.checks.report import LINE_WIDTH, CheckReport, Trigger, rows_that_fit
from agent.conversation.quotes import Quote
from agent.index import AsyncIndex
from agent.sizes import byte_size, truncate_middle
from indexer.api import Finding, FindUnfinished, Match, Place
from indexer.common.errors import McError
from indexer.common.text import pluralize

# Seconds that the index has to say what is unfinished: after an edit, and failing that before the turn ends.
EDIT_PATIENCE = 5.0
ANSWER_PATIENCE = 30.0

_MOST_FINDINGS = 5
_MOST_LINES = 12
_MOST_TESTS = 3
_NAMES_SIZE = 400  # Bytes.
_FATES = {
    "removed": "`{symbol}` is removed",
    "renamed": "`{symbol}` is now `{detail}`",
    "moved": "`{symbol}` has moved to {detail}",
    "signature": "`{symbol}` now takes `{detail}`",
}

OwnPart = Callable[[Finding], Finding | None]  # Hands on what is for others to mend, and returns the rest.


class UnfinishedWork:
    """The edits of one turn that have yet to be judged."""

    def __init__(self, index: AsyncIndex, own_part: OwnPart | None = None) -> None:
        self._index = index
        self._own_part = own_part
        self._before: dict[str, str] = {}
        self._told: set[tuple[str, str, str, str]] = set()
        self._is_due = False

    def record_edit(self, path: str, before: str | None) -> None:
        self._before.setdefault(path, before or "")
        self._is_due = True

    async def reports(self, limit: int, moment: Trigger) -> list[CheckReport]:
        """If the index fails, or takes too long, there is nothing to tell and the edits stay due."""
        if not self._is_due or moment is Trigger.STEP:
            return []
        patience = ANSWER_PATIENCE if moment is Trigger.ANSWER else EDIT_PATIENCE
        try:
            unfinished = await asyncio.wait_for(self._index.ask(FindUnfinished(dict(self._before))), patience)
        except (TimeoutError, McError, OSError):
            return []
        self._is_due = False
        self._before = {path: self._before[path] for path in unfinished["broken"]}
        findings = [item for item in unfinished["findings"] if _key(item) not in self._told]
        self._told.update(map(_key, findings))
        if self._own_part:
            findings = list(filter(None, map(self._own_part, findings)))
        listed = findings[:_MOST_FINDINGS]
        reports = [describe_finding(finding, limit // len(listed)) for finding in listed]
        if others := [item["symbol"] for item in findings[_MOST_FINDINGS:] if item["kind"] != "repeat"]:
            headline = f"Unfinished: uses are also left of {truncate_middle(', '.join(others), _NAMES_SIZE)}."
            reports.append(CheckReport(f"[mc] {headline}", headline, quotes=[]))
        return reports


def _key(finding: Finding) -> tuple[str, str, str, str]:
    return finding["kind"], finding["path"], finding["symbol"], finding["detail"]


def describe_finding(finding: Finding, limit: int) -> CheckReport:
    if finding["kind"] == "repeat":
        twin = finding["lines"][0]
        headline = f"`{finding['symbol']}` nearly repeats `{finding['detail']}` at {_place(twin)}."
        return CheckReport(f"[mc] {headline} Use that one, if it serves.", headline, quotes=[])
    fate = _FATES[finding["kind"]].format(symbol=finding["symbol"], detail=finding["detail"][:LINE_WIDTH])
    uses = pluralize(finding["total"], "use")
    if not finding["certain"]:
        headline = f"Unfinished: {fate}, and {uses} may need mending"
    else:
        headline = f"Unfinished: {fate}, and {uses} must be mended"
    closing = [f"Tests that cover it: {_tests(finding['tests'])}."] if finding["tests"] else []
    room = limit - byte_size("\n".join([headline, *closing]))
    listed = finding["lines"][:_MOST_LINES]
    rows = rows_that_fit((f"{_place(line)}: {line['text'].strip()[:LINE_WIDTH]}" for line in listed), room)
    quotes = [_quote(line) for line in finding["lines"][: len(rows)] if "cut" not in line]
    if more := finding["total"] - len(rows):
        name = finding["symbol"].rpartition(".")[2]
        rows.append(f"And {more:,} more, which find_symbol lists under {name}.")
    return CheckReport("\n".join([f"[mc] {headline}:", *rows, *closing]), f"{headline}.", quotes)


def _quote(line: Match) -> Quote:
    is_cut = len(line["text"].strip()) > LINE_WIDTH
    return Quote(line["path"], line["line"], [line["text"]], line.get("cell", 0), is_cut)


def _place(line: Match) -> str:
    cell = f" (cell {line['cell']})" if "cell" in line else ""
    return f"{line['path']}:{line['line']}{cell}"


def _tests(tests: list[Place]) -> str:
    named = [f"{test['path']} ({test['symbol']})" if test["symbol"] else test["path"] for test in tests]
    if len(named) <= _MOST_TESTS:
        return ", ".join(named)
    files = list(dict.fromkeys(test["path"] for test in tests))
    return ", ".join(files[:_MOST_TESTS] + (["and others"] if len(files) > _MOST_TESTS else []))

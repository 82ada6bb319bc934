"""Tells the model what the edits of one reply have left undone, once all of its calls have run."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from agent.conversation.quotes import Quote
from agent.index import AsyncIndex
from agent.sizes import size_of
from indexer.api import Finding, FindUnfinished, Match, Place, Unfinished
from indexer.base.errors import McError
from indexer.base.text import count

PATIENCE = 5.0  # Seconds. An index that is slower is asked once more, after the next step.

_MOST_FINDINGS = 5
_MOST_LINES = 12
_MOST_TESTS = 3
_LINE_WIDTH = 160
_FATES = {
    "removed": "`{symbol}` is removed",
    "renamed": "`{symbol}` is now `{detail}`",
    "moved": "`{symbol}` has moved to {detail}",
    "signature": "`{symbol}` now takes `{detail}`",
}


class Report(NamedTuple):
    text: str  # For the model.
    headline: str  # For the user.
    quotes: list[Quote]


class UnfinishedWork:
    """The edits of one turn that have yet to be judged."""

    def __init__(self, index: AsyncIndex) -> None:
        self._index = index
        self._before: dict[str, str] = {}
        self._told: set[tuple[str, str, str, str]] = set()
        self._tries_left = 0

    def note_edit(self, path: str, before: str | None) -> None:
        self._before.setdefault(path, before or "")
        self._tries_left = 2

    async def reports(self, limit: int) -> list[Report]:
        """What has not been told yet, in about `limit` bytes. If the index fails, there is nothing to tell."""
        if not self._tries_left:
            return []
        self._tries_left -= 1
        unfinished = await self._ask()
        if unfinished is None:
            return []
        self._tries_left = 0
        self._before = {path: self._before[path] for path in unfinished["broken"]}
        findings = [item for item in unfinished["findings"] if _key(item) not in self._told][:_MOST_FINDINGS]
        self._told.update(map(_key, findings))
        return [_report(finding, limit // len(findings)) for finding in findings]

    async def _ask(self) -> Unfinished | None:
        with suppress(McError, OSError):  # A timeout is an `OSError`.
            return await asyncio.wait_for(self._index.ask(FindUnfinished(dict(self._before))), PATIENCE)
        return None


def _key(finding: Finding) -> tuple[str, str, str, str]:
    return finding["kind"], finding["path"], finding["symbol"], finding["detail"]


def _report(finding: Finding, limit: int) -> Report:
    if finding["kind"] == "repeat":
        twin = finding["lines"][0]
        headline = f"`{finding['symbol']}` nearly repeats `{finding['detail']}` at {_place(twin)}."
        return Report(f"[mc] {headline} Use that one, if it serves.", headline, quotes=[])
    fate = _FATES[finding["kind"]].format(symbol=finding["symbol"], detail=finding["detail"][:_LINE_WIDTH])
    uses = count(finding["total"], "use")
    if not finding["certain"]:
        headline = f"Unfinished: {fate}, and {uses} may need mending"
    else:
        headline = f"Unfinished: {fate}, and {uses} must be mended"
    closing = [f"Tests that cover it: {_tests(finding['tests'])}."] if finding["tests"] else []
    room = limit - size_of("\n".join([headline, *closing]))
    rows: list[str] = []
    for line in finding["lines"][:_MOST_LINES]:
        row = f"{_place(line)}: {line['text'].strip()[:_LINE_WIDTH]}"
        room -= size_of(row) + 1
        if room < 0 and rows:
            break
        rows.append(row)
    quotes = [_quote(line) for line in finding["lines"][: len(rows)] if "cut" not in line]
    if more := finding["total"] - len(rows):
        name = finding["symbol"].rpartition(".")[2]
        rows.append(f"And {more:,} more, which find_symbol lists under {name}.")
    return Report("\n".join([f"[mc] {headline}:", *rows, *closing]), f"{headline}.", quotes)


def _quote(line: Match) -> Quote:
    is_cut = len(line["text"].strip()) > _LINE_WIDTH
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

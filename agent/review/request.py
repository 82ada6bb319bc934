"""Builds the request for one part of a review: its diff, the unchanged callers, and the tests that reach it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from agent import prompts
from agent.context.citations import format_line
from agent.context.window import ContextWindow
from agent.conversation.checklist import latest_checklist
from agent.conversation.history import Conversation
from agent.conversation.inputs import UserPrompt
from agent.conversation.quotes import Quote, QuotedText
from agent.review.diff import ReviewDiff
from agent.review.parts import FileExcerpt, ReviewPart, paths_in
from agent.workspace.files import Files
from indexer import protocol
from indexer.common.file_types import is_notebook
from indexer.common.text import byte_size, truncate_middle
from indexer.passages import MAX_MATCH_CHARS, code_fence, number_lines

UseSite = Mapping[str, Any]  # A caller or a test: `path`, `line`, `symbol` and optionally `cell`.

# Fractions of the context window. The rest is for the instructions and for tool results.
_DIFF_FRACTION = 0.36
_DIFF_AND_RELATED_FRACTION = 0.54
_OTHER_FILES_FRACTION = 0.04
_PURPOSE_FRACTION = 0.04  # For each of the requests, the plan and the focus.

_MAX_DIFF_BYTES = 80_000  # Models miss more in a longer diff, however large their window is.
_MAX_RELATED_BYTES = 24_000
_MAX_OTHER_FILES_BYTES = 2000
_MAX_PURPOSE_BYTES = 4000
_WIDE_CONTEXT_MIN_BYTES = 20_000  # A part of this size gets more context lines.
_OMITTED_NOTE_BYTES = 40

_TESTS_FRACTION = 0.3  # Of the related code.
_MAX_CALLERS_PER_SYMBOL = 8
_MAX_CALLEES_PER_LINE = 3  # A call through a base class may reach any override.
_MAX_TESTS_PER_FILE = 10
_LINES_BEFORE_CALL = 2
_LINES_AFTER_CALL = 4  # These show the remaining arguments, and how the result is used.


class Purpose(NamedTuple):
    """What the change is for, and what the user wants the review to look for."""

    requests: str
    plan: str
    focus: str

    @classmethod
    def of(cls, conversation: Conversation, focus: str) -> "Purpose":
        """Take the user's words, and the plan that they last accepted or else the model's checklist."""
        requests = []
        plan = answer = ""
        for role, text in conversation.utterances():
            if role == "assistant":
                answer = text
            elif text == prompts.CARRY_OUT_PLAN:
                plan = answer
            elif text.startswith(prompts.CARRY_OUT_EDITED_PLAN):
                plan = text.removeprefix(prompts.CARRY_OUT_EDITED_PLAN)
            else:
                requests.append(f"- {text}")
        return cls("\n".join(requests), plan or "\n".join(map(str, latest_checklist(conversation))), focus)


def diff_limit(window: ContextWindow) -> int:
    """Return the bytes of diff that one part may have."""
    return min(window.byte_budget(_DIFF_FRACTION), _MAX_DIFF_BYTES)


def context_lines(window: ContextWindow) -> int:
    return 10 if diff_limit(window) >= _WIDE_CONTEXT_MIN_BYTES else 3


def review_prompt(
    part: ReviewPart, diff: ReviewDiff, related: "RelatedCode", purpose: Purpose, window: ContextWindow
) -> UserPrompt:
    purpose_limit = min(window.byte_budget(_PURPOSE_FRACTION), _MAX_PURPOSE_BYTES)
    requests, plan, focus = (truncate_middle(text, purpose_limit) for text in purpose)
    task = [
        requests and prompts.REVIEW_TASK.format(requests=requests),
        plan and prompts.REVIEW_PLAN.format(plan=plan),
    ]
    others_limit = min(window.byte_budget(_OTHER_FILES_FRACTION), _MAX_OTHER_FILES_BYTES)
    others = _list_other_files(part, diff, others_limit)
    text = "\n\n".join(
        filter(None, [*task, prompts.REVIEW_DIFF, *(excerpt.text for excerpt in part), others])
    )
    limit = min(window.byte_budget(_DIFF_AND_RELATED_FRACTION) - byte_size(text), _MAX_RELATED_BYTES)
    code = related.for_part(part, limit)
    quotes = [quote for excerpt in part for quote in excerpt.quotes] + code.quotes
    question = f"{prompts.REVIEW_FOCUS.format(focus=focus)}\n{prompts.REVIEW}" if focus else prompts.REVIEW
    return UserPrompt(question, required_code=QuotedText(f"{text}\n\n{code.text}".rstrip("\n"), quotes))


def _list_other_files(part: ReviewPart, diff: ReviewDiff, limit: int) -> str:
    """List the changed files outside this part. Otherwise the model reports a lock file or a test as missing."""
    in_part = set(paths_in(part))
    others = [
        *diff.skipped,
        *diff.unreadable,
        *(file.path for file in diff.files if file.path not in in_part),
    ]
    listed: list[str] = []
    for path in others:
        limit -= byte_size(path) + 2
        if limit < 0:
            listed.append(f"{len(others) - len(listed):,} more")
            break
        listed.append(path)
    return prompts.REVIEW_OTHER_FILES.format(paths=", ".join(listed)) if listed else ""


class RelatedCode:
    """Selects the callers and tests to send with each part."""

    def __init__(
        self, impact: protocol.ImpactByFile | None, excerpts: list[FileExcerpt], files: Files
    ) -> None:
        """`excerpts` is the whole diff. `impact` is None if the index failed."""
        self._impact_by_path = {file["path"]: file for file in impact["files"]} if impact else {}
        self._files = files
        self._added_lines = {
            (excerpt.file.path, row.cell, row.line)
            for excerpt in excerpts
            for row in excerpt.rows
            if row.mark == "+"
        }
        self._symbol_paths = {
            (symbol["symbol"], symbol["change"]): path
            for path, file in self._impact_by_path.items()
            for symbol in file["symbols"]
        }

    def for_part(self, part: ReviewPart, limit: int) -> QuotedText:
        """Return the callers and tests that fit in `limit` bytes. Each symbol gets one caller before any gets two."""
        tests = self._list_tests(part, int(limit * _TESTS_FRACTION))
        callers = self._list_callers(part, limit - byte_size(tests.text))
        text = "\n\n".join(filter(None, [callers.text, tests.text]))
        return QuotedText(text, callers.quotes + tests.quotes)

    def _list_callers(self, part: ReviewPart, limit: int) -> QuotedText:
        groups = []
        callees = defaultdict(list)
        for symbol in (symbol for excerpt in part for symbol in self._symbols_in(excerpt)):
            groups.append(self._unchanged_callers(symbol))
            for reference in groups[-1]:
                callees[_position(reference)].append(f"{symbol['symbol']} ({self._describe_change(symbol)})")
        entries = []
        for caller in _round_robin(groups, _MAX_CALLERS_PER_SYMBOL):
            verb = "uses" if caller["certain"] else "may use"
            names = ", ".join(list(dict.fromkeys(callees[_position(caller)]))[:_MAX_CALLEES_PER_LINE])
            entries.append((caller, f"{_label(caller)} {verb} {names}"))
        rows = [self._render_with_context(*entry) for entry in entries]
        if len(_take_within(rows, limit - byte_size(prompts.REVIEW_CALLERS))) < len(rows):
            rows = [self._render_line(*entry) for entry in entries]
        return _render_list(prompts.REVIEW_CALLERS, rows, len(callees), limit)

    def _list_tests(self, part: ReviewPart, limit: int) -> QuotedText:
        groups = [file["tests"] for excerpt in part for file in self._impact_of(excerpt)]
        total = len({_position(test) for group in groups for test in group})
        if groups and not total:
            return QuotedText(prompts.REVIEW_NO_TESTS, [])
        rows = []
        for test in _round_robin(groups, _MAX_TESTS_PER_FILE):
            is_whole_file = test["line"] == 1 and not test["symbol"]
            rows.append(
                QuotedText(test["path"], []) if is_whole_file else self._render_line(test, _label(test))
            )
        return _render_list(prompts.REVIEW_TESTS, rows, total, limit)

    def _symbols_in(self, excerpt: FileExcerpt) -> Iterator[protocol.SymbolImpact]:
        old_lines = {row.line for row in excerpt.rows if row.mark == "-"}
        new_lines = {row.line for row in excerpt.rows if row.mark != "-"}
        for symbol in (symbol for file in self._impact_of(excerpt) for symbol in file["symbols"]):
            lines = old_lines if symbol["change"] == "removed" else new_lines
            is_inside = not lines.isdisjoint(range(symbol["start_line"], symbol["end_line"] + 1))
            if excerpt.is_whole or is_inside or is_notebook(excerpt.file.path):
                yield symbol

    def _impact_of(self, excerpt: FileExcerpt) -> list[protocol.FileImpact]:
        paths = (excerpt.file.renamed_from, excerpt.file.path)
        return [self._impact_by_path[path] for path in paths if path in self._impact_by_path]

    def _unchanged_callers(self, symbol: protocol.SymbolImpact) -> list[protocol.ReferenceMatch]:
        callers = [caller for caller in symbol["callers"] if _position(caller) not in self._added_lines]
        # The import of a name that still exists cannot have broken.
        return [caller for caller in callers if caller["kind"] != "import" or symbol["change"] != "modified"]

    def _describe_change(self, symbol: protocol.SymbolImpact) -> str:
        source = self._symbol_paths.get((symbol["symbol"], "removed"))
        target = self._symbol_paths.get((symbol["symbol"], "added"))
        if source and target and symbol["change"] != "modified":
            return f"removed from {source}, added to {target}"
        return symbol["change"]

    def _render_with_context(self, site: UseSite, heading: str) -> QuotedText:
        quote = self._quote(site, _LINES_BEFORE_CALL, _LINES_AFTER_CALL)
        code = number_lines(map(_truncate, quote.lines), quote.start)
        return QuotedText(f"{heading}\n{code_fence(code)}", [quote])

    def _render_line(self, site: UseSite, heading: str) -> QuotedText:
        quote = self._quote(site, 0, 0)
        return QuotedText(f"{heading}: {_truncate(''.join(quote.lines).strip())}", [quote])

    def _quote(self, site: UseSite, before: int, after: int) -> Quote:
        """Read the lines from the workspace, which masks more secrets than the index knows."""
        path, cell, line = _position(site)
        start = max(line - before, 1)
        lines = (self._files.lines(path, cell) or [])[start - 1 : line + after]
        return Quote(path, start, lines, cell, cut=any(len(text) > MAX_MATCH_CHARS for text in lines))


def _position(site: UseSite) -> tuple[str, int, int]:
    return site["path"], site.get("cell", 0), site["line"]


def _label(site: UseSite) -> str:
    return f"{format_line(site)} {site['symbol']}".rstrip()


def _truncate(line: str) -> str:
    return line if len(line) <= MAX_MATCH_CHARS else f"{line[:MAX_MATCH_CHARS]} [cut]"


def _round_robin(groups: Iterable[Sequence[UseSite]], max_per_group: int) -> list[UseSite]:
    """Return the first item of each group, then the second of each, and so on, without duplicate lines."""
    rounds = zip_longest(*(group[:max_per_group] for group in groups))
    return list({_position(site): site for items in rounds for site in items if site}.values())


def _take_within(rows: list[QuotedText], limit: int) -> list[QuotedText]:
    limit -= _OMITTED_NOTE_BYTES
    for count, row in enumerate(rows):
        limit -= byte_size(row.text) + 1
        if limit < 0:
            return rows[:count]
    return rows


def _render_list(title: str, rows: list[QuotedText], total: int, limit: int) -> QuotedText:
    if not total:
        return QuotedText("", [])
    rows = _take_within(rows, limit - byte_size(title))
    omitted = [f"[{total - len(rows):,} more not shown]"] if total > len(rows) else []
    text = "\n".join([title, *(row.text for row in rows), *omitted])
    return QuotedText(text, [quote for row in rows for quote in row.quotes])

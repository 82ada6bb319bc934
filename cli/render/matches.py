"""The lines that `mc grep`, `mc symbol`, `mc refs` and `mc impact` find, in each output format."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

from cli.render.passages import display_path, file_link, format_span
from cli.render.plain import escape_controls, print_json, say, warn
from indexer.common.errors import UsageError
from indexer.common.source_names import disk_path, labelled_path, rewrite_paths
from indexer.passages import group_into_blocks
from indexer.protocol import GrepPage, Impact, LineMatch, ReferenceMatch, ReferencePage, SymbolPage

Page = TypeVar("Page", bound=Mapping[str, Any])


class OutputFormat(Enum):
    """How a command prints its matches. Each value is the flag that selects it."""

    TEXT = ""
    JSON = "--json"
    FILES = "-l"
    VIMGREP = "--vimgrep"

    @classmethod
    def from_flags(cls, as_json: bool, files_only: bool, vimgrep: bool) -> "OutputFormat":
        flags = {cls.JSON: as_json, cls.FILES: files_only, cls.VIMGREP: vimgrep}
        given = [output for output, is_given in flags.items() if is_given]
        if len(given) > 1:
            raise UsageError(f"Give only one of {' and '.join(output.value for output in given)}.")
        return given[0] if given else cls.TEXT

    @property
    def is_machine_readable(self) -> bool:
        """Whether a program reads the output line by line, so that it must be complete and have no headings."""
        return self in (OutputFormat.FILES, OutputFormat.VIMGREP)


def show_page(
    root: Path,
    output: OutputFormat,
    page: Page,
    offset: int,
    match_keys: Sequence[str],
    show_text: Callable[[Path, Page], None],
    if_empty: str = "",
) -> None:
    """Print a page of results, and how to get the next. `match_keys` name the lists that `offset` counts in."""
    if output is OutputFormat.JSON:
        print_json(page)
        return
    page = rewrite_paths(page, disk_path if output.is_machine_readable else labelled_path)
    matches = [match for key in match_keys for match in page[key]]
    if output.is_machine_readable:
        show_machine_readable(root, output, matches)
    else:
        show_text(root, page)
    if (next_offset := offset + len(matches)) < page["total"]:
        warn(f"{page['total'] - next_offset:,} more. Add --offset {next_offset}.")
    if if_empty and not page["total"]:
        warn(if_empty)
    if "notice" in page:
        warn(page["notice"])


def show_machine_readable(root: Path, output: OutputFormat, matches: Iterable[LineMatch]) -> None:
    """Print each file once, or each match as `path:line:column:text`. Paths start from the current folder."""
    if output is OutputFormat.FILES:
        for path in dict.fromkeys(match["path"] for match in matches):
            say(os.path.relpath(root / path))
    else:
        for match in matches:
            say(f"{os.path.relpath(root / match['path'])}:{_position_and_text(match)}")


def _position_and_text(match: LineMatch) -> str:
    if "cell" in match:  # An editor sees a notebook as JSON, whose lines are not the cell's.
        return f"1:1:cell {match['cell']}, line {match['line']}: {match['text']}"
    return f"{match['line']}:{match.get('column', 1)}:{match['text']}"


def show_symbol_page(root: Path, page: SymbolPage) -> None:
    _show_group(root, "Definitions", page["definitions"], page["total_definitions"])
    _show_group(root, "Uses", page["uses"], page["total_uses"])


def show_grep_page(root: Path, page: GrepPage) -> None:
    for match in page["matches"]:
        _show_match(root, match, match["text"].strip())


def show_grep_page_with_context(root: Path, page: GrepPage) -> None:
    """Print matches with their context lines. As in grep, those have `-` for `:`, and `--` marks a gap."""
    for position, block in enumerate(group_into_blocks(page["matches"])):
        if position:
            say("--")
        matches_by_line = {match["line"]: match for match in block.matches}
        width = max(len(match["symbol"]) for match in block.matches)
        first = block.matches[0]
        path = display_path(root, first) if sys.stdout.isatty() else block.path
        for number, text in enumerate(block.lines, block.start):
            if match := matches_by_line.get(number):
                _show_match(root, {**match, "symbol": match["symbol"].ljust(width)}, match["text"])
            else:
                span = format_span(path, {**first, "start_line": number}, separator="-")
                say("  ".join(filter(None, (span, " " * width, text))).rstrip())


def _show_match(root: Path, match: LineMatch, text: str, indent: str = "") -> None:
    span = {**match, "start_line": match["line"]}
    symbol = f"  {escape_controls(match['symbol'])}" if match["symbol"] else ""
    rest = f"  {escape_controls(text)}" if text else ""
    if sys.stdout.isatty():
        from rich import get_console
        from rich.text import Text

        get_console().print(
            Text.assemble(indent, file_link(root, span), (symbol, "bold"), rest), soft_wrap=True
        )
    else:
        say(f"{indent}{format_span(match['path'], span)}{symbol}{rest}")


def show_references(root: Path, page: ReferencePage, callees: bool) -> None:
    _show_group(root, "Definitions", page["definitions"])
    _show_by_depth(root, "callees" if callees else "references", page["references"])


def show_impact(root: Path, impact: Impact) -> None:
    _show_group(root, "Changed", [as_match(symbol, f"({symbol['change']})") for symbol in impact["symbols"]])
    _show_by_depth(root, "callers", impact["callers"])
    _show_group(root, "Tests to run", [as_match(test) for test in impact["tests"]])


def as_match(entry: Mapping[str, Any], text: str = "") -> LineMatch:
    """Convert any result with a `path`, a `line` and a `symbol` to a match."""
    match = LineMatch(path=entry["path"], line=entry["line"], symbol=entry["symbol"], text=text)
    if "cell" in entry:
        match["cell"] = entry["cell"]
    return match


def _show_by_depth(root: Path, noun: str, references: Sequence[ReferenceMatch]) -> None:
    for (depth, certain), group in groupby(references, lambda row: (row["depth"], row["certain"])):
        title = noun.capitalize() if certain else f"Possible {noun}"
        _show_group(root, title if depth == 1 else f"{title} at depth {depth}", list(group))


def _show_group(root: Path, title: str, matches: Sequence[LineMatch], total: int = 0) -> None:
    if matches:
        say(f"{title} ({total or len(matches):,})")
    for match in matches:
        _show_match(root, match, match["text"].strip(), indent="  ")

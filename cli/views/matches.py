"""The lines that `mc symbol`, `mc grep` and `mc refs` found. In a pipe, rich is never imported."""

import sys
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from cli.views.passages import label, link, shown_path
from cli.views.plain import inert, say, warn
from indexer.api import Match, SymbolPage


class _Row(NamedTuple):
    line: Match
    is_context: bool


def show_symbol_page(root: Path, page: SymbolPage) -> None:
    if page["definitions"]:
        say(f"Definitions ({page['total_definitions']:,})")
        show_matches(root, page["definitions"], indent="  ")
    if page["uses"]:
        say(f"Uses ({page['total_uses']:,})")
        show_matches(root, page["uses"], indent="  ")


def show_matches(root: Path, matches: Sequence[Match], indent: str = "") -> None:
    """Each as its place, its symbol and its text."""
    for match in matches:
        _show_row(root, match, match["text"].strip(), indent)


def show_in_context(root: Path, matches: Sequence[Match]) -> None:
    """Matches among the lines around them. As in grep, those have `-` for `:`, and `--` marks a gap."""
    for position, run in enumerate(_runs(matches)):
        if position:
            say("--")
        width = max(len(row.line["symbol"]) for row in run)
        for line, is_context in run:
            symbol = line["symbol"].ljust(width)
            if is_context:
                place = label(_shown_path(root, line), {**line, "start_line": line["line"]}, separator="-")
                say("  ".join(filter(None, (place, symbol, line["text"]))).rstrip())
            else:
                _show_row(root, {**line, "symbol": symbol}, line["text"])


def warn_of_more(offset: int, shown: int, total: int) -> None:
    if offset + shown < total:
        warn(f"{total - offset - shown:,} more. Add --offset {offset + shown}.")


def _show_row(root: Path, match: Match, text: str, indent: str = "") -> None:
    place = {**match, "start_line": match["line"]}
    symbol = f"  {inert(match['symbol'])}" if match["symbol"] else ""
    rest = f"  {inert(text)}" if text else ""
    if sys.stdout.isatty():
        from rich import get_console
        from rich.text import Text

        get_console().print(Text.assemble(indent, link(root, place), (symbol, "bold"), rest), soft_wrap=True)
    else:
        say(f"{indent}{label(match['path'], place)}{symbol}{rest}")


def _shown_path(root: Path, match: Match) -> str:
    return shown_path(root, match) if sys.stdout.isatty() else match["path"]


def _runs(matches: Sequence[Match]) -> Iterator[list[_Row]]:
    """The matches and their context as runs of neighbouring lines, with no line twice."""
    for _, in_page in groupby(matches, key=lambda match: (match["path"], match.get("cell"))):
        rows: dict[int, _Row] = {}
        for match in in_page:
            lines = [*match["before"], match["text"], *match["after"]]
            for number, text in enumerate(lines, match["line"] - len(match["before"])):
                rows.setdefault(
                    number, _Row({**match, "line": number, "symbol": "", "text": text}, is_context=True)
                )
            rows[match["line"]] = _Row(match, is_context=False)
        run: list[_Row] = []
        for number, row in rows.items():
            run.append(row)
            if number + 1 not in rows:
                yield run
                run = []

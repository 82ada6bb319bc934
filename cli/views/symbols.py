"""The lines that define or use a name."""

from collections.abc import Sequence
from pathlib import Path

from cli.views.passages import label, link
from cli.views.plain import inert, say, warn
from indexer.api import FindSymbol, Match, SymbolPage


def show_symbol_page(root: Path, request: FindSymbol, page: SymbolPage) -> None:
    if page["definitions"]:
        say(f"Definitions ({page['total_definitions']:,})")
        _show_matches(root, page["definitions"])
    if page["uses"]:
        say(f"Uses ({page['total_uses']:,})")
        _show_matches(root, page["uses"])
    shown = request.offset + len(page["definitions"]) + len(page["uses"])
    if shown < page["total"]:
        warn(f"{page['total'] - shown:,} more. Add --offset {shown}.")
    elif not page["total"]:
        warn(f"`{request.name}` is in no indexed file. Letter case matters here; `mc search` is looser.")


def _show_matches(root: Path, matches: Sequence[Match]) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console()
    for match in matches:
        place = {**match, "start_line": match["line"]}
        row = Text("  ")
        row.append(link(root, place) if console.is_terminal else label(match["path"], place))
        if match["symbol"]:
            row.append(f"  {inert(match['symbol'])}", "bold")
        row.append(f"  {inert(match['text'].strip())}")
        console.print(row, soft_wrap=True)

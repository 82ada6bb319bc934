"""Tools that ask the index."""

from agent.context.ledger import Quote
from agent.conversation.messages import size_of
from agent.tools.base import Bench, Result
from indexer.api import FindSymbol, Grep, Match, Search
from indexer.base.passages import Passage, render_match, render_passage, render_pointer
from indexer.base.text import count

_PAGE = 50


def search_code(bench: Bench, query: str, path: str = "", limit: int = 6) -> Result:
    """Find code by meaning or topic; gives the best passages, not every match. path: a folder or glob."""
    hits = bench.index.ask(Search(query=query, path=path, limit=max(1, min(limit, 30))))["results"]
    parts, quotes, room = [], [], bench.limit - 80 * len(hits)
    for hit in hits:
        if size_of(rendered := render_passage(hit)) <= room:
            room -= size_of(rendered)
            parts.append(rendered)
            quotes.append(quote_of(hit))
        else:
            parts.append(f"{render_pointer(hit)} (not shown; use read_file)")
    return Result(
        "\n".join(parts) or "Nothing found. Try other words, or grep.", count(len(hits), "passage"), quotes
    )


def find_symbol(bench: Bench, name: str, offset: int = 0) -> Result:
    """List every definition and use of one exact identifier, such as all callers."""
    page = bench.index.ask(FindSymbol(name=name, offset=offset, limit=_PAGE))
    counts = f"{count(page['total_definitions'], 'definition')}, {count(page['total_uses'], 'use')}"
    return _listing(bench, [*page["definitions"], *page["uses"]], offset, page["total"], counts)


def grep(bench: Bench, pattern: str, path: str = "", offset: int = 0) -> Result:
    """List every line that matches a Python regular expression. path: a folder or glob."""
    page = bench.index.ask(Grep(pattern=pattern, path=path, offset=offset, limit=_PAGE))
    return _listing(
        bench,
        page["matches"],
        offset,
        page["total"],
        f"{count(page['total'], 'line')} in {count(page['files'], 'file')}"
        if page["total"]
        else "No matches",
    )


def quote_of(passage: Passage) -> Quote:
    return Quote(passage["path"], passage["start_line"], passage["text"].split("\n"), passage.get("cell", 0))


def _listing(bench: Bench, matches: list[Match], offset: int, total: int, counts: str) -> Result:
    rows, quotes, room = [f"{counts}."], list[Quote](), bench.limit - 150
    for match in matches:
        row = render_match(match)
        room -= size_of(row) + 1
        if room < 0 and quotes:
            break
        rows.append(row)
        lines = bench.files.lines(match["path"], match.get("cell", 0)) or []
        on_disk = "".join(lines[match["line"] - 1 : match["line"]])  # A very long line arrives cut.
        line = on_disk if match["text"] in on_disk and match.get("cut") else match["text"]
        quotes.append(
            Quote(match["path"], match["line"], [line], match.get("cell", 0), len(line.strip()) > 200)
        )
    if offset + len(quotes) < total:
        rows.append(f"[{total - offset - len(quotes)} more. Call again with offset={offset + len(quotes)}.]")
    return Result("\n".join(rows), counts, quotes)

"""Tells the model that text it was given no longer holds, and gives it the new text."""

from agent.conversation.ledger import Change, Quote, Span
from agent.conversation.messages import Block
from indexer.passages import fenced


def describe(change: Change, limit: int) -> tuple[Block, list[Quote]]:
    """The notice, with as much of the new text as fits in `limit` characters."""
    name = change.path + (f" (cell {change.cell})" if change.cell else "")
    if change.lines is None:
        heading = f"[mc] {name} was deleted or closed. Its earlier text is void."
        return Block(heading, heading), []
    heading = f"[mc] {name} changed on disk."
    if change.void:
        heading += f" The earlier text of lines {_listed(change.void)} is void."
    if change.moved:
        (start, end), shift = change.moved[-1]
        heading += f" Lines {start}-{end} are now {start + shift}-{end + shift}."
    if len(set(change.moved)) > 1:
        heading += " Others have moved too."
    parts, quotes, left_out = [heading], [], []
    for start, end in change.fresh:
        quote = Quote(change.path, start, change.lines[start - 1 : end], change.cell)
        part = f"{change.path}:{start}-{end} now reads:\n" + fenced("\n".join(quote.lines))
        if len(part) <= limit:
            limit -= len(part)
            parts.append(part)
            quotes.append(quote)
        else:
            left_out.append((start, end))
    if left_out:
        parts.append(f"Use read_file for the new lines {_listed(left_out)}.")
    return Block("\n".join(parts), f"[mc] {name} changed on disk. Its earlier text is void."), quotes


def _listed(spans: list[Span]) -> str:
    shown = spans if len(spans) <= 8 else [(spans[0][0], spans[-1][1])]
    return ", ".join(f"{start}-{end}" for start, end in shown)

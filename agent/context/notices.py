"""Tells the model that text it was given no longer holds, and gives it the new text."""

from agent.context.ledger import Change, Quote, Span
from agent.conversation.messages import Block, size_of
from indexer.base.passages import fenced

_MOST_LISTED = 8


def describe(change: Change, limit: int, is_own: bool) -> tuple[Block, list[Quote]]:
    """The notice, with as much of the new text as fits in `limit` bytes."""
    name = change.path + (f" (cell {change.cell})" if change.cell else "")
    if change.lines is None:
        heading = f"[mc] {name} was deleted or closed. Its earlier text is void."
        return Block(heading, heading), []
    heading = f"[mc] {name} changed on disk{', with your edit' * is_own}."
    if change.void:
        heading += f" The earlier text of {_listed(change.void)} is void."
    if change.added_after:
        places = _listed([(line, line) for line in sorted(set(change.added_after))])
        heading += f" The earlier text is void where it lacks what was added after {places}."
    for shift in list(dict.fromkeys(shift for _, shift in sorted(change.moved)))[:_MOST_LISTED]:
        spans = [span for span, by in change.moved if by == shift]
        start, end = min(spans)[0], max(end for _, end in spans)
        heading += (
            f" What was in {_listed([(start, end)])} is now in {_listed([(start + shift, end + shift)])}."
        )
    parts, quotes, left_out = [heading], [], []
    for start, end in change.fresh:
        quote = Quote(change.path, start, change.lines[start - 1 : end], change.cell)
        part = f"{change.path}:{start}-{end} now reads:\n" + fenced("\n".join(quote.lines))
        if size_of(part) <= limit:
            limit -= size_of(part)
            parts.append(part)
            quotes.append(quote)
        else:
            left_out.append((start, end))
    if left_out:
        parts.append(f"Use read_file for the new {_listed(left_out)}.")
    return Block("\n".join(parts), f"[mc] {name} changed on disk. Any earlier text of it is void."), quotes


def _listed(spans: list[Span]) -> str:
    shown = spans if len(spans) <= _MOST_LISTED else [(spans[0][0], spans[-1][1])]
    listed = ", ".join(f"{start}-{end}" if end > start else str(start) for start, end in shown)
    return f"line {listed}" if listed.isdecimal() else f"lines {listed}"

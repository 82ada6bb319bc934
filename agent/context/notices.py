"""Tells the model that text it was given no longer holds, and gives it the new text."""

from collections.abc import Collection

from agent.context.ledger import FileChange, Span
from agent.conversation.parts import NoticePart
from agent.conversation.quotes import Quote
from agent.sizes import size_of
from indexer.base.passages import fenced, numbered

_MOST_LISTED = 8


def describe_change(
    change: FileChange, limit: int, shown_next: Collection[Quote] = ()
) -> tuple[NoticePart, list[Quote]]:
    """A notice with as much of the new text as fits in `limit` bytes, and the lines that it quotes.

    It leaves out the new text that `shown_next` is about to give.
    """
    title = f"{change.path} (cell {change.cell})" if change.cell else change.path
    if change.lines is None:
        text = f"[mc] {title} was deleted or closed. Its earlier text is void."
        return NoticePart(text, stand_in=text), []
    quotes = []
    left_out = []
    for span in change.fresh:
        quote = Quote(change.path, span.start, change.lines[span.start - 1 : span.end], change.cell)
        size = size_of(numbered(quote.lines, quote.start))
        if any(other.contains(quote) for other in shown_next):
            continue
        if size <= limit:
            limit -= size
            quotes.append(quote)
        else:
            left_out.append(span)
    paragraphs = [
        " ".join([f"[mc] {title} changed on disk.", *_what_is_void(change), *_what_has_moved(change)])
    ]
    if quotes:
        rows = "\n...\n".join(numbered(quote.lines, quote.start) for quote in quotes)
        paragraphs.append(f"Its new lines:\n{fenced(rows)}")
    if left_out:
        paragraphs.append(f"Use read_file for the new {name_lines(left_out)}.")
    stand_in = f"[mc] {title} changed on disk. Any earlier text of it is void."
    return NoticePart("\n".join(paragraphs), stand_in), quotes


def name_lines(spans: list[Span]) -> str:
    """As in "line 3", "lines 3-5, 9" or "lines in 12 places from 3 to 90"."""
    if len(spans) > _MOST_LISTED:
        return f"lines in {len(spans)} places from {spans[0].start} to {spans[-1].end}"
    listed = ", ".join(f"{start}-{end}" if end > start else str(start) for start, end in spans)
    return f"line {listed}" if listed.isdecimal() else f"lines {listed}"


def _what_is_void(change: FileChange) -> list[str]:
    sentences = []
    if change.void:
        sentences.append(f"The earlier text of {name_lines(change.void)} is void.")
    if change.added_after:
        places = name_lines([Span(line, line) for line in sorted(set(change.added_after))])
        sentences.append(f"The earlier text is void where it lacks what was added after {places}.")
    return sentences


def _what_has_moved(change: FileChange) -> list[str]:
    sentences = [
        f"What was in {name_lines([span])} is now in {name_lines([span.shifted(shift)])}."
        for span, shift in change.moved[:_MOST_LISTED]
    ]
    if len(change.moved) > _MOST_LISTED:
        sentences.append("Later lines have moved too.")
    return sentences

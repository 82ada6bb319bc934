"""Tells the model that text it was given no longer holds, and gives it the new text."""

from collections.abc import Collection

from agent.context.shown_lines import FileChange, LineSpan, format_line_spans
from agent.conversation.messages import NoticePart
from agent.conversation.quotes import Quote
from agent.sizes import byte_size
from indexer.common.passages import fenced, numbered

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
        size = byte_size(numbered(quote.lines, quote.start))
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
        paragraphs.append(f"Use read_file for the new {format_line_spans(left_out)}.")
    stand_in = f"[mc] {title} changed on disk. Any earlier text of it is void."
    return NoticePart("\n".join(paragraphs), stand_in), quotes


def _what_is_void(change: FileChange) -> list[str]:
    sentences = []
    if change.void:
        sentences.append(f"The earlier text of {format_line_spans(change.void)} is void.")
    if change.added_after:
        places = format_line_spans([LineSpan(line, line) for line in sorted(set(change.added_after))])
        sentences.append(f"The earlier text is void where it lacks what was added after {places}.")
    return sentences


def _what_has_moved(change: FileChange) -> list[str]:
    sentences = [
        f"What was in {format_line_spans([span])} is now in {format_line_spans([span.shifted(shift)])}."
        for span, shift in change.moved[:_MOST_LISTED]
    ]
    if len(change.moved) > _MOST_LISTED:
        sentences.append("Later lines have moved too.")
    return sentences

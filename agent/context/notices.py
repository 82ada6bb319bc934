"""Tells the model that text it was given no longer holds, and gives it the new text."""

from agent.context.ledger import FileChange, Span
from agent.conversation.parts import NoticePart
from agent.conversation.quotes import Quote
from agent.sizes import size_of
from indexer.base.passages import fenced

_MOST_LISTED = 8


def describe_change(change: FileChange, limit: int, by_model: bool) -> tuple[NoticePart, list[Quote]]:
    """A notice with as much of the new text as fits in `limit` bytes, and the lines that it quotes."""
    name = f"{change.path} (cell {change.cell})" if change.cell else change.path
    if change.lines is None:
        text = f"[mc] {name} was deleted or closed. Its earlier text is void."
        return NoticePart(text, stand_in=text), []
    opening = f"[mc] {name} changed on disk, with your edit." if by_model else f"[mc] {name} changed on disk."
    paragraphs = [" ".join([opening, *_what_is_void(change), *_what_has_moved(change)])]
    quotes = []
    left_out = []
    for span in change.fresh:
        lines = change.lines[span.start - 1 : span.end]
        paragraph = f"{change.path}:{span.start}-{span.end} now reads:\n" + fenced("\n".join(lines))
        if size_of(paragraph) <= limit:
            limit -= size_of(paragraph)
            paragraphs.append(paragraph)
            quotes.append(Quote(change.path, span.start, lines, change.cell))
        else:
            left_out.append(span)
    if left_out:
        paragraphs.append(f"Use read_file for the new {_lines(left_out)}.")
    stand_in = f"[mc] {name} changed on disk. Any earlier text of it is void."
    return NoticePart("\n".join(paragraphs), stand_in), quotes


def _what_is_void(change: FileChange) -> list[str]:
    sentences = []
    if change.void:
        sentences.append(f"The earlier text of {_lines(change.void)} is void.")
    if change.added_after:
        places = _lines([Span(line, line) for line in sorted(set(change.added_after))])
        sentences.append(f"The earlier text is void where it lacks what was added after {places}.")
    return sentences


def _what_has_moved(change: FileChange) -> list[str]:
    by_shift: dict[int, list[Span]] = {}
    for span, shift in sorted(change.moved):
        by_shift.setdefault(shift, []).append(span)
    sentences = []
    for shift, spans in list(by_shift.items())[:_MOST_LISTED]:
        old = Span(spans[0].start, max(span.end for span in spans))
        new = Span(old.start + shift, old.end + shift)
        sentences.append(f"What was in {_lines([old])} is now in {_lines([new])}.")
    return sentences


def _lines(spans: list[Span]) -> str:
    """As in "line 3" or "lines 3-5, 9"."""
    if len(spans) > _MOST_LISTED:
        spans = [Span(spans[0].start, spans[-1].end)]
    listed = ", ".join(f"{start}-{end}" if end > start else str(start) for start, end in spans)
    return f"line {listed}" if listed.isdecimal() else f"lines {listed}"

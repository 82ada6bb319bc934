"""What an edit's result shows of the file: the new lines, numbered, and where the other lines went."""

from agent.context.shown_lines import LineSpan, format_line_spans
from agent.conversation.quotes import Cells, FileRevision, Quote
from agent.sizes import byte_size
from agent.workspace.hunks import Hunk, compare
from indexer.base.passages import fenced, numbered

_MARGIN = 2  # Unchanged lines that are shown on each side of a change.
_MOST_WITH_MARGIN = 4  # Changes. More than these are mostly alike, and their own lines say enough.
_MOST_LISTED = 20  # Changes.
_LONGEST_RUN = 20  # Lines. The model has just written them, so the ends of a longer run are enough.
_RUN_END = 5
_LONGEST_LINE = 400  # Characters.
_NOTES_SIZE = 250  # Bytes that are kept for saying what was left out.


def pair_cells(before: Cells, after: Cells) -> dict[int, int]:
    """The new number of each cell that is still there, changed or not."""
    if len(before) == len(after):
        return dict(zip(before, after, strict=True))
    pairs: dict[int, int] = {}
    for hunk in compare(list(map(tuple, before.values())), list(map(tuple, after.values()))):
        old_cells = list(before)[hunk.old_start : hunk.old_end]
        new_cells = list(after)[hunk.new_start : hunk.new_end]
        pairs.update(zip(old_cells, new_cells, strict=False))
    return pairs


class NewLines:
    """The changes of one edit, in about `limit` bytes at most."""

    def __init__(self, revision: FileRevision, limit: int) -> None:
        self.paragraphs = _what_became_of_cells(revision)
        self.quotes: list[Quote] = []
        self.added = 0
        self.removed = sum(len(revision.before[cell]) for cell in revision.removed_cells)
        self._room = limit - _NOTES_SIZE
        old_lines = {new: revision.before[old] for old, new in revision.kept_cells.items()}
        for cell, lines in revision.after.items():
            if lines != old_lines.get(cell, []):
                self._describe(Quote(revision.path, 1, lines, cell), compare(old_lines.get(cell, []), lines))

    def _describe(self, whole: Quote, hunks: list[Hunk]) -> None:
        changes = [hunk for hunk in hunks if not hunk.is_equal]
        self.added += sum(hunk.new_end - hunk.new_start for hunk in changes)
        self.removed += sum(hunk.old_end - hunk.old_start for hunk in changes)
        margin = _MARGIN if len(changes) <= _MOST_WITH_MARGIN else 0
        rows: list[str] = []
        unlisted: list[Hunk] = []
        for position, hunk in enumerate(hunks):
            if hunk in changes[_MOST_LISTED : _MOST_LISTED + 1]:
                unlisted = hunks[position:]
                break
            new_rows, quotes = _rows_for(whole, hunk, margin, position == 0, position == len(hunks) - 1)
            size = sum(byte_size(row) + 1 for row in new_rows)
            if size > self._room:
                unlisted = hunks[position:]
                break
            self._room -= size
            rows += new_rows
            self.quotes += quotes
        if whole.cell:
            self.paragraphs.append(f"Cell {whole.cell}:")
        if rows:
            self.paragraphs.append(fenced("\n".join(rows)))
        self._sum_up(whole, unlisted)

    def _sum_up(self, whole: Quote, hunks: list[Hunk]) -> None:
        """Name the changes that there is no room to show."""
        spans = [_new_span(hunk) for hunk in hunks if not hunk.is_equal and hunk.new_end > hunk.new_start]
        # What the model wrote counts as shown, so that it hears when that changes too.
        self.quotes += [_part_of(whole, span)._replace(cut=True) for span in spans]
        if spans:
            self.paragraphs.append(f"Also new, and not shown here: {format_line_spans(spans)}.")
        if any(hunk.is_equal and hunk.shift for hunk in hunks):
            self.paragraphs.append(f"The lines after line {hunks[0].new_start} have new numbers.")


def _rows_for(
    whole: Quote, hunk: Hunk, margin: int, is_first: bool, is_last: bool
) -> tuple[list[str], list[Quote]]:
    """A hunk's lines. Where there are many, a note stands for the middle ones."""
    span = _new_span(hunk)
    length = hunk.new_end - hunk.new_start
    if not length:
        old = LineSpan(hunk.old_start + 1, hunk.old_end)
        return ([] if hunk.is_equal else [f"[removed: what was {format_line_spans([old])}]"]), []
    if hunk.is_equal:
        head = 0 if is_first else margin
        tail = 0 if is_last else margin
    else:
        head = tail = _RUN_END if length > _LONGEST_RUN else length
    if length <= head + tail:
        return _shown(_part_of(whole, span))
    middle = LineSpan(span.start + head, span.end - tail)
    head_rows, head_quotes = _shown(_part_of(whole, LineSpan(span.start, middle.start - 1)))
    tail_rows, tail_quotes = _shown(_part_of(whole, LineSpan(middle.end + 1, span.end)))
    quotes = head_quotes + tail_quotes
    if not hunk.is_equal:
        note = [f"[{format_line_spans([middle])}: as you wrote]"]
        quotes.append(_part_of(whole, middle)._replace(cut=True))
    elif hunk.shift:
        note = [
            f"[{format_line_spans([middle])}: unchanged, formerly {format_line_spans([middle.shifted(-hunk.shift)])}]"
        ]
    else:
        note = [] if is_first or is_last else ["..."]
    return head_rows + note + tail_rows, quotes


def _shown(quote: Quote) -> tuple[list[str], list[Quote]]:
    if not quote.lines:
        return [], []
    lines = [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} [cut]" for line in quote.lines]
    return [numbered(lines, quote.start)], [quote._replace(cut=lines != quote.lines)]


def _new_span(hunk: Hunk) -> LineSpan:
    return LineSpan(hunk.new_start + 1, hunk.new_end)


def _part_of(whole: Quote, span: LineSpan) -> Quote:
    return whole._replace(start=span.start, lines=whole.lines[span.start - 1 : span.end])


def _what_became_of_cells(revision: FileRevision) -> list[str]:
    """Which cells of a notebook are gone, and which have other numbers."""
    sentences = [f"What was cell {cell} is removed." for cell in revision.removed_cells if cell]
    shift = 0
    for old, new in revision.kept_cells.items():
        if old and new and new - old != shift:
            shift = new - old
            sentences.append(f"What was cell {old} is now cell {new}, and the cells after it follow on.")
    return sentences

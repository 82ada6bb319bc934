"""The executor's steps for an edit: check it, write it, and tell the model how it went."""

import os
from functools import partial

from agent.context.shown_lines import LineSpan, format_line_spans
from agent.conversation.quotes import Cells, FileRevision, Quote
from agent.errors import ToolError
from agent.permissions.effects import TextChange
from agent.sizes import byte_size
from agent.tasks import run_to_completion
from agent.tools.base import PlannedEdit, Result
from agent.workspace.diff import Hunk, diff_hunks
from agent.workspace.files import Files, ReadLog
from agent.workspace.workspace import Workspace
from indexer.common.file_types import is_notebook
from indexer.common.passages import fenced, numbered
from indexer.common.text import is_json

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
    for hunk in diff_hunks(list(map(tuple, before.values())), list(map(tuple, after.values()))):
        old_cells = list(before)[hunk.old_start : hunk.old_end]
        new_cells = list(after)[hunk.new_start : hunk.new_end]
        pairs.update(zip(old_cells, new_cells, strict=False))
    return pairs


class EditListing:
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
                self._describe(
                    Quote(revision.path, 1, lines, cell), diff_hunks(old_lines.get(cell, []), lines)
                )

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


def checked_change(edit: PlannedEdit) -> TextChange:
    """The edit as text, unless it would damage the file."""
    file = edit.file
    if file.exists and not (os.access(file.path, os.W_OK) and file.mode & 0o222):
        raise ToolError(f"{edit.path} is read-only. Ask the user whether it should change.")
    text = file.text_of(edit.data)
    was_broken = file.text.strip() and is_notebook(edit.path) and not is_json(file.text)  # In mid-merge, say.
    if is_notebook(edit.path) and not was_broken and not is_json(text):
        raise ToolError(f"That would leave {edit.path} invalid as JSON. Quote text from within one cell.")
    return TextChange(edit.path, file.text if file.exists else None, text)


def write(edit: PlannedEdit, files: Files, reads: ReadLog) -> None:
    """Write the edit, unless the file or its path has changed since the edit was planned."""
    on_disk = files.read_bytes(edit.path) if os.path.lexists(edit.file.path) else None
    if on_disk != edit.file.data or files.resolve(edit.path, writing=True) != edit.path:
        raise ToolError(
            f"{edit.path} changed while this waited, so nothing was written. Read it and try again."
        )
    edit.file.save(edit.data)
    if encoding := edit.file.reading.named:
        for version in (on_disk or b"", edit.data):
            files.name_encoding(edit.path, version, encoding)
    if not edit.file.text.strip() or reads.knows(edit.path, on_disk or b""):
        reads.note_content(edit.path, edit.data)


async def report(edit: PlannedEdit, change: TextChange, workspace: Workspace, limit: int) -> Result:
    """How the edit went, with as many of its new lines as fit in `limit` bytes."""
    before = _cells(edit.path, edit.file.data, workspace)
    after = _cells(edit.path, edit.data, workspace)
    revision = FileRevision(edit.path, before, after, pair_cells(before, after))
    errors = await run_to_completion(
        partial(workspace.syntax.new_errors, change.path, change.before or "", change.after)
    )
    complaint = ["It now has new syntax errors:", *errors] if errors else []
    new_lines = EditListing(revision, limit - byte_size("\n".join([edit.path, *complaint])))
    summary = f"+{new_lines.added} -{new_lines.removed}"
    opening = f"{'Changed' if edit.file.exists else 'Created'} {edit.path} ({summary} lines)."
    text = "\n".join([opening, *new_lines.paragraphs, *complaint])
    if errors:
        summary += ", syntax errors"
    return Result(text, summary, new_lines.quotes, change=change, revision=revision)


def _cells(path: str, data: bytes | None, workspace: Workspace) -> Cells:
    """One version of a file as the model may see it. It comes from the edit, since the disk may have moved on."""
    if data is None:
        return {}
    try:
        return workspace.files.view_of_bytes(path, data).cells
    except ToolError:
        return {}

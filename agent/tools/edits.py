"""Applies a planned edit: validates it, writes it, and shows the model the new lines with their numbers."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from agent.context.shown_lines import LineSpan, format_line_spans
from agent.conversation.quotes import Cells, FileRevision, Quote
from agent.errors import ToolError
from agent.permissions.effects import TextChange
from agent.tasks import run_to_completion
from agent.tools.base import EditPlan, PlannedEdit, ToolOutcome
from agent.undo.recorder import UndoRecorder
from agent.workspace.files import Files, ReadLog
from agent.workspace.workspace import Workspace
from indexer.common.errors import McError
from indexer.common.file_types import is_notebook
from indexer.common.line_diff import Hunk, diff_hunks
from indexer.common.text import byte_size, decode, is_binary, is_json
from indexer.passages import code_fence, number_lines

_CONTEXT_LINES = 2  # Unchanged lines shown on each side of a change.
_MAX_CHANGES_WITH_CONTEXT = 4  # More changes than this are usually alike, and need no context.
_MAX_LISTED_CHANGES = 20
_MAX_HUNK_LINES = 20  # The model has just written them, so only the ends of a longer hunk are shown.
_HUNK_END_LINES = 5
_MAX_LINE_LENGTH = 400
_MAX_SYNTAX_ERRORS = 10
_MAX_CHECKED_BYTES = 1_000_000  # A larger file that a command wrote is data, or generated.
_NOTES_BYTES = 250  # Reserved for saying what was omitted.


def validate_edit(edit: PlannedEdit) -> TextChange:
    """Return the edit as text. Raise a `ToolError` if the file is read-only or would be corrupted."""
    file = edit.file
    if file.exists and not (os.access(file.path, os.W_OK) and file.mode & 0o222):
        raise ToolError(f"{edit.path} is read-only. Ask the user whether it should change.")
    new_text = file.decode(edit.data)
    if is_notebook(edit.path):
        was_invalid = file.text.strip() and not is_json(file.text)  # For example, during a merge.
        if not was_invalid and not is_json(new_text):
            raise ToolError(f"That would leave {edit.path} invalid as JSON. Quote text from within one cell.")
    return TextChange(edit.path, file.text if file.exists else None, new_text)


def write_edits(edits: list[PlannedEdit], files: Files, reads: ReadLog, recorder: UndoRecorder) -> None:
    """Write every edit. If one fails, restore the files that were already written."""
    for edit in edits:
        _require_unchanged(edit, files)
    with ExitStack() as rollback:
        for edit in edits:
            with recorder.recording_write(edit.path, edit.file.data, edit.data, edit.file.mode):
                _require_unchanged(edit, files)  # Recording may have waited for a lock.
                edit.file.save(edit.data)
            rollback.callback(_restore, edit, recorder)
        rollback.pop_all()
    for edit in edits:
        old_data = edit.file.data or b""
        if encoding := edit.file.explicit_encoding:
            for data in (old_data, edit.data):
                files.set_encoding(edit.path, data, encoding)
        if not edit.file.text.strip() or reads.has_seen(edit.path, old_data):
            reads.record_write(edit.path, edit.data)


def _require_unchanged(edit: PlannedEdit, files: Files) -> None:
    """Raise if the file or its resolved path has changed since the edit was planned."""
    on_disk = files.read_bytes(edit.path) if os.path.lexists(edit.file.path) else None
    if on_disk != edit.file.data or files.resolve(edit.path, writing=True) != edit.path:
        raise ToolError(
            f"{edit.path} changed during approval, so nothing was written. Read it and try again."
        )


def _restore(edit: PlannedEdit, recorder: UndoRecorder) -> None:
    old_data = edit.file.data or b""
    with recorder.recording_write(edit.path, edit.data, old_data, edit.file.mode):
        edit.file.save(old_data)


async def edit_result(
    plan: EditPlan, changes: tuple[TextChange, ...], workspace: Workspace, max_bytes: int
) -> ToolOutcome:
    """Report written edits, with their new syntax errors, in about `max_bytes`."""
    errors = await _new_syntax_errors(changes, workspace)
    outcome = plan.outcome or _list_edit(plan.edits[0], workspace.files, max_bytes - byte_size(errors))
    return _with_errors(replace(outcome, changes=changes), errors)


async def add_command_edits(
    result: ToolOutcome, old_contents: dict[str, bytes | None], workspace: Workspace
) -> ToolOutcome:
    """Add the text files that a command changed to its result, so that they are checked as edits are."""
    changes = await run_to_completion(partial(_text_changes, old_contents, workspace.files))
    moved = {change.before for change in changes}
    mask = workspace.secrets.mask  # An error quotes one line, in which a secret may not be recognizable.
    written = [
        TextChange(change.path, mask(change.before or ""), mask(change.after))
        for change in changes
        if change.after and change.after not in moved
    ]
    return _with_errors(replace(result, indirect_edits=changes), await _new_syntax_errors(written, workspace))


def _text_changes(old_contents: dict[str, bytes | None], files: Files) -> list[TextChange]:
    changes = []
    for path, old in old_contents.items():
        with suppress(McError, OSError):  # Tools may not read it.
            new = files.read_bytes(files.resolve(path)) if os.path.lexists(files.root / path) else b""
            if all(len(data) <= _MAX_CHECKED_BYTES and not is_binary(data) for data in (old or b"", new)):
                changes.append(TextChange(path, None if old is None else decode(old).text, decode(new).text))
    return changes


async def _new_syntax_errors(changes: Sequence[TextChange], workspace: Workspace) -> str:
    errors: list[str] = []
    for change in changes:
        check = partial(workspace.syntax.new_errors, change.path, change.before or "", change.after)
        errors += await run_to_completion(check)
    heading = "It now has new syntax errors:" if len(changes) == 1 else "There are new syntax errors:"
    return "\n".join([heading, *errors[:_MAX_SYNTAX_ERRORS]]) if errors else ""


def _with_errors(outcome: ToolOutcome, errors: str) -> ToolOutcome:
    if not errors:
        return outcome
    return replace(outcome, text=f"{outcome.text}\n{errors}", summary=f"{outcome.summary}, syntax errors")


def _list_edit(edit: PlannedEdit, files: Files, max_bytes: int) -> ToolOutcome:
    """Show as many of an edit's new lines as fit in `max_bytes`."""
    before = _masked_cells(edit.path, edit.file.data, files)
    after = _masked_cells(edit.path, edit.data, files)
    revision = FileRevision(edit.path, before, after, _match_cells(before, after))
    listing = EditListing(revision, max_bytes - byte_size(edit.path))
    summary = f"+{listing.added} -{listing.removed}"
    heading = f"{'Changed' if edit.file.exists else 'Created'} {edit.path} ({summary} lines)."
    return ToolOutcome("\n".join([heading, *listing.paragraphs]), summary, listing.quotes, revision=revision)


def _masked_cells(path: str, data: bytes | None, files: Files) -> Cells:
    """Return the masked lines of `data`. The file is not read again, because it may have changed since."""
    if data is None:
        return {}
    try:
        return files.view_of_bytes(path, data).cells
    except ToolError:
        return {}


def _match_cells(before: Cells, after: Cells) -> dict[int, int]:
    """Map the old number of each remaining cell, changed or not, to its new number."""
    if len(before) == len(after):
        return dict(zip(before, after, strict=True))
    new_numbers: dict[int, int] = {}
    for hunk in diff_hunks(list(map(tuple, before.values())), list(map(tuple, after.values()))):
        old_cells = list(before)[hunk.old_start : hunk.old_end]
        new_cells = list(after)[hunk.new_start : hunk.new_end]
        new_numbers.update(zip(old_cells, new_cells, strict=False))
    return new_numbers


class EditListing:
    """An edit's new lines, numbered, and the new numbers of the lines that moved, in about `max_bytes`."""

    def __init__(self, revision: FileRevision, max_bytes: int) -> None:
        self.paragraphs = _describe_cell_changes(revision)
        self.quotes: list[Quote] = []
        self.added = 0
        self.removed = sum(len(revision.before[cell]) for cell in revision.removed_cells)
        self._bytes_left = max_bytes - _NOTES_BYTES
        old_cells = {new: revision.before[old] for old, new in revision.kept_cells.items()}
        for cell, lines in revision.after.items():
            old_lines = old_cells.get(cell, [])
            if lines != old_lines:
                self._add_cell(Quote(revision.path, 1, lines, cell), diff_hunks(old_lines, lines))

    def _add_cell(self, content: Quote, hunks: list[Hunk]) -> None:
        """List the hunks of one file or notebook cell. `content` is all of its new lines."""
        changes = [hunk for hunk in hunks if not hunk.is_equal]
        self.added += sum(hunk.new_end - hunk.new_start for hunk in changes)
        self.removed += sum(hunk.old_end - hunk.old_start for hunk in changes)
        context = _CONTEXT_LINES if len(changes) <= _MAX_CHANGES_WITH_CONTEXT else 0
        first_unlisted = changes[_MAX_LISTED_CHANGES] if len(changes) > _MAX_LISTED_CHANGES else None
        rows: list[str] = []
        omitted: list[Hunk] = []
        for position, hunk in enumerate(hunks):
            new_rows, quotes = _render_hunk(content, hunk, context, position == 0, position == len(hunks) - 1)
            size = sum(byte_size(row) + 1 for row in new_rows)
            if hunk == first_unlisted or size > self._bytes_left:
                omitted = hunks[position:]
                break
            self._bytes_left -= size
            rows += new_rows
            self.quotes += quotes
        if content.cell:
            self.paragraphs.append(f"Cell {content.cell}:")
        if rows:
            self.paragraphs.append(code_fence("\n".join(rows)))
        self._add_omitted(content, omitted)

    def _add_omitted(self, content: Quote, hunks: list[Hunk]) -> None:
        """Give the line numbers of the changes that were not shown."""
        spans = [_new_span(hunk) for hunk in hunks if not hunk.is_equal and hunk.new_end > hunk.new_start]
        # Lines that the model wrote count as shown, so that it is told when they change.
        self.quotes += [_slice(content, span)._replace(cut=True) for span in spans]
        if spans:
            self.paragraphs.append(f"Also new, and not shown here: {format_line_spans(spans)}.")
        if any(hunk.is_equal and hunk.shift for hunk in hunks):
            self.paragraphs.append(f"The lines after line {hunks[0].new_start} have new numbers.")


def _render_hunk(
    content: Quote, hunk: Hunk, context: int, is_first: bool, is_last: bool
) -> tuple[list[str], list[Quote]]:
    """Render a hunk's lines. A note replaces the middle of a long one."""
    span = _new_span(hunk)
    length = hunk.new_end - hunk.new_start
    if not length:
        old_span = LineSpan(hunk.old_start + 1, hunk.old_end)
        return ([] if hunk.is_equal else [f"[removed: old {format_line_spans([old_span])}]"]), []
    if hunk.is_equal:
        head = 0 if is_first else context
        tail = 0 if is_last else context
    else:
        head = tail = _HUNK_END_LINES if length > _MAX_HUNK_LINES else length
    if length <= head + tail:
        return _render_quote(_slice(content, span))
    middle = LineSpan(span.start + head, span.end - tail)
    head_rows, head_quotes = _render_quote(_slice(content, LineSpan(span.start, middle.start - 1)))
    tail_rows, tail_quotes = _render_quote(_slice(content, LineSpan(middle.end + 1, span.end)))
    quotes = head_quotes + tail_quotes
    if not hunk.is_equal:
        note = [f"[{format_line_spans([middle])}: as you wrote]"]
        quotes.append(_slice(content, middle)._replace(cut=True))
    elif hunk.shift:
        old_span = middle.shifted(-hunk.shift)
        note = [f"[{format_line_spans([middle])}: unchanged, formerly {format_line_spans([old_span])}]"]
    else:
        note = [] if is_first or is_last else ["..."]
    return head_rows + note + tail_rows, quotes


def _render_quote(quote: Quote) -> tuple[list[str], list[Quote]]:
    if not quote.lines:
        return [], []
    lines = [
        line if len(line) <= _MAX_LINE_LENGTH else f"{line[:_MAX_LINE_LENGTH]} [cut]" for line in quote.lines
    ]
    return [number_lines(lines, quote.start)], [quote._replace(cut=lines != quote.lines)]


def _new_span(hunk: Hunk) -> LineSpan:
    return LineSpan(hunk.new_start + 1, hunk.new_end)


def _slice(content: Quote, span: LineSpan) -> Quote:
    return content._replace(start=span.start, lines=content.lines[span.start - 1 : span.end])


def _describe_cell_changes(revision: FileRevision) -> list[str]:
    """Say which notebook cells were removed or renumbered."""
    sentences = [f"Old cell {cell} was removed." for cell in revision.removed_cells if cell]
    shift = 0
    for old, new in revision.kept_cells.items():
        if old and new and new - old != shift:
            shift = new - old
            sentences.append(f"Old cell {old} is now cell {new}, and later cells moved with it.")
    return sentences

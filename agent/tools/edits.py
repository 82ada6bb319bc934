"""The executor's steps for an edit: check it, write it, and tell the model how it went."""

import os
from functools import partial

from agent.conversation.quotes import Cells, FileRevision
from agent.errors import ToolError
from agent.permissions.effects import TextChange
from agent.sizes import byte_size
from agent.tasks import run_to_completion
from agent.tools.base import Edit, Result
from agent.tools.new_lines import NewLines, pair_cells
from agent.workspace.files import Files
from agent.workspace.reads import ReadLog
from agent.workspace.workspace import Workspace
from indexer.base.paths import is_notebook
from indexer.base.text import is_json


def checked_change(edit: Edit) -> TextChange:
    """The edit as text, unless it would damage the file."""
    file = edit.file
    if file.exists and not (os.access(file.path, os.W_OK) and file.mode & 0o222):
        raise ToolError(f"{edit.path} is read-only. Ask the user whether it should change.")
    text = file.text_of(edit.data)
    was_broken = file.text.strip() and is_notebook(edit.path) and not is_json(file.text)  # In mid-merge, say.
    if is_notebook(edit.path) and not was_broken and not is_json(text):
        raise ToolError(f"That would leave {edit.path} invalid as JSON. Quote text from within one cell.")
    return TextChange(edit.path, file.text if file.exists else None, text)


def write(edit: Edit, files: Files, reads: ReadLog) -> None:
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


async def report(edit: Edit, change: TextChange, workspace: Workspace, limit: int) -> Result:
    """How the edit went, with as many of its new lines as fit in `limit` bytes."""
    before = _cells(edit.path, edit.file.data, workspace)
    after = _cells(edit.path, edit.data, workspace)
    revision = FileRevision(edit.path, before, after, pair_cells(before, after))
    errors = await run_to_completion(
        partial(workspace.syntax.new_errors, change.path, change.before or "", change.after)
    )
    complaint = ["It now has new syntax errors:", *errors] if errors else []
    new_lines = NewLines(revision, limit - byte_size("\n".join([edit.path, *complaint])))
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
        return workspace.files.view_of(path, data).cells
    except ToolError:
        return {}

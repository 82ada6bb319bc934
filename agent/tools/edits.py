"""The executor's steps for an edit: check it, write it, and tell the model how it went."""

import os
from functools import partial

from agent.conversation.quotes import Quote
from agent.errors import ToolError
from agent.permissions.effects import TextChange
from agent.tasks import run_to_completion
from agent.tools.base import Edit, Result
from agent.workspace.files import Files
from agent.workspace.hunks import compare
from agent.workspace.reads import ReadLog
from agent.workspace.workspace import Workspace
from indexer.base.paths import is_notebook
from indexer.base.secrets import MASK
from indexer.base.text import decode, is_json, split_lines

_MOST_RANGES = 5


def checked_change(edit: Edit) -> TextChange:
    """The edit as text, unless it would damage the file."""
    file = edit.file
    if file.exists and not (os.access(file.path, os.W_OK) and file.mode & 0o222):
        raise ToolError(f"{edit.path} is read-only. Ask the user whether it should change.")
    text = decode(edit.data).text
    if text.count(MASK) > file.text.count(MASK):
        raise ToolError(
            f"{MASK} hides a secret and must not be written. Use edit_file on the text around it."
        )
    if is_notebook(edit.path) and not is_json(text):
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
    if not edit.file.text.strip() or reads.knows(edit.path, on_disk or b""):
        reads.note_content(edit.path, edit.data)


async def report(change: TextChange, workspace: Workspace) -> Result:
    before = change.before or ""
    hunks = [hunk for hunk in compare(split_lines(before), split_lines(change.after)) if not hunk.is_equal]
    additions = [hunk for hunk in hunks if hunk.new_end > hunk.new_start]
    added = sum(hunk.new_end - hunk.new_start for hunk in hunks)
    removed = sum(hunk.old_end - hunk.old_start for hunk in hunks)
    summary = f"+{added} -{removed}"
    ranges = ", ".join(f"{hunk.new_start + 1}-{hunk.new_end}" for hunk in additions[:_MOST_RANGES])
    where = f", now at {ranges}" if ranges and before else ""
    text = f"{'Created' if change.before is None else 'Changed'} {change.path} ({summary} lines{where})."

    lines = workspace.files.lines(change.path) or []
    # What the model wrote counts as shown, so that it hears when that changes too.
    quotes = [
        Quote(change.path, hunk.new_start + 1, lines[hunk.new_start : hunk.new_end]) for hunk in additions
    ]
    errors = await run_to_completion(partial(workspace.syntax.new_errors, change.path, before, change.after))
    if errors:
        text = "\n".join([f"{text} It now has new syntax errors:", *errors])
        summary += ", syntax errors"
    return Result(text, summary, quotes, change=change)

"""Tools that change files."""

import os

from agent.context.instructions import Scope, add_note
from agent.context.ledger import Quote, differences
from agent.permissions.policy import Proposal
from agent.tools.base import Bench, Result
from agent.workspace.files import ToolError
from agent.workspace.matching import find_splices, in_notebook, refuse_placeholders
from agent.workspace.textfile import TextFile
from indexer.base.paths import is_notebook
from indexer.base.secrets import MASK
from indexer.base.text import decode, is_json, split_lines

_LONGEST_NOTE = 500


def write_file(bench: Bench, path: str, content: str) -> Result:
    """Create a file and its folders, or replace all of a file that you have read."""
    path = bench.files.resolve(path, writing=True)
    target = bench.files.root / path
    file = TextFile(target, bench.files.read_bytes(path) if target.exists() else None)
    if file.data and file.text.strip():
        known = bench.files.knows(path, file.data)
        if not known:
            why = "you have not read all of it" if known is None else "it has changed since you read it"
            raise ToolError(f"Refused to overwrite {path}: {why}. Use edit_file, or read_file first.")
        refuse_placeholders(file.text, content)
    data = file.rewritten(content)
    result = _save(bench, path, file, data)
    bench.files.note_known(path, data)
    return result


def edit_file(bench: Bench, path: str, old_text: str, new_text: str, replace_all: bool = False) -> Result:
    """Change part of a file. old_text, without line numbers, must match one place unless replace_all."""
    path = bench.files.resolve(path, writing=True)
    original = bench.files.read_bytes(path)
    file = TextFile(bench.files.root / path, original)
    if MASK in old_text and MASK not in file.text:
        raise ToolError(f"{MASK} hides a secret and is not in the file. Edit the text around it instead.")
    refuse_placeholders(file.text, new_text)
    if is_notebook(path):
        old_text, new_text = in_notebook(file.text, old_text, new_text)
    shown = split_lines(bench.files.masker.mask(file.text))
    data = file.spliced(find_splices(file.text, shown, old_text, new_text, replace_all))
    result = _save(bench, path, file, data)
    if bench.files.knows(path, original):
        bench.files.note_known(path, data)
    return result


def remember(bench: Bench, note: str, scope: Scope = "project") -> Result:
    """Keep one short, lasting fact for later conversations."""
    if not 0 < len(note.strip()) <= _LONGEST_NOTE:
        raise ToolError(f"A note has 1 to {_LONGEST_NOTE} characters.")
    note = bench.files.masker.mask(note)
    bench.approvals.require(Proposal(bench.call_id, "note", note, place=scope))
    return Result("Remembered.", f"saved in {add_note(bench.files.root, scope, note)}")


def _save(bench: Bench, path: str, file: TextFile, data: bytes) -> Result:
    if data == file.data:
        return Result(f"{path} already has that text.", "unchanged")
    if file.data is not None and not (os.access(file.path, os.W_OK) and file.mode & 0o222):
        raise ToolError(f"{path} is read-only. Ask the user whether it should change.")
    text = decode(data).text
    if text.count(MASK) > file.text.count(MASK):
        raise ToolError(
            f"{MASK} hides a secret and must not be written. Use edit_file on the text around it."
        )
    if is_notebook(path) and not is_json(text):
        raise ToolError(f"That would leave {path} invalid as JSON. Quote text from within one cell.")
    bench.approvals.require(
        Proposal(bench.call_id, "edit", path, None if file.data is None else file.text, text)
    )
    with bench.recorder.writing(path, file.data, data, file.mode):
        now = bench.files.read_bytes(path) if os.path.lexists(file.path) else None
        if now != file.data or bench.files.resolve(path, writing=True) != path:
            raise ToolError(
                f"{path} changed while this waited, so nothing was written. Read it and try again."
            )
        file.save(data)
    steps = [step for step in differences(split_lines(file.text), split_lines(text)) if step[0] != "equal"]
    added = [(start + 1, end) for _, _, _, start, end in steps if end > start]
    summary = f"+{sum(end - start + 1 for start, end in added)} -{sum(step[2] - step[1] for step in steps)}"
    where = (
        f", now at {', '.join(f'{start}-{end}' for start, end in added[:5])}" if added and file.data else ""
    )
    report = f"{'Created' if file.data is None else 'Changed'} {path} ({summary} lines{where})."
    lines = bench.files.lines(path) or []
    quotes = [
        Quote(path, start, lines[start - 1 : end]) for start, end in added
    ]  # Its own text can go void too.
    errors = bench.syntax.new_errors(path, file.text, text)
    if errors:
        report, summary = (
            "\n".join([f"{report} It now has new syntax errors:", *errors]),
            f"{summary}, syntax errors",
        )
    return Result(report, summary, quotes, paths=[path])

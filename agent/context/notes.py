"""Facts that the model has been allowed to keep for later conversations, as Markdown lists."""

from pathlib import Path
from typing import Literal

from agent.workspace.textfile import Splice, TextFile
from indexer.base.folders import folder, make_private, root_key

Scope = Literal["project", "user"]


def notes_file(root: Path, scope: Scope) -> Path:
    return folder("data") / "notes" / ("user.md" if scope == "user" else f"{root_key(root)}.md")


def add_note(root: Path, scope: Scope, note: str) -> Path:
    file = notes_file(root, scope)
    make_private(file.parent)
    notes = TextFile.load(file)
    line = f"- {' '.join(note.split())}\n"
    if line not in notes.text:
        if notes.text and not notes.text.endswith("\n"):
            line = f"\n{line}"
        notes.save(notes.spliced([Splice(len(notes.text), len(notes.text), line)]))
    return file

"""Shows the last turn's changes, or takes them back without losing anyone else's."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from agent.workspace.undo.journal import ABSENT, FOLDER, NOT_COPIED, UNSURE, Change, Journal, State
from agent.workspace.undo.merge import merge
from agent.workspace.undo.recorder import recover
from agent.workspace.undo.snapshots import read_state
from indexer.base.errors import McError
from indexer.base.folders import write_atomically
from indexer.base.text import digest

Status = Literal["added", "deleted", "modified"]


class FileDiff(NamedTuple):
    path: str
    status: Status
    before: bytes | None  # None where there was no file, or no copy of it.
    after: bytes | None


@dataclass
class Undone:
    request: str
    restored: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    conflicts: dict[str, str] = field(default_factory=dict)  # What was left as it is, and why.
    copies: str | None = None  # The folder with what was removed or replaced, and conflicts' old versions.


class _Conflict(Exception):
    """A file cannot be taken back. The message says why."""


def last_changes(root: Path) -> list[FileDiff]:
    with _open_journal(root, exclusive=False) as journal:
        turn = journal.last_turn()
        if turn is None:
            return []
        return [
            FileDiff(
                change.path, _status(change), journal.content(change.before), journal.content(change.after)
            )
            for changes in journal.changes(turn.id).values()
            for change in changes
            if {change.before, change.after} != {ABSENT, FOLDER}
        ]


def undo_last_turn(root: Path) -> Undone | None:
    """Take back the last turn. This is safe to repeat after a crash: a file that is already back is left alone."""
    with _open_journal(root, exclusive=True) as journal:
        turn = journal.last_turn()
        if turn is None:
            return None
        changes = journal.changes(turn.id)
        undone = Undone(turn.request)
        copies = journal.folder / f"turn-{turn.id}"
        # What the turn created goes first and deepest first, which clears the way for what it replaced.
        created = [path for path in changes if changes[path][0].before == ABSENT]
        for path in sorted(created, reverse=True) + sorted(changes.keys() - created):
            try:
                _take_back(journal, changes[path], undone, copies / path)
            except _Conflict as conflict:
                undone.conflicts[path] = str(conflict)
                original = journal.content(changes[path][0].before)
                if original is not None:
                    _with_parents(copies / path).write_bytes(original)
        journal.forget_turn(turn.id)
        undone.removed.sort()
        undone.copies = str(copies) if copies.exists() else None
        return undone


@contextmanager
def _open_journal(root: Path, exclusive: bool) -> Iterator[Journal]:
    with closing(Journal(root)) as journal:
        if journal.try_exclusive_lock():
            with journal.transaction():
                recover(journal)
        elif exclusive:
            raise McError("A turn is changing files here now. Let it end, or stop it, then undo.")
        with journal.transaction():
            yield journal


def _status(change: Change) -> Status:
    if change.before == ABSENT:
        return "added"
    return "deleted" if change.after == ABSENT else "modified"


def _take_back(journal: Journal, changes: list[Change], undone: Undone, copy: Path) -> None:
    """Reverse one path's changes. What stands there now is first kept at `copy`."""
    path = changes[0].path
    file = journal.root / path
    if Path(os.path.realpath(file.parent)) != file.parent:
        raise _Conflict("its folder is now a link")
    current, data = read_state(journal.root, path)
    if current == changes[0].before:
        return
    wanted = current
    for change in reversed(changes):
        wanted, data = _reverse(journal, change, wanted, data)
    if wanted == current:
        return
    try:
        if current == FOLDER:
            with suppress(OSError):  # Ignored files, or the user's own, may still be in it.
                file.rmdir()
        elif current != ABSENT and wanted in (ABSENT, FOLDER):
            shutil.move(file, _with_parents(copy))  # A command may have moved it from an unrecorded place.
            undone.removed.append(path)
        elif current != ABSENT:  # A save made while a command ran cannot be told from the command's.
            shutil.copy2(file, _with_parents(copy), follow_symlinks=False)
        _put(file, wanted, data)
    except OSError as error:
        raise _Conflict(f"it cannot be written: {error.strerror}") from None
    if wanted not in (ABSENT, FOLDER):
        undone.restored.append(path)


def _reverse(
    journal: Journal, change: Change, state: State, data: bytes | None
) -> tuple[State, bytes | None]:
    """The state and content that a path has once `change` is taken out of its present ones."""
    if state == change.before:
        return state, data
    if change.after == UNSURE:
        raise _Conflict("it changed while a job ran on, and that may have been you")
    if any(side.digest.startswith(NOT_COPIED) for side in (change.before, change.after)):
        raise _Conflict("it is a key, `.env` or very large file, of which mc keeps no copy")
    old = journal.content(change.before)
    new = journal.content(change.after)
    if state == change.after:
        return change.before, old
    merged = None
    are_regular = all(stat.S_ISREG(side.mode) for side in (state, change.before, change.after))
    if are_regular and old is not None and new is not None and data is not None:
        merged = merge(base=new, ours=old, theirs=data)
    if merged is None:
        raise _Conflict("it was changed again since, in the same place")
    mode = change.before.mode if state.mode == change.after.mode else state.mode
    return State(mode, digest(merged)), merged


def _put(file: Path, state: State, data: bytes | None) -> None:
    if state == FOLDER:
        file.mkdir(parents=True, exist_ok=True)
    elif data is not None and stat.S_ISLNK(state.mode):
        file.unlink(missing_ok=True)
        _with_parents(file).symlink_to(os.fsdecode(data))
    elif data is not None:
        write_atomically(_with_parents(file), data, stat.S_IMODE(state.mode))


def _with_parents(file: Path) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    return file

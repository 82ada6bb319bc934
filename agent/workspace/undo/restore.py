"""Shows the last turn's changes, or takes them back without losing anyone else's."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from agent.workspace.undo.journal import ABSENT, NOT_COPIED, UNSURE, Change, Journal, State
from agent.workspace.undo.recorder import FOLDER, read_state, recover
from indexer.base.errors import McError
from indexer.base.folders import write_atomically
from indexer.base.text import digest, is_binary


class FileDiff(NamedTuple):
    path: str
    status: str  # "added", "deleted" or "modified".
    before: bytes | None  # None where there was no file, or no copy of it.
    after: bytes | None


@dataclass
class Undone:
    request: str
    restored: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    conflicts: dict[str, str] = field(default_factory=dict)  # What was left as it is, and why.
    copies: str | None = (
        None  # A folder with what was removed or replaced, and the old versions of conflicts.
    )


def last_changes(root: Path) -> list[FileDiff]:
    with _last_turn(root, alone=False) as (journal, turn):
        changes = [change for steps in journal.changes(turn[0]).values() for change in steps] if turn else []
        return [
            FileDiff(
                path,
                "added" if before == ABSENT else "deleted" if after == ABSENT else "modified",
                journal.content(before),
                journal.content(after),
            )
            for path, before, after in changes
            if {before, after} != {ABSENT, FOLDER}
        ]


def undo_last_turn(root: Path) -> Undone | None:
    """Safe to repeat after a crash: a file that is already back is left alone."""
    with _last_turn(root, alone=True) as (journal, turn):
        if turn is None:
            return None
        changes, undone, copies = (
            journal.changes(turn[0]),
            Undone(turn[1]),
            journal.folder / f"turn-{turn[0]}",
        )
        # What the turn created goes first and deepest first, which clears the way for what it replaced.
        created = [path for path in changes if changes[path][0].before == ABSENT]
        for path in sorted(created, reverse=True) + sorted(changes.keys() - created):
            try:
                _take_back(journal, changes[path], undone, copies / path)
            except _Conflict as conflict:
                undone.conflicts[path] = str(conflict)
                if (old := journal.content(changes[path][0].before)) is not None:
                    (copies / path).parent.mkdir(parents=True, exist_ok=True)
                    (copies / path).write_bytes(old)
        journal.forget(turn[0])
        undone.removed.sort()
        undone.copies = str(copies) if copies.exists() else None
        return undone


class _Conflict(Exception):
    pass


@contextmanager
def _last_turn(root: Path, alone: bool) -> Iterator[tuple[Journal, tuple[int, str] | None]]:
    with closing(Journal(root)) as journal:
        if journal.lock_alone():
            with journal.transaction():
                recover(journal)
        elif alone:
            raise McError("A turn is changing files here now. Let it end, or stop it, then undo.")
        with journal.transaction():
            yield journal, journal.last_turn()


def _take_back(journal: Journal, changes: list[Change], undone: Undone, copy: Path) -> None:
    path = changes[0].path
    file = journal.root / path
    if Path(os.path.realpath(file.parent)) != file.parent:
        raise _Conflict("its folder is now a link")
    current, data = read_state(journal.root, path)
    wanted = current
    for change in reversed(changes) if current != changes[0].before else ():
        wanted, data = _reverse(journal, change, wanted, data)
    if wanted == current:
        return
    try:
        if current == FOLDER:
            with suppress(OSError):  # Ignored files, or the user's own, may still be in it.
                file.rmdir()
        elif wanted in (ABSENT, FOLDER) and current != ABSENT:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(file, copy)  # A command may have moved it from somewhere that is not recorded.
            undone.removed.append(path)
        elif current != ABSENT:  # A save made while a command ran cannot be told from the command's.
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, copy, follow_symlinks=False)
        _put(file, wanted, data)
    except OSError as error:
        raise _Conflict(f"it cannot be written: {error.strerror}") from None
    if wanted not in (ABSENT, FOLDER):
        undone.restored.append(path)


def _reverse(
    journal: Journal, change: Change, state: State, data: bytes | None
) -> tuple[State, bytes | None]:
    if state == change.before:
        return state, data
    if change.after == UNSURE:
        raise _Conflict("it changed while a job ran on, and that may have been you")
    if any(side.digest.startswith(NOT_COPIED) for side in (change.before, change.after)):
        raise _Conflict("it is a key, `.env` or very large file, of which mc keeps no copy")
    old, new = journal.content(change.before), journal.content(change.after)
    if state == change.after:
        return change.before, old
    regular = all(stat.S_ISREG(side.mode) for side in (state, change.before, change.after))
    merged = (
        _merge(new, old, data)
        if regular and old is not None and new is not None and data is not None
        else None
    )
    if merged is None:
        raise _Conflict("it was changed again since, in the same place")
    return State(
        change.before.mode if state.mode == change.after.mode else state.mode, digest(merged)
    ), merged


def _merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Both sides' changes to `base`, or None where they touch the same lines."""
    if any(is_binary(side) for side in (base, ours, theirs)):
        return None
    lines = base.splitlines(keepends=True)
    edits = set()
    for side in (ours.splitlines(keepends=True), theirs.splitlines(keepends=True)):
        steps = SequenceMatcher(None, lines, side, autojunk=len(lines) > 2000).get_opcodes()
        edits |= {(a, b, b"".join(side[c:d])) for tag, a, b, c, d in steps if tag != "equal"}
    parts, done, previous = [], 0, None
    for start, end, replacement in sorted(edits):
        if start < done or previous == (start, end):
            return None
        parts += [*lines[done:start], replacement]
        done, previous = end, (start, end)
    return b"".join(parts + lines[done:])


def _put(file: Path, state: State, data: bytes | None) -> None:
    if state == FOLDER:
        file.mkdir(parents=True, exist_ok=True)
    elif data is not None:
        file.parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISLNK(state.mode):
            file.unlink(missing_ok=True)
            file.symlink_to(os.fsdecode(data))
        else:
            write_atomically(file, data, stat.S_IMODE(state.mode))

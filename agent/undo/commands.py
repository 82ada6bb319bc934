"""The list of turns that can be undone, and the commands that act on it."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from agent.undo.attribution import recover
from agent.undo.changes import ABSENT, Change, Origin
from agent.undo.journal import (
    BUSY,
    JOURNAL_FILE,
    LOCK_FILE,
    Journal,
    try_exclusive_lock,
    undo_folder,
    undo_folders,
)
from agent.undo.records import Direction, TurnRecord
from agent.undo.revert import Reversal, RevertReport, chains_to_reverse
from indexer.common.errors import McError, TransientError, describe_error
from indexer.common.secrets.credential_files import is_credential_file

Status = Literal["added", "deleted", "modified"]
TurnFilter = Callable[[TurnRecord], bool]


class FileDiff(NamedTuple):
    path: str
    status: Status
    before: bytes | None  # None where there was no file, there is no copy, or the file is closed.
    after: bytes | None


class ListedTurn(NamedTuple):
    turn: TurnRecord
    paths: list[str]  # Empty if it only moved HEAD, or made or deleted folders.


def list_turns(root: Path, direction: Direction = Direction.UNDO) -> list[ListedTurn]:
    """The turns that can be undone, or redone. The next one comes first."""
    with _open_journal(root, alone=False) as journal, journal.transaction():
        return [
            ListedTurn(turn, sorted({one.path for one in changes if one.path and not one.is_of_a_folder}))
            for turn, changes in _turns(journal, direction)
        ]


def last_changes(root: Path, wanted: TurnFilter = lambda turn: True) -> list[FileDiff]:
    """The changes of the first wanted turn on the list. A key or `.env` file comes without its text."""
    with _open_journal(root, alone=False) as journal, journal.transaction():
        changes = next((changes for turn, changes in _turns(journal, Direction.UNDO) if wanted(turn)), [])
        return [
            _diff(journal, one) for one in changes if one.origin is not Origin.GIT and not one.is_of_a_folder
        ]


def undo_last_turn(root: Path, wanted: TurnFilter = lambda turn: True) -> RevertReport | None:
    return _reverse_next(root, Direction.UNDO, wanted)


def redo_last_turn(root: Path, wanted: TurnFilter = lambda turn: True) -> RevertReport | None:
    return _reverse_next(root, Direction.REDO, wanted)


def undo_turns(root: Path, wanted: TurnFilter) -> Iterator[RevertReport]:
    """Take up each wanted turn once, the latest first."""
    with _open_journal(root, alone=True) as journal:
        for turn in _wanted_turns(journal, Direction.UNDO, wanted):
            with _reversing(journal, turn, Direction.UNDO) as reversal:
                report = reversal.finish()
            yield report


def _reverse_next(root: Path, direction: Direction, wanted: TurnFilter) -> RevertReport | None:
    """A turn that was tried before, and of which still nothing can be done, is named and passed over."""
    passed_over: list[str] = []
    with _open_journal(root, alone=True) as journal:
        turns = _wanted_turns(journal, direction, wanted)
        unfinished = [turn for turn in turns if turn.cut_short == direction]
        for turn in turns:
            may_pass = turn.tried == direction and turn not in (turns[-1], *unfinished)
            if not (may_pass and unfinished):  # Otherwise the try that was cut short has passed it already.
                with _reversing(journal, turn, direction) as reversal:
                    if reversal.settled or not may_pass:
                        return replace(reversal.finish(), passed_over=passed_over)
            passed_over.append(turn.request)
    return None


@contextmanager
def _reversing(journal: Journal, turn: TurnRecord, direction: Direction) -> Iterator[Reversal]:
    """The list changes only after every file has. So after a crash or on a full disk, the same turn is next."""
    with journal.transaction():
        journal.update_turn(turn._replace(cut_short=direction))
    with journal.transaction():  # A failure rolls this back, which leaves the mark.
        journal.update_turn(turn._replace(cut_short=""))
        reversal = Reversal(journal, turn, direction)
        try:
            reversal.run()
            yield reversal
        except (TransientError, OSError) as error:
            cause = describe_error(error).removesuffix(" Try again.")
            raise McError(f"{cause} The turn stays on the list. Mend that, then {direction} again.") from None


@contextmanager
def _open_journal(root: Path, alone: bool) -> Iterator[Journal]:
    with closing(Journal(root)) as journal:
        if journal.is_alone:
            with journal.transaction():
                recover(journal)
        elif alone:
            raise McError(BUSY)
        yield journal


def _wanted_turns(journal: Journal, direction: Direction, wanted: TurnFilter) -> list[TurnRecord]:
    with journal.transaction():
        return [turn for turn, _ in _turns(journal, direction) if wanted(turn)]


def _turns(journal: Journal, direction: Direction) -> Iterator[tuple[TurnRecord, list[Change]]]:
    for turn in journal.turns(direction):
        if chains := chains_to_reverse(journal, turn.id, direction):
            yield turn, [change for chain in chains.values() for change in chain]


def _diff(journal: Journal, change: Change) -> FileDiff:
    if is_credential_file(
        change.path
    ):  # The model can run `mc diff`, and no mask knows a value that is gone.
        return FileDiff(change.path, _status(change), None, None)
    return FileDiff(
        change.path, _status(change), journal.content(change.before), journal.content(change.after)
    )


def _status(change: Change) -> Status:
    if change.before == ABSENT:
        return "added"
    return "deleted" if change.after == ABSENT else "modified"


class UndoData(NamedTuple):
    folder: Path
    root: str  # Or the folder's name, for data that only format 1 has written.
    size: int


def list_undo_data() -> list[UndoData]:
    return [_measure(file.parent) for file in sorted(undo_folders().glob(f"*/{JOURNAL_FILE}"))]


def delete_undo_data(data: UndoData) -> None:
    """This works on damaged data too. The lock stays, since another process may be waiting for it."""
    with (data.folder / LOCK_FILE).open("ab") as lock:
        if not try_exclusive_lock(lock):
            raise McError(f"{data.root}: {BUSY}")
        for copies in data.folder.glob("turn-*"):
            shutil.rmtree(copies)
        for file in sorted(data.folder.glob(f"{JOURNAL_FILE}*"), reverse=True):
            file.unlink()


def check_undo_data(root: Path) -> str:
    """A line for `mc doctor`. Damage is raised."""
    if not (undo_folder(root) / JOURNAL_FILE).exists():
        return "no data for this repository"
    with closing(Journal(root)) as journal, journal.transaction():
        journal.verify()
    return f"sound, {_measure(journal.folder).size / 1e6:.1f} MB in {journal.folder}"


def _measure(folder: Path) -> UndoData:
    lock = folder / LOCK_FILE
    root = os.fsdecode(lock.read_bytes()) if lock.exists() else ""
    size = sum(os.lstat(f"{place}/{name}").st_size for place, _, names in os.walk(folder) for name in names)
    return UndoData(folder, root or folder.name, size)

"""The operations behind `mc undo`, `mc redo`, `mc diff`, `mc doctor` and `mc clean --undo`."""

import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

from agent.undo.attribution import recover_interrupted_turns
from agent.undo.changes import ABSENT, ChangeOrigin, PathChange, combine
from agent.undo.disk import has_state
from agent.undo.journal import (
    JOURNAL_FILE,
    LOCK_FILE,
    Journal,
    journal_folder,
    try_exclusive_lock,
    undo_data_folder,
)
from agent.undo.records import Direction, TurnRecord
from agent.undo.revert import RevertReport, TurnReverter, changes_to_revert
from indexer.common.errors import McError, TransientError, describe_error
from indexer.common.secrets.credential_files import is_credential_file

DiffStatus = Literal["added", "deleted", "modified"]
TurnFilter = Callable[[TurnRecord], bool]

_BUSY_MESSAGE = "A turn is changing files here now. Let it end, or stop it, then try again."


class FileDiff(NamedTuple):
    path: str
    status: DiffStatus
    before: bytes | None  # None if there was no file or no copy, or it is ignored or a credential file.
    after: bytes | None


class ListedTurn(NamedTuple):
    turn: TurnRecord
    paths: list[str]  # Empty if it only moved HEAD, or created or deleted folders.


class UndoData(NamedTuple):
    folder: Path
    root: str  # Or the folder's name, for data in format 1, which did not record the root.
    size: int


# Listing


def list_turns(root: Path, direction: Direction = Direction.UNDO) -> list[ListedTurn]:
    """Return the turns that can be undone or redone, starting with the next one."""
    with _open_journal(root, exclusive=False) as journal, journal.transaction():
        return [
            ListedTurn(turn, sorted({change.path for change in changes}))
            for turn, changes in _revertible_turns(journal, direction)
        ]


def last_changes(
    root: Path, wanted: TurnFilter = lambda turn: True, all_turns: bool = False
) -> list[FileDiff]:
    """Return the changes of the latest wanted turn that can be undone, or with `all_turns` of its conversation."""
    with _open_journal(root, exclusive=False) as journal, journal.transaction():
        turns = _revertible_turns(journal, Direction.UNDO)
        last, changes = next(((turn, changes) for turn, changes in turns if wanted(turn)), (None, []))
        for turn, earlier in turns if all_turns else ():
            if last and turn.conversation == last.conversation:
                changes = earlier + changes
        return [_file_diff(journal, change) for change in _join_changes(changes)]


def _join_changes(changes: list[PathChange]) -> list[PathChange]:
    """Join each path's changes, oldest first. They stay apart where someone else's edit came between them."""
    joined: list[PathChange] = []
    for change in sorted(changes, key=lambda change: change.path):
        last = joined[-1] if joined and joined[-1].path == change.path else None
        if last and (last.after == change.before or change.is_unlisted or change.lacks_copy):
            joined[-1] = combine(last, change)
        else:
            joined.append(change)
    return [change for change in joined if not change.is_noop]


def _file_diff(journal: Journal, change: PathChange) -> FileDiff:
    status: DiffStatus = "modified"
    if ABSENT in (change.before, change.after):
        status = "added" if change.before == ABSENT else "deleted"
    # The model can run `mc diff`, and a deleted secret is not masked.
    if change.is_unlisted or is_credential_file(change.path):
        return FileDiff(change.path, status, None, None)
    before, after = journal.load_content(change.before), journal.load_content(change.after)
    return FileDiff(change.path, status, before, after)


# Undo and redo


def doubtful_paths(root: Path, wanted: TurnFilter = lambda turn: True, all_turns: bool = False) -> list[str]:
    """Return the files that the next undo would revert, although they changed in a command that did not name them.

    The user may have saved them meanwhile. mc cannot tell, so a front end asks which to `keep`.
    """
    doubtful: list[PathChange] = []
    with _open_journal(root, exclusive=True) as journal, journal.transaction():
        for turn, changes in _revertible_turns(journal, Direction.UNDO):
            if wanted(turn):
                doubtful += [change for change in changes if change.is_unnamed and not change.lacks_copy]
                if not (all_turns or turn.blocked_direction):
                    break
    attributed = (change for change in doubtful if change.origin is not ChangeOrigin.UNKNOWN)
    return sorted({change.path for change in attributed if not has_state(root / change.path, change.before)})


def undo_last_turn(
    root: Path, wanted: TurnFilter = lambda turn: True, keep: Collection[str] = ()
) -> RevertReport | None:
    return _revert_next_turn(root, Direction.UNDO, wanted, keep)


def redo_last_turn(root: Path, wanted: TurnFilter = lambda turn: True) -> RevertReport | None:
    return _revert_next_turn(root, Direction.REDO, wanted, keep=())


def undo_turns(root: Path, wanted: TurnFilter, keep: Collection[str] = ()) -> Iterator[RevertReport]:
    """Try to undo each wanted turn once, the latest first."""
    with _open_journal(root, exclusive=True) as journal:
        for turn in _wanted_turns(journal, Direction.UNDO, wanted):
            if report := _revert(journal, turn, Direction.UNDO, keep, may_skip=False):
                yield report


def _revert_next_turn(
    root: Path, direction: Direction, wanted: TurnFilter, keep: Collection[str]
) -> RevertReport | None:
    """Revert the next turn. One that was blocked before and is still wholly blocked is reported and skipped."""
    skipped: list[str] = []
    with _open_journal(root, exclusive=True) as journal:
        turns = _wanted_turns(journal, direction, wanted)
        interrupted = [turn for turn in turns if turn.interrupted_direction == direction]
        for turn in turns:
            may_skip = turn.blocked_direction == direction and turn not in (turns[-1], *interrupted)
            was_skipped = may_skip and interrupted  # By the attempt that was then interrupted.
            if not was_skipped and (report := _revert(journal, turn, direction, keep, may_skip)):
                return replace(report, passed_over=skipped)
            skipped.append(turn.request)
    return None


def _revert(
    journal: Journal, turn: TurnRecord, direction: Direction, keep: Collection[str], may_skip: bool
) -> RevertReport | None:
    """Revert a turn, or return None if it is skipped. After a failure, the same turn is still next."""
    with journal.transaction():
        journal.update_turn(turn._replace(interrupted_direction=direction))
    with journal.transaction():  # A failure rolls this back, so the turn stays marked as interrupted.
        journal.update_turn(turn._replace(interrupted_direction=""))
        reverter = TurnReverter(journal, turn, direction, keep)
        try:
            reverter.run()
            return None if may_skip and not reverter.resolved else reverter.finish()
        except (TransientError, OSError) as error:
            cause = describe_error(error).removesuffix(" Try again.")
            raise McError(f"{cause} The turn stays on the list. Fix that, then {direction} again.") from None


@contextmanager
def _open_journal(root: Path, exclusive: bool) -> Iterator[Journal]:
    with closing(Journal(root)) as journal:
        if journal.is_exclusive:
            with journal.transaction():
                recover_interrupted_turns(journal)
        elif exclusive:
            raise McError(_BUSY_MESSAGE)
        yield journal


def _wanted_turns(journal: Journal, direction: Direction, wanted: TurnFilter) -> list[TurnRecord]:
    with journal.transaction():
        return [turn for turn, _ in _revertible_turns(journal, direction) if wanted(turn)]


def _revertible_turns(
    journal: Journal, direction: Direction
) -> Iterator[tuple[TurnRecord, list[PathChange]]]:
    """Yield each turn that has anything to revert, with its changes other than to folders and to HEAD."""
    for turn in journal.turns(direction):
        if by_path := changes_to_revert(journal, turn.id, direction):
            changes = (change for change in chain.from_iterable(by_path.values()) if change.path)
            yield turn, [change for change in changes if not (change.is_folder or change.is_noop)]


# Maintenance


def list_undo_data() -> list[UndoData]:
    """Return the undo data of every repository."""
    return [_describe_folder(file.parent) for file in sorted(undo_data_folder().glob(f"*/{JOURNAL_FILE}"))]


def delete_undo_data(data: UndoData) -> None:
    """Delete a journal, even a corrupt one, and its backups. Another process may be waiting for the lock file."""
    with (data.folder / LOCK_FILE).open("ab") as lock_file:
        if not try_exclusive_lock(lock_file):
            raise McError(f"{data.root}: {_BUSY_MESSAGE}")
        for backups in data.folder.glob("turn-*"):
            shutil.rmtree(backups)
        for file in sorted(data.folder.glob(f"{JOURNAL_FILE}*"), reverse=True):
            file.unlink()


def erase_requests(root: Path, conversations: Collection[str] | None) -> None:
    """Erase the words of these conversations' requests, or with None of all. Their turns can still be undone."""
    if (journal_folder(root) / JOURNAL_FILE).exists():
        with closing(Journal(root)) as journal:
            journal.erase_requests(conversations)


def check_undo_data(root: Path) -> str:
    """Return a status line for `mc doctor`, or raise if the data is corrupt."""
    if not (journal_folder(root) / JOURNAL_FILE).exists():
        return "no data for this repository"
    with closing(Journal(root)) as journal, journal.transaction():
        journal.verify()
    return f"intact, {_describe_folder(journal.folder).size / 1e6:.1f} MB in {journal.folder}"


def _describe_folder(folder: Path) -> UndoData:
    lock_file = folder / LOCK_FILE
    root = os.fsdecode(lock_file.read_bytes()) if lock_file.exists() else ""
    size = sum(os.lstat(f"{parent}/{name}").st_size for parent, _, names in os.walk(folder) for name in names)
    return UndoData(folder, root or folder.name, size)

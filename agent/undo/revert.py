"""Revert one turn's changes on disk. A redo reverts the inverse of what was undone."""

import os
import stat
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from agent.undo import git
from agent.undo.branches import BranchChecker
from agent.undo.changes import (
    ABSENT,
    FOLDER,
    Attributes,
    ChangeOrigin,
    PathChange,
    UncopiedRename,
    database_files,
    find_renames,
    squash_by_path,
)
from agent.undo.disk import FileContent, has_state, held_open, read_attributes, read_content, write_content
from agent.undo.journal import Journal
from agent.undo.merge import RevertConflictError, overwrites, revert_change, stored_content
from agent.undo.records import Direction, TurnRecord
from indexer.common.errors import raise_if_transient
from indexer.common.filesystem import make_private_folder
from indexer.common.paths import is_within, real_path

_UNKNOWN_ORIGIN = "it changed after a crash or during a job or another command, so it may not be this turn's"
_IGNORED_AND_DELETED = "it was deleted and cannot come back, as mc copies no dependencies, builds or `.git`"
_NO_COPY = "mc has no copy of it, as it is too large or unreadable, or git has lost it"
_HELD_OPEN = "another program has it open. Stop that first"
_PARTIAL_DATABASE = "a database goes back together with its journal files, and one of them cannot"
_KEPT = "you chose to keep it"
_SHARED_MODE_BITS = stat.S_IRWXG | stat.S_IRWXO | stat.S_ISUID | stat.S_ISGID


@dataclass
class RevertReport:
    """What an undo or a redo did. The fields are the keys of `mc undo --json`."""

    request: str
    restored: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    conflicts: dict[str, str] = field(default_factory=dict)  # The reason for each path that was left alone.
    copies: str | None = None  # The backup folder, if anything was put there.
    ignored: list[str] = field(default_factory=list)  # Paths with no copy that the turn wrote. They are kept.
    head: list[str] = field(default_factory=list)  # HEAD before and after the turn, if it moved.
    staged: list[str] = field(default_factory=list)  # The turn's paths that are still staged in git.
    stays: bool = False  # Some changes are blocked, so the turn stays on the list.
    passed_over: list[str] = field(default_factory=list)  # Later requests that are still blocked.

    @property
    def is_failure(self) -> bool:
        """Whether the turn changed something, and none of it was reverted."""
        return bool(self.conflicts or self.ignored or self.head) and not (self.restored or self.removed)


def changes_to_revert(journal: Journal, turn: int, direction: Direction) -> dict[str, list[PathChange]]:
    """Return the changes that an undo or a redo of the turn would revert, by path."""
    if direction is Direction.UNDO:
        return squash_by_path(journal.changes(turn))
    return squash_by_path([change.inverse() for change in reversed(journal.changes(turn, undone=True))])


class TurnReverter:
    """Call `run` to write the files, then `finish` to update the journal.

    It is safe to repeat after a crash, since a file that is already reverted is left alone.
    """

    def __init__(
        self, journal: Journal, turn: TurnRecord, direction: Direction, keep: Collection[str]
    ) -> None:
        # Reverted, or reported as impossible. The rest stay on the list.
        self.resolved: list[PathChange] = []
        self._already_reverted: list[PathChange] = []  # By someone else, so a redo must not reapply them.
        self._report = RevertReport(turn.request)
        self._journal = journal
        self._root = journal.root
        self._turn = turn
        self._direction = direction
        self._is_undo = direction is Direction.UNDO
        self._by_path = changes_to_revert(journal, turn.id, direction)
        self._changes = [change for changes in self._by_path.values() for change in changes]
        self._final_modes = ExitStack()  # A folder's permissions may forbid writing in it, so they come last.
        self._branches = BranchChecker(journal, self._changes)
        self._blocked = dict.fromkeys(keep, _KEPT)  # The reason for each path that must not be written.
        self._backups = BackupFolder(journal.folder, turn)
        # Other turns' changes since this one began, by their path and whether they are undone.
        self._others: dict[tuple[str, bool], list[PathChange]] = defaultdict(list)
        since = min(change.began for change in self._changes) - 1
        for is_undone in (False, True):
            for other in journal.changes_since(since, is_undone):
                if other.turn != turn.id:
                    self._others[other.path, is_undone].append(other)

    def run(self) -> None:
        """Revert every change that can be. A transient failure, such as a full disk, is raised."""
        by_path = dict(self._by_path)
        if head_moves := by_path.pop("", None):
            self.resolved += head_moves
            if self._is_undo:
                self._report.head = [head_moves[0].before.digest, head_moves[-1].after.digest]
        in_order = sorted(self._changes, key=lambda change: change.ended, reverse=self._is_undo)
        renames = find_renames(in_order)
        renamed = set(chain.from_iterable(renames))
        self._blocked |= dict.fromkeys(held_open(self._root, by_path), _HELD_OPEN)
        self._block_partial_databases(renamed)
        by_path = {
            path: rest
            for path, changes in by_path.items()
            if (rest := [change for change in changes if change not in renamed])
        }
        # Folders come first. Restoring a file would also create them, which would look like someone else's doing.
        occupied = {rename.target.path for rename in renames}
        folders = {
            path for path in by_path if by_path[path][0].before == FOLDER and not is_within(path, occupied)
        }
        # Removing created paths, deepest first, makes room for the files that they replaced.
        created = {path for path, changes in by_path.items() if changes[0].before == ABSENT}
        with self._final_modes:
            for path in sorted(folders):
                self._revert_path(path, by_path[path])
            for rename in renames:
                self._revert_rename(rename)
            for path in sorted(created, reverse=True) + sorted(by_path.keys() - created - folders):
                self._revert_path(path, by_path[path])
        self._report.stays = len(self.resolved) < len(self._changes)

    def finish(self) -> RevertReport:
        """Back up the old version of each conflict, update the journal, and return the report."""
        report = self._report
        for path in report.conflicts.keys() & self._by_path.keys():
            changes = self._by_path[path]
            data = self._journal.load_content(changes[0].before)
            if data is not None and not all(map(self._branches.wrong_branch_reason, changes)):
                self._backups.save(path, FileContent(changes[0].before, data))
        report.copies = str(self._backups.folder) if self._backups.folder.exists() else None
        report.removed.sort()
        report.ignored = sorted(set(report.ignored))
        if self._is_undo and self._branches.head.commit:
            report.staged = sorted(git.staged_paths(self._root) & {change.path for change in self.resolved})
        self._journal.set_undone((row for change in self.resolved for row in change.row_ids), self._is_undo)
        self._journal.remove_changes(row for change in self._already_reverted for row in change.row_ids)
        turn = self._turn._replace(
            blocked_direction=self._direction if report.stays else "",
            interrupted_direction="",
            undone_at=time.time() if self._is_undo and self.resolved else self._turn.undone_at,
            revert_count=self._turn.revert_count + 1,
        )
        self._journal.update_turn(turn)
        return report

    def _block_partial_databases(self, renamed: set[PathChange]) -> None:
        """Block every file of a SQLite database unless all of them can be put back as they were."""
        for files in set(map(database_files, self._by_path.keys() - {""})):
            present = [path for path in files if path in self._by_path or os.path.isfile(self._root / path)]
            if len(present) > 1 and not all(self._can_restore_exactly(path, renamed) for path in present):
                self._blocked = dict.fromkeys(present, _PARTIAL_DATABASE) | self._blocked

    def _can_restore_exactly(self, path: str, renamed: set[PathChange]) -> bool:
        if len(self._by_path.get(path, ())) != 1 or path in self._blocked:
            return False
        (change,) = self._by_path[path]
        file = self._root / path
        if has_state(file, change.before):
            return True
        can_be_written = change in renamed or not change.lacks_copy
        if not (can_be_written and has_state(file, change.after)):
            return False
        try:
            stored_content(self._journal, change.before)
            self._check_later_turns([change])
        except RevertConflictError:
            return False
        return not self._blocked_reason(change, read_content(file))

    @contextmanager
    def _reporting_conflict(self, change: PathChange) -> Iterator[None]:
        try:
            yield
        except RevertConflictError as conflict:
            self._report_conflict(change, str(conflict))
        except OSError as error:
            raise_if_transient(error, self._root / change.path)
            self._report.conflicts[change.path] = f"it cannot be written: {error.strerror}"

    def _revert_rename(self, rename: UncopiedRename) -> None:
        """Move a path back. This needs no copy of it, as long as it is unchanged."""
        source, target = rename
        old_file, new_file = self._root / source.path, self._root / target.path
        state = target.after
        with self._reporting_conflict(source):
            if has_state(old_file, state):
                if not self._turn.interrupted_direction:
                    self._already_reverted += rename
            elif reason := self._blocked.get(target.path) or self._branches.wrong_branch_reason(target):
                raise RevertConflictError(reason)
            elif ChangeOrigin.UNKNOWN in (source.origin, target.origin):
                raise RevertConflictError(_UNKNOWN_ORIGIN)
            elif os.path.lexists(old_file) or _is_below_symlink(old_file) or not has_state(new_file, state):
                raise RevertConflictError(f"it was moved to {target.path}, and one of the two has changed")
            else:
                old_file.parent.mkdir(parents=True, exist_ok=True)
                new_file.rename(old_file)
            self._report.removed.append(target.path)
            self._report.restored.append(source.path)
            self.resolved += rename

    def _revert_path(self, path: str, changes: list[PathChange]) -> None:
        file = self._root / path
        current = read_content(file)
        with self._reporting_conflict(changes[0]):
            target, revertible, already_reverted = self._plan_revert(changes, current)
            self._check_later_turns(revertible)
            written_before_crash = self._was_written_before_interruption(changes, current)
            old_attributes = read_attributes(file)
            attributes = _reverted_attributes(revertible, old_attributes)
            if target != current or (attributes != old_attributes and target.state != ABSENT):
                self._write(path, current, target, attributes)
            elif written_before_crash:
                (self._report.removed if target.data is None else self._report.restored).append(path)
            self.resolved += revertible
            if not written_before_crash:
                self._already_reverted += already_reverted

    def _plan_revert(
        self, changes: list[PathChange], current: FileContent
    ) -> tuple[FileContent, list[PathChange], list[PathChange]]:
        """Return the content to write, the changes that this resolves, and those of them that were already gone."""
        target = current
        revertible = []
        already_reverted = []
        # If the turn ended where it began, it may have destroyed what someone wrote between its changes.
        is_as_before = current.state == changes[0].before != changes[-1].after
        for change in reversed(changes):
            if change.is_noop:
                self.resolved += [] if change.path in self._blocked else [change]
                continue
            if change.lacks_copy:
                self._report_unrecoverable(change, target)
                continue
            if reason := self._blocked_reason(change, target):
                self._report_conflict(change, reason)
                continue
            is_already_reverted = is_as_before or change.origin is ChangeOrigin.UNKNOWN
            reverted = target if is_already_reverted else revert_change(self._journal, change, target)
            if reverted == target and change.before != change.after:
                if reason := self._missing_change_reason(change):
                    self._report_conflict(change, reason)
                    continue
                already_reverted.append(change)
            revertible.append(change)
            target = reverted
        return target, revertible, already_reverted

    def _blocked_reason(self, change: PathChange, content: FileContent) -> str | None:
        if reason := self._blocked.get(change.path):
            return reason
        if content.state != change.before:
            if change.origin is ChangeOrigin.UNKNOWN:
                return _UNKNOWN_ORIGIN
            if self._is_undo and (reason := self._branches.committed_elsewhere_reason(change, content)):
                return reason
        return self._branches.wrong_branch_reason(change)

    def _missing_change_reason(self, change: PathChange) -> str | None:
        """Return how a change that is not in its file may come back, or None if the user reverted it."""
        others = self._others[change.path, True] if self._is_undo else []
        if any(other.began < change.ended and change.began < other.ended for other in others):
            return "it was undone with a turn that ran at the same time, whose redo would bring it back"
        return self._branches.missing_change_reason(change)

    def _was_written_before_interruption(self, changes: list[PathChange], current: FileContent) -> bool:
        """Return whether an interrupted attempt, which never reported, already wrote this path."""
        last = changes[-1]
        is_restored = current.state == changes[0].before and current.data is not None
        is_recreated = bool(self._turn.interrupted_direction) and last.after == ABSENT and is_restored
        return is_recreated or read_content(self._backups.folder / last.path).data is not None

    def _check_later_turns(self, changes: list[PathChange]) -> None:
        """Raise if later turns changed the same lines, even if they then changed them back."""
        for change in changes:
            for other in () if change.is_folder else self._others[change.path, False]:
                is_later = other.ended > change.ended and not self._branches.wrong_branch_reason(other)
                if is_later and overwrites(self._journal, other, change):
                    raise RevertConflictError("a later turn changed the same place")

    def _report_conflict(self, change: PathChange, reason: str) -> None:
        if change.is_folder:  # Its files are reported, and restoring them will recreate it.
            self.resolved.append(change)
        else:
            self._report.conflicts.setdefault(change.path, reason)

    def _report_unrecoverable(self, change: PathChange, content: FileContent) -> None:
        """Report a change that has no copy, and resolve it, since no later attempt could do better."""
        self.resolved.append(change)
        if not self._is_undo or content.state == change.before:
            return
        if change.before.is_ignored and change.after == ABSENT:
            self._report.conflicts[change.path] = _IGNORED_AND_DELETED
        elif change.is_ignored or (change.is_unlisted and change.before == ABSENT):
            self._report.ignored.append(change.path)
        else:
            self._report.conflicts[change.path] = _NO_COPY

    def _write(
        self, path: str, current: FileContent, target: FileContent, attributes: Attributes | None
    ) -> None:
        """Replace a path after backing it up, since it may hold what the user saved while a command ran."""
        file = self._root / path
        if _is_below_symlink(file):
            raise RevertConflictError("its folder is now a link")
        if current.state == FOLDER:
            if target.state != FOLDER:
                with suppress(OSError):  # It may still contain a cache, or the user's own files.
                    file.rmdir()
        elif current.state != ABSENT:
            self._backups.save(path, current)
            if not has_state(file, current.state):
                raise RevertConflictError("it is being written to")
            if target.data is None:
                file.unlink()
                self._report.removed.append(path)
        if target.state == FOLDER and attributes and (mode := attributes.folder_mode):
            write_content(file, target, attributes._replace(folder_mode=mode | stat.S_IRWXU))
            self._final_modes.callback(write_content, file, target, attributes)
        elif target.state != ABSENT:
            write_content(file, target, attributes)
        if target.data is not None:
            self._report.restored.append(path)


class BackupFolder:
    """Holds whatever one undo or redo removes or replaces. Only `mc clean --undo` deletes it."""

    def __init__(self, parent: Path, turn: TurnRecord) -> None:
        # An interrupted attempt does not raise `revert_count`, so its retry uses the same folder.
        suffix = f".{turn.revert_count + 1}" if turn.revert_count else ""
        self.folder = parent / f"turn-{turn.id}{suffix}"

    def save(self, path: str, content: FileContent) -> None:
        """Save a copy that only the user can read. A name that is taken gets the suffix `.before`."""
        *folder_names, name = path.split("/")
        folder = make_private_folder(self.folder)
        for folder_name in folder_names:
            while (folder / folder_name).is_symlink() or (folder / folder_name).is_file():
                folder_name += ".before"
            folder = make_private_folder(folder / folder_name)
        while os.path.lexists(folder / name) and read_content(folder / name).data != content.data:
            name += ".before"
        mode = content.state.mode & ~_SHARED_MODE_BITS | stat.S_IRUSR
        write_content(folder / name, FileContent(content.state._replace(mode=mode), content.data))


def _reverted_attributes(changes: list[PathChange], attributes: Attributes | None) -> Attributes | None:
    """Return a path's attributes without these changes, which are newest first. A later `chown` is kept."""
    for change in changes:
        is_as_left = attributes in (None, change.new_attributes)
        if is_as_left and change.origin is not ChangeOrigin.UNKNOWN:
            attributes = change.old_attributes or attributes
    return attributes


def _is_below_symlink(file: Path) -> bool:
    return real_path(file.parent) != file.parent

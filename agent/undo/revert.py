"""Revert one turn's changes on disk. A redo reverts the inverse of what was undone."""

import os
import stat
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from agent.undo import git
from agent.undo.changes import (
    ABSENT,
    FOLDER,
    ChangeOrigin,
    FileRename,
    GitHead,
    PathChange,
    find_renames,
    squash_by_path,
)
from agent.undo.disk import FileContent, has_state, read_content, write_content
from agent.undo.journal import Journal
from agent.undo.merge import RevertConflictError, check_not_overwritten, revert_change
from agent.undo.records import Direction, TurnRecord
from indexer.common.errors import raise_if_transient
from indexer.common.filesystem import make_private_folder
from indexer.common.paths import real_path

_UNKNOWN_ORIGIN = "it changed after a crash or during a job or another command, so it may not be this turn's"
_IGNORED_AND_DELETED = "it was deleted and cannot come back, as ignored files have no copy"
_NO_COPY = "it is very large or special, or git has lost it, and mc keeps no copy"
_SHARED_MODE_BITS = stat.S_IRWXG | stat.S_IRWXO | stat.S_ISUID | stat.S_ISGID


@dataclass
class RevertReport:
    """What an undo or a redo did. The fields are the keys of `mc undo --json`."""

    request: str
    restored: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    conflicts: dict[str, str] = field(default_factory=dict)  # The reason for each path that was left alone.
    copies: str | None = None  # The backup folder, if anything was put there.
    ignored: list[str] = field(default_factory=list)  # Ignored paths that the turn wrote. They are kept.
    head: list[str] = field(default_factory=list)  # HEAD before and after the turn, if it moved.
    staged: list[str] = field(default_factory=list)  # The turn's paths that are still staged in git.
    stays: bool = False  # Some changes are blocked, so the turn stays on the list.
    passed_over: list[str] = field(default_factory=list)  # Later requests that are still blocked.


def changes_to_revert(journal: Journal, turn: int, direction: Direction) -> dict[str, list[PathChange]]:
    """Return the changes that an undo or a redo of the turn would revert, by path."""
    if direction is Direction.UNDO:
        return squash_by_path(journal.changes(turn))
    return squash_by_path([change.inverse() for change in reversed(journal.changes(turn, undone=True))])


class TurnReverter:
    """Call `run` to write the files, then `finish` to update the journal.

    It is safe to repeat after a crash, since a file that is already reverted is left alone.
    """

    def __init__(self, journal: Journal, turn: TurnRecord, direction: Direction) -> None:
        self.resolved: list[
            PathChange
        ] = []  # Reverted, or reported as impossible. The rest stay on the list.
        self._already_reverted: list[PathChange] = []  # By someone else, so a redo must not reapply them.
        self._report = RevertReport(turn.request)
        self._journal = journal
        self._root = journal.root
        self._turn = turn
        self._direction = direction
        self._is_undo = direction is Direction.UNDO
        self._by_path = changes_to_revert(journal, turn.id, direction)
        self._changes = [change for changes in self._by_path.values() for change in changes]
        self._branches = BranchChecker(journal.root, self._changes)
        self._backups = BackupFolder(journal.folder, turn)
        self._other_turns_changes: dict[str, list[PathChange]] = defaultdict(list)
        for other in journal.changes_since(min(change.ended for change in self._changes)):
            if other.turn != turn.id:
                self._other_turns_changes[other.path].append(other)

    def run(self) -> None:
        """Revert every change that can be. A transient failure, such as a full disk, is raised."""
        by_path = dict(self._by_path)
        if head_moves := by_path.pop("", None):
            self.resolved += head_moves
            if self._is_undo:
                self._report.head = [head_moves[0].before.digest, head_moves[-1].after.digest]
        in_order = sorted(self._changes, key=lambda change: change.ended, reverse=self._is_undo)
        for rename in find_renames(in_order):
            for change in rename:
                by_path[change.path] = [other for other in by_path[change.path] if other != change]
            self._revert_rename(rename)
        by_path = {path: changes for path, changes in by_path.items() if changes}
        # Removing created paths first, deepest first, makes room for what they replaced.
        created = [path for path, changes in by_path.items() if changes[0].before == ABSENT]
        for path in sorted(created, reverse=True) + sorted(by_path.keys() - created):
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
        report.copies = self._backups.location
        report.removed.sort()
        report.ignored = sorted(set(report.ignored))
        if self._is_undo and self._branches.head.commit:
            report.staged = sorted(git.staged_paths(self._root) & {change.path for change in self.resolved})
        self._update_journal()
        return report

    def _update_journal(self) -> None:
        self._journal.set_undone((row for change in self.resolved for row in change.row_ids), self._is_undo)
        self._journal.remove_changes(row for change in self._already_reverted for row in change.row_ids)
        self._journal.update_turn(
            self._turn._replace(
                blocked_direction=self._direction if self._report.stays else "",
                interrupted_direction="",
                undone_at=time.time() if self._is_undo and self.resolved else self._turn.undone_at,
                revert_count=self._turn.revert_count + 1,
            )
        )

    def _revert_rename(self, rename: FileRename) -> None:
        """Move a path back. This needs no copy of it, as long as it is unchanged."""
        old_path = rename.source.path
        try:
            self._move_back(rename)
        except RevertConflictError as conflict:
            self._report.conflicts[old_path] = str(conflict)
        except OSError as error:
            self._report.conflicts[old_path] = _unwritable_reason(error, self._root / old_path)
        else:
            self._report.removed.append(rename.target.path)
            self._report.restored.append(old_path)
            self.resolved += rename

    def _move_back(self, rename: FileRename) -> None:
        old_file, new_file = self._root / rename.source.path, self._root / rename.target.path
        state = rename.target.after
        if has_state(old_file, state):
            if not self._turn.interrupted_direction:
                self._already_reverted += rename
        elif reason := self._branches.wrong_branch_reason(rename.target):
            raise RevertConflictError(reason)
        elif any(change.origin is ChangeOrigin.UNKNOWN for change in rename):
            raise RevertConflictError(_UNKNOWN_ORIGIN)
        elif os.path.lexists(old_file) or _is_below_symlink(old_file) or not has_state(new_file, state):
            raise RevertConflictError(f"it was moved to {rename.target.path}, and one has changed since")
        else:
            old_file.parent.mkdir(parents=True, exist_ok=True)
            new_file.rename(old_file)

    def _revert_path(self, path: str, changes: list[PathChange]) -> None:
        file = self._root / path
        current = read_content(file)
        try:
            target, revertible, already_reverted = self._plan_revert(changes, current)
            self._check_later_turns(revertible)
            was_begun = self._was_written_before_interruption(changes, current)
            if target != current:
                self._write(path, current, target)
            elif was_begun:
                (self._report.removed if target.data is None else self._report.restored).append(path)
            self.resolved += revertible
            if not was_begun:
                self._already_reverted += already_reverted
        except RevertConflictError as conflict:
            self._report_conflict(changes[0], str(conflict))
        except OSError as error:
            self._report.conflicts[path] = _unwritable_reason(error, file)

    def _plan_revert(
        self, changes: list[PathChange], current: FileContent
    ) -> tuple[FileContent, list[PathChange], list[PathChange]]:
        """Return the content to write, the changes that this resolves, and those of them that were already gone."""
        target = current
        revertible = []
        already_reverted = []
        for change in reversed(changes):
            if change.lacks_copy:
                self._report_unrecoverable(change, target)
                continue
            if reason := self._blocked_reason(change, target):
                self._report_conflict(change, reason)
                continue
            is_gone = current.state == changes[0].before or change.origin is ChangeOrigin.UNKNOWN
            reverted = target if is_gone else revert_change(self._journal, change, target)
            if reverted == target:
                if reason := self._branches.missing_change_reason(change):
                    self._report_conflict(change, reason)
                    continue
                already_reverted.append(change)
            revertible.append(change)
            target = reverted
        return target, revertible, already_reverted

    def _blocked_reason(self, change: PathChange, content: FileContent) -> str | None:
        if change.origin is ChangeOrigin.UNKNOWN and content.state != change.before:
            return _UNKNOWN_ORIGIN
        return self._branches.wrong_branch_reason(change)

    def _was_written_before_interruption(self, changes: list[PathChange], current: FileContent) -> bool:
        """Return whether an interrupted attempt, which never reported, already wrote this path."""
        last = changes[-1]
        is_restored = current.state == changes[0].before and current.data is not None
        is_recreated = bool(self._turn.interrupted_direction) and last.after == ABSENT and is_restored
        return is_recreated or self._backups.contains(last.path)

    def _check_later_turns(self, changes: list[PathChange]) -> None:
        for change in changes:
            if change.is_folder:
                continue
            later = [
                other
                for other in self._other_turns_changes[change.path]
                if other.ended > change.ended and not self._branches.wrong_branch_reason(other)
            ]
            check_not_overwritten(self._journal, change, later)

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
        elif change.is_ignored:
            self._report.ignored.append(change.path)
        else:
            self._report.conflicts[change.path] = _NO_COPY

    def _write(self, path: str, current: FileContent, target: FileContent) -> None:
        """Replace a path after backing it up, since it may hold what the user saved while a command ran."""
        file = self._root / path
        if _is_below_symlink(file):
            raise RevertConflictError("its folder is now a link")
        if current.state == FOLDER:
            with suppress(OSError):  # It may still contain ignored files, or the user's own.
                file.rmdir()
        elif current.state != ABSENT:
            self._backups.save(path, current)
            if not has_state(file, current.state):
                raise RevertConflictError("it is being written to")
            if target.data is None:
                file.unlink()
                self._report.removed.append(path)
        if target.state != ABSENT:
            write_content(file, target)
        if target.data is not None:
            self._report.restored.append(path)


class BackupFolder:
    """Holds whatever one undo or redo removes or replaces. Only `mc clean --undo` deletes it."""

    def __init__(self, parent: Path, turn: TurnRecord) -> None:
        # An interrupted attempt does not raise `revert_count`, so its retry uses the same folder.
        suffix = f".{turn.revert_count + 1}" if turn.revert_count else ""
        self._folder = parent / f"turn-{turn.id}{suffix}"

    @property
    def location(self) -> str | None:
        return str(self._folder) if self._folder.exists() else None

    def contains(self, path: str) -> bool:
        return read_content(self._folder / path).data is not None

    def save(self, path: str, content: FileContent) -> None:
        """Save a copy that only the user can read. A name that is taken gets the suffix `.before`."""
        *folder_names, name = path.split("/")
        folder = make_private_folder(self._folder)
        for folder_name in folder_names:
            while (folder / folder_name).is_symlink() or (folder / folder_name).is_file():
                folder_name += ".before"
            folder = make_private_folder(folder / folder_name)
        while os.path.lexists(folder / name) and read_content(folder / name).data != content.data:
            name += ".before"
        mode = content.state.mode & ~_SHARED_MODE_BITS | stat.S_IRUSR
        write_content(folder / name, FileContent(content.state._replace(mode=mode), content.data))


class BranchChecker:
    """Decides whether a turn's changes belong to the branch that is checked out."""

    def __init__(self, root: Path, changes: list[PathChange]) -> None:
        self.head = git.read_head(root)
        self._root = root
        self._changes = changes
        self._carried_paths: dict[GitHead, set[str]] = {}

    def wrong_branch_reason(self, change: PathChange) -> str | None:
        """Return why a change must not be reverted on this branch, or None if it may be."""
        if not self._is_another_branch(change.head):
            return None
        if change.head not in self._carried_paths:
            self._carried_paths[change.head] = self._find_carried_paths(change.head)
        return None if change.path in self._carried_paths[change.head] else _switch_back_advice(change.head)

    def missing_change_reason(self, change: PathChange) -> str | None:
        """Return where git may be keeping a change that is not in its file, or None if the user reverted it."""
        if change.origin is ChangeOrigin.UNKNOWN or change.is_folder or not change.head.branch:
            return None
        if self._is_another_branch(change.head):
            return _switch_back_advice(change.head)
        if self.head.stash and self.head.stash != change.head.stash:
            return "the change is not in it now, and may be in git's stash"
        if branch := git.other_branch_that_changed(self._root, change.path, change.began):
            return f"the change is not in it now, and may be on the branch {branch}"
        return None

    def _is_another_branch(self, head: GitHead) -> bool:
        return bool(head.branch and self.head.branch) and head.branch != self.head.branch

    def _find_carried_paths(self, old_head: GitHead) -> set[str]:
        """Return the paths whose changes were carried over from that branch, if this one descends from it."""
        if not (old_head.commit and git.is_ancestor(self._root, old_head.commit, self.head.commit)):
            return set()
        all_paths = {change.path for change in self._changes}
        tip = git.branch_tip(self._root, old_head)
        if tip == old_head.commit == self.head.commit:  # With no new commit, the switch carried everything.
            return all_paths
        has_diverged = not git.is_ancestor(self._root, tip, self.head.commit)
        committed_there = git.committed_blobs(self._root, tip) if has_diverged else {}
        carried = set()
        for change in self._changes:
            state, data = read_content(self._root / change.path)
            is_here = change.head == old_head and state == change.after
            blob_there = committed_there.get(change.path, "")
            if is_here and data is not None and not git.is_checkout_of(data, blob_there):
                if not has_diverged:  # That branch has no commits of its own, so all files were carried.
                    return all_paths
                carried.add(change.path)
        return carried


def _switch_back_advice(head: GitHead) -> str:
    if head.branch == "HEAD":
        return "it was changed on a detached HEAD. Check that commit out first"
    return f"it was changed on the branch {head.branch}. Switch to that first"


def _is_below_symlink(file: Path) -> bool:
    return real_path(file.parent) != file.parent


def _unwritable_reason(error: OSError, file: Path) -> str:
    raise_if_transient(error, file)
    return f"it cannot be written: {error.strerror}"

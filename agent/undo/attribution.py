"""Turn the difference between two snapshots into a turn's changes.

Not every difference is the command's own. Another turn may have edited a file meanwhile, the user may have done
so after a crash, and a branch switch rewrites files that only git should restore. A difference that cannot be
attributed is recorded with an unknown origin, and undo leaves it alone.
"""

import fnmatch
import os
import re
import stat
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from agent.undo import git
from agent.undo.changes import (
    ABSENT,
    IGNORED,
    NO_HEAD,
    NOT_COPIED,
    ChangeOrigin,
    FileState,
    GitHead,
    PathChange,
    database_files,
)
from agent.undo.disk import has_state, remove_temporary_files, try_lstat
from agent.undo.journal import Journal
from agent.undo.records import CommandInterval, SnapshotEntry, TreeSnapshot
from agent.undo.snapshots import is_unchanged, snapshot_after_command
from indexer.common.filesystem import CLOCK_TICK_NS
from indexer.common.git.objects import read_blobs
from indexer.common.git.process import GitError
from indexer.common.paths import parents
from indexer.common.secrets.credential_files import is_credential_file
from indexer.files.tree import WorkingTree

_SHORT_COMMIT_LENGTH = 9
_WORD = re.compile(r"""[^\s'"`;&|<>(),=]+""")
_CHECKOUT_MESSAGE = re.compile(r"checkout: moving from (?:[0-9a-f]{40,}|(\S+)) to ")  # No name if detached.


class IntervalResult(NamedTuple):
    snapshot: TreeSnapshot
    changes: list[PathChange]
    next_interval: CommandInterval  # To be used if a job keeps running.


def begin_interval(root: Path, turn: int) -> CommandInterval:
    began = time.time_ns()
    head = git.read_head(root)
    reflog = git.read_reflog(root, limit=1) if head.commit else []
    return CommandInterval(turn, began, head, last_reflog_entry=next(iter(reflog), None))


def end_interval(
    journal: Journal, tree: WorkingTree, interval: CommandInterval, before: TreeSnapshot, commands: str | None
) -> IntervalResult:
    """Record what changed in an interval.

    `commands` is the text of the commands that have just ended. None means that nobody saw them end, so that
    changes since the last heartbeat are unattributed.
    """
    root, turn = journal.root, interval.turn
    after = snapshot_after_command(journal, tree, before)
    next_interval = begin_interval(root, turn)
    head = next_interval.head
    now = time.time_ns()
    revertible_on = interval.head if commands is None else head
    template = PathChange("", ABSENT, ABSENT, ChangeOrigin.COMMAND, revertible_on, interval.began, now, turn)
    recorded = defaultdict(list)
    for change in journal.changes_since(interval.began):
        recorded[change.path].append(change)
    words = {os.path.normpath(word).removeprefix(f"{root}/") for word in _WORD.findall(commands or "")}
    deleted = set(interval.deleted)
    changes = []
    for path, (old, new) in _diff_snapshots(journal, interval, before, after, recorded).items():
        entries = before.entries.get(path), after.entries.get(path)
        old_attributes, new_attributes = (entry.attributes if entry else None for entry in entries)
        is_unlisted = any(entry and entry.is_unlisted for entry in entries)
        total = template._replace(
            path=path,
            before=old,
            after=new,
            old_attributes=old_attributes,
            new_attributes=new_attributes,
            is_unlisted=is_unlisted and not is_credential_file(path),
            is_unnamed=not _is_named(path, words, by_folder=ABSENT in (old, new)),
        )
        for change in _without_recorded_changes(total, recorded[path]) if path in recorded else [total]:
            if commands is None and not _happened_while_running(root, change, interval, deleted, now):
                change = change.with_unknown_origin()
            if not (change.origin is ChangeOrigin.UNKNOWN and change.is_folder):
                changes.append(change)
    if switches := _find_branch_switches(root, interval, next_interval):
        changes = list(_without_checkout_changes(journal, changes, switches, head, shared_paths=recorded))
    old_head, new_head = _head_as_state(interval.head), _head_as_state(head)
    if old_head != new_head:
        move = PathChange("", old_head, new_head, ChangeOrigin.HEAD_MOVE, NO_HEAD, interval.began, now, turn)
        changes.append(move)
    journal.add_changes(changes)
    journal.remove_interval(turn)
    return IntervalResult(after, changes, next_interval._replace(began=time.time_ns()))


def recover_interrupted_turns(journal: Journal) -> None:
    """Complete the record of every turn that crashed. This needs the journal's exclusive lock."""
    root = journal.root
    for turn in journal.interrupted_turns():
        changes = journal.changes(turn) + journal.changes(turn, undone=True)
        for folder in {(root / change.path).parent for change in changes if change.path}:
            remove_temporary_files(folder)
        for change in changes:
            if change.origin is ChangeOrigin.PLANNED and has_state(root / change.path, change.before):
                journal.remove_changes(change.row_ids)
        journal.set_writing(turn, False)
    for interval in journal.open_intervals():
        end_interval(journal, WorkingTree(root), interval, journal.snapshot(interval.turn), commands=None)


def _is_named(path: str, words: set[str], by_folder: bool) -> bool:
    """Return whether a command's words give a path or its end, as it is or as a pattern."""
    for named in [path, *parents(path)] if by_folder else [path]:
        parts = named.split("/")
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        patterns = (word for word in words if "*" in word and re.search(r"\w", word))
        if words.intersection(endings) or any(fnmatch.filter(endings, pattern) for pattern in patterns):
            return True
    return False


def _diff_snapshots(
    journal: Journal,
    interval: CommandInterval,
    before: TreeSnapshot,
    after: TreeSnapshot,
    recorded: dict[str, list[PathChange]],
) -> dict[str, tuple[FileState, FileState]]:
    """Return the old and new state of each path that differs, with git blobs copied into the journal."""
    old_entries, new_entries = before.entries, after.entries
    deleted = old_entries.keys() - new_entries.keys()
    deleted_by_inode = {old_entries[path].inode: old_entries[path] for path in deleted}
    pairs = {path: (old_entries[path].state, ABSENT) for path in deleted}
    for path, new in new_entries.items():
        old = old_entries.get(path)
        if old is None:
            same_inode = deleted_by_inode.get(new.inode)
            pairs[path] = (ABSENT, _new_path_state(journal.root / path, new, same_inode, interval))
        elif old != new and _has_changed(old, new):
            pairs[path] = (old.state, new.state)
    for path in {file for changed in pairs for file in database_files(changed)} - pairs.keys():
        if path in new_entries:  # Undo must be able to tell that the whole database is as the turn left it.
            pairs[path] = (new_entries[path].state, new_entries[path].state)
    for path in recorded.keys() - pairs.keys() - {""}:  # The command may have reverted another turn's change.
        if path in old_entries:
            pairs[path] = (old_entries[path].state, old_entries[path].state)
        elif not try_lstat(journal.root / path) and (
            recorded[path][0].before == ABSENT or _covers(before, path)
        ):
            pairs[path] = (ABSENT, ABSENT)
    digests = {state.digest for pair in pairs.values() for state in pair}
    references = list(filter(git.is_blob_reference, digests))
    copies = {
        reference: NOT_COPIED if data is None else journal.store_content(data)
        for reference, data in git.resolve_blob_references(journal.root, references)
    }

    def with_copy(state: FileState) -> FileState:
        return FileState(state.mode, copies.get(state.digest, state.digest))

    return {path: (with_copy(old), with_copy(new)) for path, (old, new) in sorted(pairs.items())}


def _covers(snapshot: TreeSnapshot, path: str) -> bool:
    """Return whether the snapshot would have listed the path, had it existed."""
    return not any(snapshot.entries[parent].digest for parent in parents(path) if parent in snapshot.entries)


def _has_changed(old: SnapshotEntry, new: SnapshotEntry) -> bool:
    if is_unchanged(old, new) and not stat.S_ISDIR(new.mode):  # It may be stored in another way now.
        return False
    return old.state != new.state or old.attributes not in (None, new.attributes)


def _new_path_state(
    file: Path, entry: SnapshotEntry, same_inode: SnapshotEntry | None, interval: CommandInterval
) -> FileState:
    """Return the state to record for a new path. `same_inode` is a deleted path that it may be a rename of."""
    if same_inode and (same_inode.size, same_inode.mtime) == (entry.size, entry.mtime):
        # Reusing the fingerprint lets undo recognise the rename.
        has_fingerprint = same_inode.state.is_fingerprint or entry.state.is_fingerprint
        return same_inode.state if has_fingerprint else entry.state
    if not entry.state.is_fingerprint and _ctime(file) < interval.began - CLOCK_TICK_NS:
        return FileState(entry.mode, IGNORED)  # Its folder was moved in from a place that has no copies.
    return entry.state


def _without_recorded_changes(total: PathChange, recorded: list[PathChange]) -> Iterator[PathChange]:
    """Yield the parts of a path's total change that the changes already recorded in that period do not explain."""
    if total.is_ignored:  # A fingerprint cannot be compared with an edit, only with another fingerprint.
        if total.before != total.after:
            yield total.with_unknown_origin() if any(other.is_ignored for other in recorded) else total
        return
    recorded = [other for other in recorded if not other.is_ignored]
    if any(other.head.branch not in ("", total.head.branch) for other in recorded):
        yield total.with_unknown_origin()  # Those changes were made to another branch's version of the file.
        return
    rest = total
    next_states = [*(other.before for other in recorded), total.after][1:]
    for other, next_state in zip(recorded, next_states, strict=True):
        was_never_written = other.origin is ChangeOrigin.PLANNED and next_state == other.before
        if other.origin is ChangeOrigin.UNKNOWN or was_never_written:
            continue
        if other.began >= rest.began and other.before != rest.before:
            yield rest._replace(after=other.before, ended=other.began - 1)  # It must sort before the other.
            rest = rest._replace(before=other.before)
        if other.origin is ChangeOrigin.COMMAND and other.after != rest.before:
            # Either command may have made this part.
            yield rest._replace(after=other.after, ended=other.ended).with_unknown_origin()
        rest = rest._replace(before=other.after, began=other.ended)
        if other.origin is ChangeOrigin.PLANNED and next_state != other.after:
            rest = rest.with_unknown_origin()  # The planned edit may not have been written.
    if rest.before != rest.after:
        yield rest


def _happened_while_running(
    root: Path, change: PathChange, interval: CommandInterval, deleted: set[str], now: int
) -> bool:
    """Return whether a change was made while its command was known to be running."""
    if change.ended < now:
        return change.ended <= interval.last_heartbeat
    if change.after == ABSENT:
        return change.path in deleted
    return interval.began <= _ctime(root / change.path) + CLOCK_TICK_NS < interval.last_heartbeat


def _ctime(file: Path) -> int:
    status = try_lstat(file)
    return status.st_ctime_ns if status else 0


def _head_as_state(head: GitHead) -> FileState:
    description = f"{head.branch} ({head.commit[:_SHORT_COMMIT_LENGTH]})" if head.commit else "no commit"
    return FileState(0, description)


# Branch switches


class _BranchSwitch(NamedTuple):
    from_head: GitHead
    to_commit: str
    is_in_reflog: bool = True


def _find_branch_switches(
    root: Path, interval: CommandInterval, next_interval: CommandInterval
) -> list[_BranchSwitch]:
    """Return the switches to another commit. HEAD alone would miss a round trip, so this reads the reflog."""
    old_head, new_head = interval.head, next_interval.head
    if not (old_head.commit and new_head.commit):
        return []
    reflog = git.read_reflog(root) if next_interval.last_reflog_entry != interval.last_reflog_entry else []
    switches = []
    commit = old_head.commit
    for entry in reversed(list(takewhile(lambda entry: entry != interval.last_reflog_entry, reflog))):
        if checkout := _CHECKOUT_MESSAGE.match(entry.message):
            switches.append(_BranchSwitch(GitHead(checkout[1] or "HEAD", commit), entry.commit))
        commit = entry.commit
    if not switches and old_head.branch != new_head.branch:  # `git rebase main topic`, or no reflog.
        from_head = GitHead(old_head.branch, git.branch_tip(root, old_head))
        switches.append(_BranchSwitch(from_head, new_head.commit, is_in_reflog=False))
    return [switch for switch in switches if switch.from_head.commit != switch.to_commit]


def _without_checkout_changes(
    journal: Journal,
    changes: list[PathChange],
    switches: list[_BranchSwitch],
    head: GitHead,
    shared_paths: Collection[str],
) -> Iterator[PathChange]:
    """Yield the changes that switching back would not revert. Another turn also changed `shared_paths`."""
    commits = {commit for switch in switches for commit in (switch.from_head.commit, switch.to_commit)}
    try:
        trees = {commit: git.committed_blobs(journal.root, commit) for commit in commits}
    except GitError:  # A commit is gone, so any change may be the checkout's.
        yield from (change.with_unknown_origin() for change in changes if not change.is_folder)
        return
    old_blobs = trees[switches[0].from_head.commit]
    new_blobs = trees[switches[-1].to_commit]
    old_head = GitHead(switches[0].from_head.branch, stash=head.stash)
    folders = {parent for path in old_blobs.keys() ^ new_blobs.keys() for parent in parents(path)}
    for change in changes:
        old_blob = old_blobs.get(change.path)
        new_blob = new_blobs.get(change.path)
        is_checked_out = _state_matches_blob(journal, change.after, new_blob)
        was_committed = _state_matches_blob(journal, change.before, old_blob)
        if (is_checked_out and was_committed) or (change.is_folder and change.path in folders):
            continue
        was_rewritten = any(tree.get(change.path) != old_blob for tree in trees.values())
        change = change._replace(head=head)
        if not change.is_file or change.lacks_copy or change.is_noop:
            if old_blob == new_blob:
                yield change
        elif change.path in shared_paths or (was_rewritten and not is_checked_out):
            yield change.with_unknown_origin()
        elif is_checked_out:  # Uncommitted work was discarded. It must be restored on the old branch.
            after = _state_after_checkout(journal, old_blob, change.before)
            discarded = change._replace(after=after, head=old_head)
            # Without the reflog, it may as well have been taken along and committed.
            yield discarded if switches[0].is_in_reflog else discarded.with_unknown_origin()
        else:
            yield change


def _state_matches_blob(journal: Journal, state: FileState, blob_id: str | None) -> bool:
    data = journal.load_content(state)
    if blob_id is None or data is None:
        return blob_id is None and state == ABSENT
    return git.is_checkout_of(data, blob_id)


def _state_after_checkout(journal: Journal, blob_id: str | None, previous: FileState) -> FileState:
    """Return what switching back will put in a file, assuming its previous mode and line endings."""
    if blob_id is None:
        return ABSENT
    mode = previous.mode or stat.S_IFREG | 0o644
    (data,) = read_blobs(journal.root, [blob_id])
    if data is None:
        return FileState(mode, NOT_COPIED)
    data = git.with_line_endings_of(journal.load_content(previous), data)
    return FileState(mode, journal.store_content(data))

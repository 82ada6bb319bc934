"""Turns the difference between two snapshots into one turn's changes, and says which of them are in doubt."""

import re
import stat
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from agent.undo import git, git_blobs
from agent.undo.changes import ABSENT, IGNORED, NO_HEAD, NOT_COPIED, Change, Head, Origin, State
from agent.undo.disk import holds, remove_temporaries, status_of
from agent.undo.journal import Journal
from agent.undo.records import Entry, Snapshot, Watch
from agent.undo.snapshots import is_unchanged, retake_snapshot
from indexer.common.filesystem import CLOCK_TICK_NS
from indexer.common.paths import parents
from indexer.files.tree import WorkingTree

_CHECKOUT = re.compile(r"checkout: moving from (?:[0-9a-f]{40,}|(\S+)) to ")  # A detached HEAD has no name.


class Switch(NamedTuple):
    left: Head
    reached: str  # A commit.


def find_switches(root: Path, watch: Watch, next_watch: Watch) -> list[Switch]:
    """The switches to another commit since a watch began. HEAD alone hides one that came back, or a commit."""
    head = next_watch.head
    if not (watch.head.commit and head.commit):
        return []
    reflog = git.read_reflog(root) if next_watch.last_move != watch.last_move else []
    switches = []
    commit = watch.head.commit
    for move in reversed(list(takewhile(lambda move: move != watch.last_move, reflog))):
        if checkout := _CHECKOUT.match(move.message):
            switches.append(Switch(Head(checkout[1] or "HEAD", commit), move.commit))
        commit = move.commit
    if not switches and watch.head.branch != head.branch:  # As by `git rebase main topic`, or with no reflog.
        switches.append(Switch(Head(watch.head.branch, git.tip_of(root, watch.head)), head.commit))
    return [switch for switch in switches if switch.left.commit != switch.reached]


def apart_from_switches(
    journal: Journal, changes: list[Change], switches: list[Switch], head: Head, shared: Collection[str]
) -> Iterator[Change]:
    """The changes that switching back would not take back. Another turn also changed the `shared` paths."""
    commits = {commit for switch in switches for commit in (switch.left.commit, switch.reached)}
    trees = {commit: git.committed_blobs(journal.root, commit) for commit in commits}
    old_blobs = trees[switches[0].left.commit]
    new_blobs = trees[switches[-1].reached]
    left = Head(switches[0].left.branch, stash=head.stash)
    folders = {parent for path in old_blobs.keys() ^ new_blobs.keys() for parent in parents(path)}
    for change in changes:
        old = old_blobs.get(change.path)
        new = new_blobs.get(change.path)
        is_checked_out = _is_blob(journal, change.after, new)
        was_committed = _is_blob(journal, change.before, old)
        if (is_checked_out and was_committed) or (change.is_of_a_folder and change.path in folders):
            continue
        was_rewritten = any(tree.get(change.path) != old for tree in trees.values())
        if not change.is_of_a_file or change.lacks_copy:
            if old == new:
                yield change._replace(head=head)
        elif change.path in shared or (was_rewritten and not is_checked_out):
            yield change.in_doubt()._replace(head=head)
        elif is_checked_out:  # Work that was not committed is gone. It belongs on the branch that was left.
            yield change._replace(after=_checked_out(journal, old, like=change.before), head=left)
        else:
            yield change._replace(head=head)


def _is_blob(journal: Journal, state: State, name: str | None) -> bool:
    data = journal.content(state)
    if name is None or data is None:
        return name is None and state == ABSENT
    return git.is_checkout_of(data, name)


def _checked_out(journal: Journal, name: str | None, like: State) -> State:
    """What switching back will put in a file, with the mode and the line ends that it had."""
    if name is None:
        return ABSENT
    mode = like.mode or stat.S_IFREG | 0o644
    (data,) = git.read_blobs(journal.root, [name])
    if data is None:
        return State(mode, NOT_COPIED)
    if b"\r\n" in (journal.content(like) or b"") and b"\r" not in data:
        data = data.replace(b"\n", b"\r\n")
    return State(mode, journal.store(data))


_SHORT_COMMIT = 9


class Ending(NamedTuple):
    snapshot: Snapshot
    changes: list[Change]
    next_watch: Watch  # For a job that runs on.


def begin_watch(root: Path, turn: int) -> Watch:
    began = time.time_ns()
    head = git.read_head(root)
    reflog = git.read_reflog(root, most=1) if head.commit else []
    return Watch(turn, began, head, last_move=next(iter(reflog), None))


def end_watch(journal: Journal, tree: WorkingTree, watch: Watch, before: Snapshot, on_time: bool) -> Ending:
    """Record what changed since a watch began. If it does not end `on_time`, the latest is of unknown origin."""
    after = retake_snapshot(journal, tree, before)
    next_watch = begin_watch(journal.root, watch.turn)
    head = next_watch.head
    home = head if on_time else watch.head
    whole = Change("", ABSENT, ABSENT, Origin.COMMAND, home, watch.began, time.time_ns(), watch.turn)
    recorded = defaultdict(list)
    for change in journal.changes_since(watch.began):
        recorded[change.path].append(change)
    changes: list[Change] = []
    for path, (old, new) in _differences(journal, watch, before, after, recorded).items():
        changes += _unexplained(whole._replace(path=path, before=old, after=new), recorded.get(path, []))
    if not on_time:
        gone = set(watch.gone)
        changes = [
            one if _is_witnessed(journal, watch, gone, one, whole) else one.in_doubt() for one in changes
        ]
    changes = [one for one in changes if not (one.origin is Origin.UNKNOWN and one.is_of_a_folder)]
    if switches := find_switches(journal.root, watch, next_watch):
        changes = list(apart_from_switches(journal, changes, switches, head, shared=recorded))
    move = whole._replace(
        before=_described(watch.head), after=_described(head), origin=Origin.GIT, head=NO_HEAD
    )
    if move.before != move.after:
        changes.append(move)
    journal.add_changes(changes)
    journal.remove_watch(watch.turn)
    return Ending(after, changes, next_watch._replace(began=time.time_ns()))


def recover(journal: Journal) -> None:
    """Finish the record of each turn that was cut short. This must run alone."""
    for turn in journal.writing_turns():
        changes = journal.changes(turn) + journal.changes(turn, are_undone=True)
        for folder in {(journal.root / change.path).parent for change in changes if change.path}:
            remove_temporaries(folder)
        for change in changes:
            if change.origin is Origin.PLANNED and holds(journal.root / change.path, change.before):
                journal.remove_changes(change.ids)
        journal.set_writing(turn, False)
    for watch in journal.watches():
        end_watch(journal, WorkingTree(journal.root), watch, journal.snapshot(watch.turn), on_time=False)


def _differences(
    journal: Journal, watch: Watch, before: Snapshot, after: Snapshot, recorded: dict[str, list[Change]]
) -> dict[str, tuple[State, State]]:
    """The old and new state of each path that differs. The journal now has its own copy of both."""
    old_entries, new_entries = before.entries, after.entries
    vanished = {
        old_entries[path].inode: old_entries[path] for path in old_entries.keys() - new_entries.keys()
    }
    pairs = {path: (old_entries[path].state, ABSENT) for path in old_entries.keys() - new_entries.keys()}
    for path, new in new_entries.items():
        old = old_entries.get(path)
        if old is None:
            pairs[path] = (ABSENT, _arrival(journal, watch, path, new, vanished.get(new.inode)))
        elif old is not new and (new.state.is_ignored or not is_unchanged(old, new)):
            pairs[path] = (old.state, new.state)
    pairs = {path: (old, new) for path, (old, new) in pairs.items() if old != new}
    for path in recorded.keys() - pairs.keys() - {""}:  # The command may have reverted another turn's change.
        if path in old_entries:
            pairs[path] = (old_entries[path].state, old_entries[path].state)
        elif recorded[path][0].before == ABSENT and not status_of(journal.root / path):
            pairs[path] = (ABSENT, ABSENT)
    borrowed = {state.digest for pair in pairs.values() for state in pair if git_blobs.is_loan(state.digest)}
    digests = {
        loan: NOT_COPIED if data is None else journal.store(data)
        for loan, data in git_blobs.redeem(journal.root, borrowed)
    }

    def owned(state: State) -> State:
        return State(state.mode, digests.get(state.digest, state.digest))

    return {path: (owned(old), owned(new)) for path, (old, new) in sorted(pairs.items())}


def _arrival(journal: Journal, watch: Watch, path: str, entry: Entry, source: Entry | None) -> State:
    """The state of a new path. `source` is a path that has vanished, and had the same inode."""
    if source and (source.size, source.modified) == (entry.size, entry.modified):
        return source.state if source.state.is_outline else entry.state  # Undo will rename it back.
    if not entry.state.is_outline and _changed_at(journal, path) < watch.began - CLOCK_TICK_NS:
        return State(entry.mode, IGNORED)  # Its folder came from where mc does not look.
    return entry.state


def _unexplained(whole: Change, recorded: list[Change]) -> Iterator[Change]:
    """The parts of a path's change that lie between the changes which are recorded for the same time."""
    if whole.is_ignored:  # An outline cannot be compared with an edit, only with what another command saw.
        if whole.before != whole.after:
            yield whole.in_doubt() if any(other.is_ignored for other in recorded) else whole
        return
    recorded = [other for other in recorded if not other.is_ignored]
    if any(other.head.branch not in ("", whole.head.branch) for other in recorded):
        yield whole.in_doubt()  # Branches were switched meanwhile, so those are other versions of the file.
        return
    rest = whole
    seen_next = [*(other.before for other in recorded), whole.after][1:]
    for other, seen in zip(recorded, seen_next, strict=True):
        if other.origin is Origin.UNKNOWN or (other.origin is Origin.PLANNED and seen == other.before):
            continue
        if other.began >= rest.began and other.before != rest.before:
            yield rest._replace(after=other.before, ended=other.began - 1)  # So that the other is later.
            rest = rest._replace(before=other.before)
        if other.origin is Origin.COMMAND and other.after != rest.before:  # Either command may have done it.
            yield rest._replace(after=other.after, ended=other.ended).in_doubt()
        rest = rest._replace(before=other.after, began=other.ended)
        if other.origin is Origin.PLANNED and seen != other.after:  # It may never have been written.
            rest = rest.in_doubt()
    if rest.before != rest.after:
        yield rest


def _is_witnessed(journal: Journal, watch: Watch, gone: set[str], change: Change, whole: Change) -> bool:
    """Whether a change was made before the watch's last sign of life."""
    if change.ended < whole.ended:
        return change.ended <= watch.alive
    if change.after == ABSENT:
        return change.path in gone
    return watch.began - CLOCK_TICK_NS <= _changed_at(journal, change.path) < watch.alive - CLOCK_TICK_NS


def _changed_at(journal: Journal, path: str) -> int:
    status = status_of(journal.root / path)
    return status.st_ctime_ns if status else 0


def _described(head: Head) -> State:
    return State(0, f"{head.branch} ({head.commit[:_SHORT_COMMIT]})" if head.commit else "no commit")

"""A command that switches branches. What git rewrote for that is no change of the turn's: git takes it back."""

import re
import stat
from collections.abc import Collection, Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from agent.workspace.undo import git
from agent.workspace.undo.changes import ABSENT, NOT_COPIED, Change, Head, State
from agent.workspace.undo.store.journal import Journal
from agent.workspace.undo.store.records import Watch
from indexer.base.paths import parents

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

"""A command that switches branches. What git rewrote for that is no change of the turn's: git takes it back."""

import stat
from collections.abc import Collection, Iterator

from agent.workspace.undo import git
from agent.workspace.undo.changes import ABSENT, NOT_COPIED, Change, Head, State
from agent.workspace.undo.store.journal import Journal
from indexer.base.paths import parents


def is_switch(before: Head, after: Head) -> bool:
    return bool(before.commit) and before.branch != after.branch and after.commit not in ("", before.commit)


def apart_from_switch(
    journal: Journal, changes: list[Change], before: Head, after: Head, shared: Collection[str]
) -> Iterator[Change]:
    """The changes that switching back would not take back. Another turn also changed the `shared` paths."""
    left = before._replace(commit=git.tip_of(journal.root, before), stash=after.stash)
    old_blobs = git.committed_blobs(journal.root, left.commit)
    new_blobs = git.committed_blobs(journal.root, after.commit)
    folders = {parent for path in old_blobs.keys() ^ new_blobs.keys() for parent in parents(path)}
    for change in changes:
        old = old_blobs.get(change.path)
        new = new_blobs.get(change.path)
        is_checked_out = _is_blob(journal, change.after, new)
        was_committed = _is_blob(journal, change.before, old)
        if (is_checked_out and was_committed) or (change.is_of_a_folder and change.path in folders):
            continue
        if not change.is_of_a_file or change.lacks_copy:
            if old == new:
                yield change._replace(head=after)
        elif change.path in shared or (old != new and not is_checked_out):
            yield change.in_doubt()._replace(head=after)
        elif is_checked_out:  # Work that was not committed is gone. It belongs on the branch that was left.
            yield change._replace(
                after=_checked_out(journal, old, like=change.before), head=left._replace(commit="")
            )
        else:
            yield change._replace(head=after)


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

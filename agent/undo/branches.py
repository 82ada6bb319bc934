"""Decide whether a turn's changes belong to the branch that is checked out."""

from functools import cache, partial

from agent.undo import git
from agent.undo.changes import ABSENT, ChangeOrigin, GitHead, PathChange
from agent.undo.disk import FileContent, read_content
from agent.undo.journal import Journal
from agent.undo.merge import contains_change
from indexer.common.git.objects import read_blobs


class BranchChecker:
    def __init__(self, journal: Journal, changes: list[PathChange]) -> None:
        self.head = git.read_head(journal.root)
        self._journal = journal
        self._root = journal.root
        self._branch_that_committed_first = cache(partial(git.branch_that_committed_first, journal.root))
        self._changes = changes
        self._carried_paths = cache(self._find_carried_paths)

    def wrong_branch_reason(self, change: PathChange) -> str | None:
        """Return why a change must not be reverted on this branch, or None if it may be."""
        if self._is_another_branch(change.head) and change.path not in self._carried_paths(change.head):
            return _switch_back_advice(change.head)
        return None

    def committed_elsewhere_reason(self, change: PathChange, content: FileContent) -> str | None:
        """Return the branch that may have taken a change along, unless the file shows that it is still here.

        A file that is as this branch had it does not show that, even if it is also as the turn left it.
        """
        if not change.head.commit or change.is_folder or self._is_another_branch(change.head):
            return None
        branch = self._branch_that_committed_first(change.head, change.ended)
        if not branch:
            return None
        names = [f"{commit}:./{change.path}" for commit in (change.head.commit, f"refs/heads/{branch}")]
        data, data_there = read_blobs(self._root, names)
        if data is None and change.is_unlisted:  # An ignored file is on no branch.
            return None
        if change.after == ABSENT and data_there is None:  # Anyone may have deleted it here as well.
            return _on_branch_advice(branch)
        committed = FileContent(ABSENT)
        if data is not None:
            data = git.with_line_endings_of(content.data, data)
            committed = FileContent.from_bytes(data, change.after.mode)
        is_here, was_here = (contains_change(self._journal, side, change) for side in (content, committed))
        return None if is_here and not was_here else _on_branch_advice(branch)

    def missing_change_reason(self, change: PathChange) -> str | None:
        """Return where git may be keeping a change that is not in its file, or None if the user reverted it."""
        if change.origin is ChangeOrigin.UNKNOWN or change.is_folder or not change.head.branch:
            return None
        if self._is_another_branch(change.head):
            return _switch_back_advice(change.head)
        if self.head.stash and self.head.stash != change.head.stash:
            return "the file no longer has this change, which may be in git's stash"
        if branch := git.other_branch_that_changed(self._root, change.path, change.began):
            return _on_branch_advice(branch)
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


def _on_branch_advice(branch: str) -> str:
    return f"the change may be on the branch {branch}, and not here. Switch to that first"


def _switch_back_advice(head: GitHead) -> str:
    if head.branch == "HEAD":
        return "it was changed on a detached HEAD. Check that commit out first"
    return f"it was changed on the branch {head.branch}. Switch to that first"

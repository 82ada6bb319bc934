"""Whether git stands where a turn's changes can be taken back."""

from pathlib import Path

from agent.workspace.undo import git
from agent.workspace.undo.changes import Change, Head
from agent.workspace.undo.disk import read_version


class Whereabouts:
    def __init__(self, root: Path, changes: list[Change]) -> None:
        self.head = git.read_head(root)
        self._root = root
        self._changes = changes
        self._carried: dict[Head, set[str]] = {}

    def why_elsewhere(self, change: Change) -> str | None:
        """Why a change must not be taken out of the files that are checked out, if so."""
        made = change.head
        if not self._is_another_branch(made):
            return None
        if made not in self._carried:
            self._carried[made] = self._carried_here(made)
        return None if change.path in self._carried[made] else _go_back(made)

    def why_set_aside(self, change: Change) -> str | None:
        """Where git may have put a change that is not in its file. None if the user has reverted it."""
        if self._is_another_branch(change.head):
            return _go_back(change.head)
        if self.head.stash and change.head.branch and self.head.stash != change.head.stash:
            return "the change is not in it now, and may be in git's stash"
        if change.head.branch and (branch := git.branch_that_changed(self._root, change.path, change.began)):
            return f"the change is not in it now, and may be on the branch {branch}"
        return None

    def _is_another_branch(self, made: Head) -> bool:
        return bool(made.branch and self.head.branch) and made.branch != self.head.branch

    def _carried_here(self, made: Head) -> set[str]:
        """The paths whose changes came along from that branch, if this one grew from it."""
        if not (made.commit and git.is_ancestor(self._root, made.commit, self.head.commit)):
            return set()
        paths = {change.path for change in self._changes}
        tip = git.tip_of(self._root, made)
        if tip == made.commit == self.head.commit:  # Nothing was committed, so a switch carried everything.
            return paths
        has_parted = not git.is_ancestor(self._root, tip, self.head.commit)
        left_there = git.committed_blobs(self._root, tip) if has_parted else {}
        carried = set()
        for change in self._changes:
            state, data = read_version(self._root / change.path)
            is_here = change.head == made and state == change.after
            if is_here and data is not None and not git.is_checkout_of(data, left_there.get(change.path, "")):
                if not has_parted:  # That branch kept nothing back, so one file speaks for all.
                    return paths
                carried.add(change.path)
        return carried


def _go_back(made: Head) -> str:
    if made.branch == "HEAD":
        return "it was changed on a detached HEAD. Check that commit out first"
    return f"it was changed on the branch {made.branch}. Switch to that first"

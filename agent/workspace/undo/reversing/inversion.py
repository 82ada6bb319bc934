"""What a path holds once a change is taken out of it. Nothing here writes."""

import stat

from agent.workspace.undo.changes import ABSENT, Change, Origin, State
from agent.workspace.undo.disk import Version, version_of
from agent.workspace.undo.reversing.merge import merge
from agent.workspace.undo.store.journal import Journal


class Conflict(Exception):
    """A change cannot be taken out here and now. The message says why."""


def without(journal: Journal, change: Change, current: Version) -> Version:
    """`current`, less `change`. It is `current` itself if the change is not in it."""
    if current.state == change.before:
        return current
    old = stored(journal, change.before)
    if current.state == change.after:
        return old
    new = stored(journal, change.after)
    merged = None
    are_regular = all(stat.S_ISREG(side.state.mode) for side in (current, old, new))
    if are_regular and old.data is not None and new.data is not None and current.data is not None:
        merged = merge(base=new.data, ours=old.data, theirs=current.data)
    if merged is None:
        raise Conflict(
            "it was deleted since"
            if current.state == ABSENT
            else "it was changed again since, in the same place"
        )
    return version_of(merged, old.state.mode if current.state.mode == new.state.mode else current.state.mode)


def require_untouched(journal: Journal, change: Change, later: list[Change]) -> None:
    """Later turns may have changed the same lines and then changed them back, which the file does not show."""
    for other in later:
        if other.origin is Origin.UNKNOWN or other.lacks_copy:
            continue
        if _holds(journal, change, other.before) != _holds(journal, change, other.after):
            raise Conflict("a later turn changed the same place")


def stored(journal: Journal, state: State) -> Version:
    data = journal.content(state)
    if state.has_copy and data is None:
        raise Conflict("mc's copy of it is damaged")
    return Version(state, data)


def _holds(journal: Journal, change: Change, state: State) -> bool:
    """Whether a state has the change in it, whole."""
    version = stored(journal, state)
    try:
        less = without(journal, change, version)
        return less != version and without(journal, change.inverse(), less) == version
    except Conflict:
        return False

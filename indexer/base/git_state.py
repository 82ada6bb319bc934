"""Where a working tree stands in git."""

from typing import NamedTuple


class GitState(NamedTuple):
    branch: str  # Empty if HEAD is detached.
    commit: str  # Abbreviated. Empty before the first one.
    operation: str  # One that is in progress, such as "rebase".
    changes: dict[str, list[str]] | None  # The conflicted, changed and untracked paths. None if unknown.

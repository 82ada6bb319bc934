"""Where a working tree stands in git."""

from typing import NamedTuple


class GitState(NamedTuple):
    branch: str  # Empty if HEAD is detached.
    commit: str  # Abbreviated. Empty before the first one.
    operation: str  # One that is in progress, such as "rebase".
    changes: dict[str, list[str]] | None  # The conflicted, changed and untracked paths. None if unknown.


class FileVersion(NamedTuple):
    """A file's bytes in a commit and on disk. None where it does not exist."""

    path: str
    before: bytes | None
    after: bytes | None
    mode_change: str = ""  # Such as "made executable".


class FileVersions(NamedTuple):
    """Every file that differs from a commit."""

    files: list[FileVersion]
    left_out: dict[str, str]  # Why each of the others is not for reading.
    secrets: list[str]  # What the changed credential files held in the commit. Removed lines may repeat it.

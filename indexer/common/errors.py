"""mc's exception types, and how system errors are classified and shown."""

import errno
import os
from typing import Literal

SkipKind = Literal["too_large", "internal_link", "other"]

_TRANSIENT_ERRNOS = (
    *(errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS, errno.ENOLCK, errno.EAGAIN),
    *(errno.EIO, errno.EBUSY, errno.ESTALE, errno.ETIMEDOUT, errno.ENOSPC, errno.EDQUOT),
)
# SQLite, tantivy, Chroma and git each wrap a system error differently. Only its message survives in all of them.
_TRANSIENT_MESSAGES = (
    *map(os.strerror, _TRANSIENT_ERRNOS),
    "database is locked",
    "database table is locked",
    "locking protocol",
    "unable to open database file",
    "disk I/O error",
    "disk is full",
    "out of memory",
    "LockBusy",
    "can't start new thread",
)


class McError(Exception):
    """A failure that is shown as one line with no traceback. The message says what to do about it."""


class UsageError(McError):
    """The request itself is invalid."""


class OnlySkippedFilesError(UsageError):
    """The request's filters match files, but none of them is indexed."""


class TransientError(McError):
    """The system is temporarily short of a resource. Nothing is corrupt, and a retry can succeed."""


class CorruptStoreError(Exception):
    """A part of the index is unusable, and must be rebuilt from the files on disk."""


class SkippedFileError(Exception):
    """A file is not indexed. The message is the reason."""

    def __init__(self, reason: str, kind: SkipKind = "other") -> None:
        super().__init__(reason)
        self.kind = kind


def as_transient(error: BaseException, subject: object) -> TransientError | None:
    """Return a `TransientError` if the error is about the system's state rather than about `subject`."""
    if isinstance(error, TransientError):
        return error
    if isinstance(error, MemoryError):
        error = OSError(errno.ENOMEM, os.strerror(errno.ENOMEM))
    message = getattr(error, "strerror", None) or str(error)  # `strerror` excludes the file's name.
    for cause in _TRANSIENT_MESSAGES:
        if cause in message:
            return TransientError(f"Could not use {subject} just now ({cause}). Try again.")
    return None


def raise_if_transient(error: BaseException, subject: object) -> None:
    """Raise a transient error, so that the caller does not conclude that `subject` is missing or corrupt."""
    if transient := as_transient(error, subject):
        raise transient from None


def first_line(error: BaseException) -> str:
    """Return the start of a library's error message, short enough to quote."""
    lines = str(error).strip().splitlines()
    return lines[0][:200].rstrip(".") if lines else type(error).__name__


def describe_error(error: Exception) -> str:
    """Format any error as one line for the user."""
    if isinstance(error, McError):
        return str(error)
    if isinstance(error, OSError):
        subject = f"{error.filename}: " if error.filename else ""
        advice = " Free some space, or run `mc clean`." if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
        return f"{subject}{error.strerror or error}.{advice}"
    return f"{type(error).__name__}: {error}"

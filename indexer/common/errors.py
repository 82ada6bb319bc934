"""The errors that reach the user as one line, with no traceback."""

import errno
import os


class McError(Exception):
    """A failure whose message says what to do about it."""


class UsageError(McError):
    """The request itself is wrong."""


class CorruptStoreError(Exception):
    """A part of the index cannot be used. It derives from the disk, so it can be rebuilt."""


class SkippedFileError(Exception):
    """The file is not indexed; the message says why."""


class TransientError(McError):
    """The system is short of something for now. Nothing is damaged, and the same request can work later."""


# SQLite, tantivy, Chroma and git each wrap a system error in their own way, but all keep its wording.
_TRANSIENT_WORDING = (
    *map(os.strerror, (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS, errno.ENOLCK, errno.EAGAIN)),
    *map(os.strerror, (errno.EIO, errno.EBUSY, errno.ESTALE, errno.ETIMEDOUT, errno.ENOSPC, errno.EDQUOT)),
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


def as_transient(error: BaseException, subject: object) -> TransientError | None:
    """The error to report, if this one tells of the system's present state and nothing about `subject`."""
    if isinstance(error, TransientError):
        return error
    if isinstance(error, MemoryError):
        error = OSError(errno.ENOMEM, os.strerror(errno.ENOMEM))
    wording = getattr(error, "strerror", None) or str(error)  # Not a file's name, which could say anything.
    for cause in _TRANSIENT_WORDING:
        if cause in wording:
            return TransientError(f"Could not use {subject} just now ({cause}). Try again.")
    return None


def raise_if_transient(error: BaseException, subject: object) -> None:
    """Raise a transient error, lest a handler take `subject` to be missing, unreadable or damaged."""
    if transient := as_transient(error, subject):
        raise transient from None


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote in one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:200].rstrip(".") if lines else type(error).__name__


def describe_error(error: Exception) -> str:
    """An error as one line for the user."""
    if isinstance(error, McError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or 'the system reports'}: {error.strerror or error}."
    return f"{type(error).__name__}: {error}"

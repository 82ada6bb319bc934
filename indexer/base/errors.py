"""The errors that reach the user as one line, with no traceback."""


class McError(Exception):
    """A failure whose message says what to do about it."""


class UsageError(McError):
    """The request itself is wrong."""


class DamagedStore(Exception):
    """A part of the index cannot be used. It derives from the disk, so it can be rebuilt."""


class Skipped(Exception):
    """The file is not indexed; the message says why."""

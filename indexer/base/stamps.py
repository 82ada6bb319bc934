"""Tells from one `stat` call whether a file may have changed."""

import os
import time

from indexer.base.errors import raise_if_transient

# Size, mtime, ctime and inode. No program can set ctime, so a disguised edit still shows.
Stamp = tuple[int, int, int, int]
UNSETTLED: Stamp = (-1, 0, 0, 0)
TICK = 20_000_000  # File times lag the clock by up to this many nanoseconds.


def stamp(path: str, now: int, follow_links: bool = True) -> Stamp | None:
    """A stamp that vouches for whatever was read since `now`; None for a missing path.

    UNSETTLED if the path changed since, or so shortly before that another write could get the same times.
    """
    try:
        status = os.stat(path, follow_symlinks=follow_links)
    except OSError as error:
        raise_if_transient(error, path)
        return None
    changed = status.st_ctime_ns
    tick = TICK if changed % 10_000_000 else 2_000_000_000  # Round times mean a coarse clock.
    if now - tick < changed < time.time_ns() + tick:  # A time far ahead is another machine's clock.
        return UNSETTLED
    return (status.st_size, status.st_mtime_ns, changed, status.st_ino)

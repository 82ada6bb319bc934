"""Tells from one `stat` call whether a file may have changed."""

import os
import re
import time
from pathlib import Path

import psutil

from indexer.common.errors import McError, raise_if_transient

# Size, mtime, ctime and inode. No program can set ctime, so a disguised edit still shows.
Stamp = tuple[int, int, int, int]
RACY_STAMP: Stamp = (-1, 0, 0, 0)
CLOCK_TICK_NS = 20_000_000  # File times lag the clock by up to this many nanoseconds.


def file_stamp(path: str, now: int, follow_links: bool = True) -> Stamp | None:
    """A stamp that vouches for whatever was read since `now`; None for a missing path.

    UNSETTLED if the path changed since, or so shortly before that another write could get the same times.
    """
    try:
        status = os.stat(path, follow_symlinks=follow_links)
    except OSError as error:
        raise_if_transient(error, path)
        return None
    changed = status.st_ctime_ns
    tick = CLOCK_TICK_NS if changed % 10_000_000 else 2_000_000_000  # Round times mean a coarse clock.
    if now - tick < changed < time.time_ns() + tick:  # A time far ahead is another machine's clock.
        return RACY_STAMP
    return (status.st_size, status.st_mtime_ns, changed, status.st_ino)


_LOCAL = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"}
_NETWORK = {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "ceph", "lustre", "gpfs", "fuse.sshfs"}


def is_on_local_disk(root: Path) -> bool:
    """Whether the root and every mount inside it are on Linux file systems that only this machine writes."""
    mounts = _mounts()
    inside = {kind for place, kind in mounts.items() if place.is_relative_to(root)}
    return _kind_at(root, mounts) in _LOCAL and inside <= _LOCAL


def is_on_network_disk(path: Path) -> bool:
    return _kind_at(path.resolve(), _mounts()) in _NETWORK


def _mounts() -> dict[Path, str]:
    return {Path(disk.mountpoint): disk.fstype for disk in psutil.disk_partitions(all=True)}


def _kind_at(path: Path, mounts: dict[Path, str]) -> str:
    return next((mounts[place] for place in (path, *path.parents) if place in mounts), "")


_LEAST_FREE_BYTES = 2_000_000


def make_private_folder(path: Path) -> Path:
    """Create a folder that only its owner can enter."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def write_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Leave either the old bytes or the new ones, whenever the process dies."""
    temporary = path.with_name(f".mc-{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def check_disk_space(path: Path, failure: Exception) -> None:
    """Name a full disk as the cause of a failure. Each library reports it in its own way, or not at all."""
    space = os.statvfs(path)
    if space.f_bavail * space.f_frsize < _LEAST_FREE_BYTES or re.search(
        "No space left|disk is full", str(failure)
    ):
        raise McError(f"The disk that holds {path} is full. Free some space, or run `mc clean`.")

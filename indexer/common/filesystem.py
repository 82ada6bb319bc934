"""File system operations: safe writes, change detection by `stat`, and the type of a disk."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from indexer.common.errors import McError, raise_if_transient

# A file's size, mtime, ctime and inode. No program can set ctime, so an edit that restores mtime still shows.
Stamp = tuple[int, int, int, int]
# As in git, a file is racy if it changed so recently that another write could leave the same timestamps.
RACY_STAMP: Stamp = (-1, 0, 0, 0)
CLOCK_TICK_NS = 20_000_000  # File times lag the system clock by up to this much.
_COARSE_CLOCK_TICK_NS = 2_000_000_000  # As on FAT.

_MIN_FREE_BYTES = 2_000_000
_LOCAL_TYPES = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"}
_NETWORK_TYPES = {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "ceph", "lustre", "gpfs", "fuse.sshfs"}


def make_private_folder(path: Path) -> Path:
    """Create a folder that only its owner can enter, and return it."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def write_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Write a file so that a crash leaves either the old content or the new."""
    temporary = temporary_sibling(path)
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        error.filename = str(path)  # A failed write names no file, and a failed open names the temporary one.
        raise
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def update_lock(file: Path) -> Iterator[None]:
    """Create the file's folder, and keep other updates out while the block reads and rewrites the file."""
    from filelock import FileLock  # Slow to import, and most commands only read.

    lock_file = make_private_folder(file.parent) / f".{file.name}.lock"
    with FileLock(lock_file):
        try:
            yield
        finally:
            lock_file.unlink(missing_ok=True)  # Safe while held: filelock retries if it locks a deleted file.


def temporary_sibling(path: Path) -> Path:
    """Return an unused path in the same folder, from which a file can be renamed into place."""
    return path.with_name(f".mc-{os.urandom(6).hex()}.tmp")


def is_temporary_name(name: str) -> bool:
    """Return whether a name came from `temporary_sibling`. A killed process can leave such a file behind."""
    return bool(re.fullmatch(r"\.mc-[0-9a-f]{12}\.tmp", name))


def raise_if_disk_full(path: Path, failure: Exception) -> None:
    """Raise a clear error if a full disk caused the failure. Libraries report that inconsistently."""
    space = os.statvfs(path)
    is_full = space.f_bavail * space.f_frsize < _MIN_FREE_BYTES
    if is_full or re.search("No space left|disk is full", str(failure)):
        raise McError(f"The disk that holds {path} is full. Free some space, or run `mc clean`.")


def file_stamp(path: str, now: int, follow_links: bool = True) -> Stamp | None:
    """Return a stamp that is valid for any content read since `now`, or None if the path is missing.

    The result is `RACY_STAMP` if the path changed after `now`, or within one clock tick before it.
    """
    try:
        status = os.stat(path, follow_symlinks=follow_links)
    except OSError as error:
        raise_if_transient(error, path)
        return None
    ctime = status.st_ctime_ns
    # A round time suggests a coarse clock.
    tick = CLOCK_TICK_NS if ctime % 10_000_000 else _COARSE_CLOCK_TICK_NS
    if now - tick < ctime < time.time_ns() + tick:  # A time far in the future is another machine's clock.
        return RACY_STAMP
    return (status.st_size, status.st_mtime_ns, ctime, status.st_ino)


def sizes_and_ctimes(
    root: Path, paths: Iterable[str], follow_links: bool = True
) -> dict[str, tuple[int, int]]:
    """Return the size and change time of each path that exists, to compare with a later call's."""
    stats = {}
    for path in paths:
        with suppress(OSError):
            status = os.stat(os.path.join(root, path), follow_symlinks=follow_links)
            stats[path] = (status.st_size, status.st_ctime_ns)
    return stats


def is_on_local_disk(root: Path) -> bool:
    """Return whether the root and all mounts inside it are Linux file systems that only this machine writes."""
    mounts = _mount_types()
    inner_types = {kind for mount_point, kind in mounts.items() if mount_point.is_relative_to(root)}
    return _type_at(root, mounts) in _LOCAL_TYPES and inner_types <= _LOCAL_TYPES


def is_on_network_disk(path: Path) -> bool:
    return _type_at(path.resolve(), _mount_types()) in _NETWORK_TYPES


def _mount_types() -> dict[Path, str]:
    import psutil

    return {Path(disk.mountpoint): disk.fstype for disk in psutil.disk_partitions(all=True)}


def _type_at(path: Path, mounts: dict[Path, str]) -> str:
    return next((mounts[folder] for folder in (path, *path.parents) if folder in mounts), "")

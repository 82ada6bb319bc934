"""What kind of file system holds a path."""

from pathlib import Path

import psutil

_LOCAL = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"}
_NETWORK = {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "ceph", "lustre", "gpfs", "fuse.sshfs"}


def is_wholly_local(root: Path) -> bool:
    """Whether the root and every mount inside it are on Linux file systems that only this machine writes."""
    mounts = _mounts()
    inside = {kind for place, kind in mounts.items() if place.is_relative_to(root)}
    return _kind_at(root, mounts) in _LOCAL and inside <= _LOCAL


def is_on_network(path: Path) -> bool:
    return _kind_at(path.resolve(), _mounts()) in _NETWORK


def _mounts() -> dict[Path, str]:
    return {Path(disk.mountpoint): disk.fstype for disk in psutil.disk_partitions(all=True)}


def _kind_at(path: Path, mounts: dict[Path, str]) -> str:
    return next((mounts[place] for place in (path, *path.parents) if place in mounts), "")

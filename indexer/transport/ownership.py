"""Which index folder this machine may use, where several machines share one home.

A root has the folder `v1`, and `v1-2`, `v1-3` and so on while other machines hold those before. The
locks decide, not a host's name, so a laptop that is renamed or a cache that is restored keeps its index.
"""

import itertools
import time
from pathlib import Path

from indexer.common.environment import machine_id
from indexer.common.folders import index_folder
from indexer.transport import wire

SERVICE_MODULE = "indexer.service"
_PATIENCE = 1  # Seconds for which a service that is starting or ending may not look like one.


def folders_of(root: Path) -> list[Path]:
    """The root's first folder, and the further ones that exist."""
    first = index_folder(root)
    return [first, *sorted(first.parent.glob(f"{first.name}-*"))]


def own_folder(root: Path) -> Path:
    """The folder that a service of this machine holds, or else the first that no other machine does."""
    for folder in folders_of(root):
        if local_owner(folder):
            return folder
    first = index_folder(root)
    further = (first.with_name(f"{first.name}-{number}") for number in itertools.count(2))
    return next(folder for folder in itertools.chain([first], further) if not is_held_elsewhere(folder))


def local_owner(folder: Path) -> int | None:
    """The pid in the folder's lock, if on this machine that process is the folder's service."""
    pid = wire.owner(folder)
    if pid is None or pid <= 0:
        return None
    import psutil

    try:
        process = psutil.Process(pid)
        is_service = SERVICE_MODULE in process.cmdline() and folder.samefile(process.cwd())
    except (psutil.Error, FileNotFoundError):
        return None
    return pid if is_service else None


def is_held_elsewhere(folder: Path) -> bool:
    deadline = time.monotonic() + _PATIENCE
    while wire.owner(folder) is not None and not local_owner(folder):
        if time.monotonic() > deadline:
            return True
        time.sleep(0.02)
    return False


def was_used_elsewhere(folder: Path) -> bool:
    """Whether another machine served the folder last. Its root may then exist only there."""
    try:
        return (folder / wire.MACHINE).read_text() not in ("", machine_id())
    except FileNotFoundError:
        return False

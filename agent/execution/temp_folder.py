"""Temporary folders for child processes. Each is locked while in use, so that `mc clean` can find the others."""

import fcntl
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from indexer.common.filesystem import make_private_folder
from indexer.common.paths import real_path

_PREFIX = "mc-sandbox-"


class TempFolder:
    def __init__(self) -> None:
        self.path = real_path(Path(tempfile.mkdtemp(prefix=_PREFIX)))  # Only mc writes directly in this one.
        lock = os.open(self.path, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
        self._finalizer = weakref.finalize(self, _remove_and_unlock, self.path, lock)
        # The name is short because sockets are created in it, and their paths have a length limit.
        self.tmpdir = make_private_folder(self.path / "t")

    def close(self) -> None:
        self._finalizer()


def remove_abandoned_folders() -> None:
    """Remove this user's temporary folders whose mc was killed."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/t"):  # With no `t`, it is not locked yet.
        with suppress(OSError):
            lock = os.open(folder.parent, os.O_RDONLY | os.O_NOFOLLOW)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.fstat(lock).st_uid == os.getuid():
                    remove_tree(folder.parent)
            finally:
                os.close(lock)


def _remove_and_unlock(folder: Path, lock: int) -> None:
    remove_tree(folder)
    os.close(lock)


def remove_tree(folder: Path) -> None:
    """Remove a folder, with the read-only subfolders that Go and overlayfs create."""
    for parent, names, _ in os.walk(folder):
        for subfolder in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not subfolder.is_symlink():
                    subfolder.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)

"""Keep a root's user data with its folder when that is renamed, and keep its trust from any other folder.

The data is stored under a root's path. A folder's *identity*, its inode and birth time, survives a rename, and no
other folder has it. Two small files record the identity at each root, and the root of each identity.
"""

import json
import os
import shutil
import struct
import sys
from contextlib import suppress
from pathlib import Path

from indexer.common.filesystem import make_private_folder, write_atomically
from indexer.common.folders import app_folder, root_key
from indexer.common.paths import real_path, subfolders

_GRANTS = ("trust/{}", "approvals/{}.txt")
_OTHER_DATA = ("conversations/{}", "undo/{}", "notes/{}.md", "sources/{}.json", "roots/{}.json")
_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX_LAYOUT = struct.Struct("I76xqI164x")  # The mask, and the birth time's seconds and nanoseconds.


def follow_move(root: Path) -> None:
    """Give a root the data that its folder had under another path, and no grant that another folder was given."""
    if not os.path.isdir(root):
        return
    status = root.stat()
    stamp = f"{status.st_ino}-{status.st_ctime_ns}"
    former, _, former_stamp = _read(root_key(root)).partition(" ")
    if stamp == former_stamp:  # This spares most commands the import of ctypes.
        return
    identity = _identity(root)
    if identity != former:
        with suppress(OSError):  # In a container, a folder of the image is born anew at its first change.
            os.chown(root, -1, -1)
        identity = _identity(root)
    if identity != former:
        _change_owner(root, former, identity)
    with suppress(OSError):  # A command that only reads must work where nothing can be stored.
        _write(identity, str(root))
        _write(root_key(root), f"{identity} {stamp}")


def _change_owner(root: Path, former: str, identity: str) -> None:
    old_root = Path(_read(identity) or root)
    is_still_there = _identity(old_root) == identity and real_path(old_root) == old_root  # As with a mount.
    was_moved = "-" in identity and not is_still_there  # An inode alone may be a deleted folder's.
    aside = _records_folder() / (former or f"before-{identity}")
    if was_moved or (former and former in map(_identity, subfolders(root.parent))):
        # The data here is another folder's. It is set aside until mc is run in that folder.
        _transfer(root, aside, (*_GRANTS, *_OTHER_DATA), move=True)
        _write(aside.name, str(aside))
        _write(root_key(aside), former)
    elif former:  # It may be a new clone of the same project, or a backup, so it keeps the rest.
        _transfer(root, aside, _GRANTS, move=True)
    if was_moved:
        if _read(root_key(old_root)).partition(" ")[0] == identity:
            _transfer(old_root, root, (*_GRANTS, *_OTHER_DATA), move=True)
            _write(root_key(old_root), "")
        else:  # Another folder has used the data since.
            _transfer(old_root, root, _OTHER_DATA, move=False)
            _transfer(_records_folder() / identity, root, _GRANTS, move=True)


def _transfer(old_root: Path, root: Path, patterns: tuple[str, ...], move: bool) -> None:
    for pattern in patterns:
        source, target = _data_path(pattern, old_root), _data_path(pattern, root)
        with suppress(FileNotFoundError):
            if move:
                source.replace(target)
            else:
                (shutil.copytree if source.is_dir() else shutil.copy2)(source, target)
            for file in [target] if target.suffix == ".json" else target.glob("*.json"):
                _rewrite_root(file, root)


def _rewrite_root(file: Path, root: Path) -> None:
    status = file.stat()
    with suppress(ValueError, TypeError):  # Its reader reports that it is damaged.
        write_atomically(file, json.dumps(json.loads(file.read_bytes()) | {"root": str(root)}).encode())
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))  # Conversations are ordered by this.


def _identity(folder: Path) -> str:
    """Return "INODE-BIRTH", or "INODE" if the disk keeps no birth times, or "" if there is no such folder."""
    try:
        status = folder.stat()
    except OSError:
        return ""
    birth = _linux_birth_time(folder) if sys.platform == "linux" else getattr(status, "st_birthtime", 0)
    return f"{status.st_ino}-{birth}" if birth else str(status.st_ino)


def _linux_birth_time(folder: Path) -> int:
    import ctypes  # Python has no `statx`.

    result = ctypes.create_string_buffer(_STATX_LAYOUT.size)
    with suppress(AttributeError):  # Nor has an old C library.
        ctypes.CDLL(None).statx(_AT_FDCWD, os.fsencode(folder), 0, _STATX_BTIME, result)
    mask, seconds, nanoseconds = _STATX_LAYOUT.unpack(result.raw)
    return int(seconds * 10**9 + nanoseconds) if mask & _STATX_BTIME else 0


def _data_path(pattern: str, root: Path) -> Path:
    return app_folder("data") / pattern.format(root_key(root))


def _records_folder() -> Path:
    return app_folder("data") / "identities"


def _read(name: str) -> str:
    with suppress(OSError):
        return os.fsdecode((_records_folder() / name).read_bytes())
    return ""


def _write(name: str, text: str) -> None:
    if _read(name) != text:
        write_atomically(make_private_folder(_records_folder()) / name, os.fsencode(text))

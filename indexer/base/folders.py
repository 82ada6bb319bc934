"""Where config, caches and user data live."""

import hashlib
import os
import re
from pathlib import Path
from typing import Literal

from indexer.base.errors import McError

# Raise it when the layout of an index folder changes. Each format has its own folder.
INDEX_FORMAT = 1
_LEAST_FREE_BYTES = 2_000_000


def folder(kind: Literal["config", "cache", "data"]) -> Path:
    if home := os.environ.get("MC_HOME"):
        return Path(home).expanduser().absolute() / kind
    import platformdirs

    path: Path = getattr(platformdirs, f"user_{kind}_path")("mini-cursor")
    return path


def config_file() -> Path:
    return folder("config") / "config.toml"


def root_key(root: Path) -> str:
    """A file name that stands for one repository."""
    readable = re.sub(r"[^A-Za-z0-9_-]", "_", root.name)[:24]
    return f"{readable}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}"


def indexes_folder() -> Path:
    return folder("cache") / "indexes"


def index_folder(root: Path) -> Path:
    return indexes_folder() / root_key(root) / f"v{INDEX_FORMAT}"


def sources_folder() -> Path:
    """Where mc writes the folders that it indexes for `dependencies`, `commits` and `conversations`."""
    return (folder("cache") / "sources").resolve()


def vector_cache_file() -> Path:
    return folder("cache") / f"vectors-v{INDEX_FORMAT}.sqlite"


def make_private(path: Path) -> Path:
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

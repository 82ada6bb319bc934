"""Where config, caches and user data live."""

import hashlib
import os
import re
from pathlib import Path
from typing import Literal


def app_folder(kind: Literal["config", "cache", "data"]) -> Path:
    if home := os.environ.get("MC_HOME"):
        return Path(home).expanduser().absolute() / kind
    import platformdirs

    path: Path = getattr(platformdirs, f"user_{kind}_path")("mini-cursor")
    return path


def config_file() -> Path:
    return app_folder("config") / "config.toml"


def root_key(root: Path) -> str:
    """A file name that stands for one repository."""
    readable = re.sub(r"[^A-Za-z0-9_-]", "_", root.name)[:24]
    return f"{readable}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}"


def indexes_folder() -> Path:
    return app_folder("cache") / "indexes"


def index_folder(root: Path) -> Path:
    return indexes_folder() / root_key(root) / "index"


def sources_folder() -> Path:
    """Where mc writes the folders that it indexes for `dependencies`, `commits` and `conversations`."""
    return (app_folder("cache") / "sources").resolve()


def vector_cache_file() -> Path:
    return app_folder("cache") / "vectors-v1.sqlite"

"""Spares a restart the reading of whole stores: files that nobody has touched since they were sound still are."""

import json
import os
from pathlib import Path

SAVED_TREE = "tree.pickle"
_SEAL = "seal.json"
_SEALED = ("catalog.sqlite", "catalog.sqlite-wal", "keywords/*/*", SAVED_TREE)


def seal(folder: Path) -> None:
    (folder / _SEAL).write_text(_state(folder))


def break_seal(folder: Path) -> bool:
    """Whether the stores are as a service left them when it stopped in good order."""
    try:
        recorded = (folder / _SEAL).read_bytes()
    except FileNotFoundError:
        return False
    (folder / _SEAL).unlink()
    return recorded == _state(folder).encode()


def _state(folder: Path) -> str:
    files = sorted(file for pattern in _SEALED for file in folder.glob(pattern))
    found = zip(files, map(os.stat, files), strict=True)
    return json.dumps(
        [(file.name, status.st_size, status.st_ctime_ns, status.st_ino) for file, status in found]
    )

"""What client and service agree on: the files in an index folder, and JSON lines over its socket.

A request is {"identity", "operation", "arguments"}. Replies are any number of {"progress"},
{"notice"} and {"changed"}, then one of {"result"}, {"error", "usage"} and {"outdated"}.
"""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import indexer
from indexer.base.folders import config_file

SOCKET, LOCK, LOG, SUMMARY = "socket", "lock", "service.log", "summary.json"
ALREADY_RUNNING = 3  # The exit status of a service that found the lock taken.
_SERVICE_VARIABLES = ("MC_MAX_FILE_SIZE", "MC_VECTOR_CACHE_SIZE", "MC_CHROMA_", "MC_EMBEDDING_")

Reply = dict[str, Any]  # `indexer.api` gives each kind its type.


def encode(message: Mapping[str, object]) -> bytes:
    """The standard `json`, unlike faster ones, carries the lone surrogates of odd file names."""
    return json.dumps(message, default=vars).encode() + b"\n"


def read_summary(folder: Path) -> Reply:
    """The figures that the folder's service last recorded; empty if there are none."""
    try:
        return dict(json.loads((folder / SUMMARY).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def identity() -> str:
    """Differs after an upgrade or a change of settings, and a running service then makes way."""
    files = [file for file in (Path(indexer.__file__), config_file()) if file.exists()]
    stamps = [(str(file), file.stat().st_mtime_ns) for file in files]
    variables = sorted(item for item in os.environ.items() if item[0].startswith(_SERVICE_VARIABLES))
    return hashlib.sha256(ascii((indexer.__version__, stamps, variables)).encode()).hexdigest()


@contextmanager
def socket_address(folder: Path) -> Iterator[str]:
    """A socket's address holds about 100 bytes, so a long path is reached through a short link."""
    if len(os.fsencode(folder / SOCKET)) < 100:
        yield str(folder / SOCKET)
        return
    import tempfile

    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        os.symlink(folder, f"{short}/i")
        yield f"{short}/i/{SOCKET}"


def owner(folder: Path) -> int | None:
    """The pid of the service that holds the folder's lock."""
    try:
        with (folder / LOCK).open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(lock.read())
    except (FileNotFoundError, ValueError):
        pass
    return None

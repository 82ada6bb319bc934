"""What client and service agree on: the files in an index folder, and JSON lines over its socket.

A request is {"identity", "operation", "arguments"}. Replies are any number of {"progress"},
{"notice"} and {"changed"}, then one of {"result"}, {"error", "usage"} and {"outdated"}.
A service also answers the clients of older versions, so only ever add to a request or a result.
"""

import fcntl
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict

import indexer
from indexer.common.environment import PACKAGE_FOLDER, child_environment
from indexer.common.folders import config_file

SOCKET = "socket"
LOCK = "lock"
LOG = "service.log"
SUMMARY = "summary.json"
MACHINE = "machine"
ALREADY_RUNNING = 3  # The exit status of a service that found the lock taken.
_LONGEST_ADDRESS = 100

Reply = dict[str, Any]  # `indexer.api` gives each kind its type.


class Identity(TypedDict):
    """A process's copy of mc and the sources of its settings. From these a service decides to make way."""

    version: str
    package: str
    installed_at: int
    config: str
    variables: dict[str, str]


def identity() -> Identity:
    try:
        installed_at = (PACKAGE_FOLDER / "__init__.py").stat().st_mtime_ns
    except FileNotFoundError:  # An upgrade moved mc. Whatever service runs is at least as new.
        installed_at = 0
    inherited = child_environment(credentials=True)
    return Identity(
        version=indexer.__version__,
        package=str(PACKAGE_FOLDER),
        installed_at=installed_at,
        config=str(config_file()),
        variables={name: value for name, value in inherited.items() if name.startswith("MC_")},
    )


def encode(message: Mapping[str, object]) -> bytes:
    """The standard `json`, unlike faster ones, carries the lone surrogates of odd file names."""
    return json.dumps(message, default=vars).encode() + b"\n"


@contextmanager
def socket_address(folder: Path) -> Iterator[str]:
    """A socket's address is short, so a long path is reached through a link."""
    if len(os.fsencode(folder / SOCKET)) < _LONGEST_ADDRESS:
        yield str(folder / SOCKET)
        return
    import tempfile

    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        os.symlink(folder, f"{short}/i")
        yield f"{short}/i/{SOCKET}"


def owner(folder: Path) -> int | None:
    """The pid in the folder's lock, if that is held. It may be a pid of another machine."""
    try:
        with (folder / LOCK).open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(lock.read())
    except (FileNotFoundError, ValueError):
        pass
    return None


def read_summary(folder: Path) -> dict[str, Any]:
    """The figures that the folder's service last recorded; empty if there are none."""
    try:
        return dict(json.loads((folder / SUMMARY).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}

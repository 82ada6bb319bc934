"""Connects to the service, and starts and stops its process."""

import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from indexer.common.environment import child_environment
from indexer.common.errors import McError, raise_if_transient
from indexer.common.filesystem import check_disk_space, make_private_folder
from indexer.common.roots import needs_confirmation, require_root
from indexer.transport import wire
from indexer.transport.ownership import SERVICE_MODULE, folders_of, local_owner, own_folder

if TYPE_CHECKING:
    from subprocess import Popen

_SILENCE_LIMIT = 30  # A working service reports several times a second.
_START_LIMIT = 30
_UNREACHABLE_LIMIT = 5
_STOP_LIMIT = 5
_MOST_FAILED_STARTS = 3
_LONGEST_FOLDER = 470


class Connection(NamedTuple):
    socket: socket.socket
    folder: Path


def connect(root: Path) -> Connection | None:
    """A connection to this machine's service of the root, if one listens."""
    for folder in folders_of(root):
        endpoint = socket.socket(socket.AF_UNIX)
        endpoint.settimeout(_SILENCE_LIMIT)
        try:
            with wire.socket_address(folder) as address:
                endpoint.connect(address)
        except OSError as error:
            endpoint.close()
            if not isinstance(error, BlockingIOError):  # A frozen service's queue is full.
                raise_if_transient(error, "the index service")
        else:
            return Connection(endpoint, folder)
    return None


def is_running(root: Path) -> bool:
    connection = connect(root)
    if connection:
        connection.socket.close()
    return connection is not None


def start_service(root: Path, erase: bool) -> Connection:
    """Start the service, or wait for one that another client is starting."""
    folder = own_folder(root)
    _check_can_serve(root, folder)
    began = time.monotonic()
    process = None
    failures = 0
    holder = None
    held_since = began
    while (connection := connect(root)) is None:
        now = time.monotonic()
        pid = wire.owner(folder)
        if pid != holder:
            holder = pid
            held_since = now
        if pid is not None and now - held_since > _UNREACHABLE_LIMIT:
            stop_service(folder)  # Its socket is gone, unless another machine was quicker to the lock.
            folder = own_folder(root)
        elif pid is None and (process is None or process.poll() is not None):
            if process and process.returncode != wire.ALREADY_RUNNING:
                failures += 1
            process = _spawn(root, folder, erase)
        if failures == _MOST_FAILED_STARTS or now - began > _START_LIMIT:
            failure = McError(f"The index service did not start. See {folder / wire.LOG}.")
            check_disk_space(folder, failure)
            raise failure
        time.sleep(0.005)
    return connection


def stop_service(folder: Path) -> bool:
    """End this machine's service of an index folder, and wait for it. Returns whether one was running."""
    pid = local_owner(folder)
    if pid is None:
        return False
    for ending in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.kill(pid, ending)
        deadline = time.monotonic() + _STOP_LIMIT
        while time.monotonic() < deadline:
            if wire.owner(folder) != pid:
                return True
            time.sleep(0.01)
    return True


def _check_can_serve(root: Path, folder: Path) -> None:
    require_root(root)
    if needs_confirmation(root):
        raise McError(f"{root} holds your whole home folder. Go to a project, or run `mc index` here.")
    if len(os.fsencode(folder)) > _LONGEST_FOLDER:
        raise McError(f"The index's path is over SQLite's limit of {_LONGEST_FOLDER} bytes. Shorten MC_HOME.")
    if not os.path.exists(sys.executable):
        raise McError("This copy of mc was removed while it ran. Restart the program.")


def _spawn(root: Path, folder: Path, erase: bool) -> "Popen[bytes]":
    import subprocess  # A warm search starts nothing.

    command = [sys.executable, "-P", "-m", SERVICE_MODULE, str(root)]
    if erase:
        command.append("--erase")
    make_private_folder(folder.parent)
    with (make_private_folder(folder) / wire.LOG).open("a") as log:
        return subprocess.Popen(
            command,
            cwd=folder,  # Chroma reads `.env` in its current folder, so this is not the repository.
            env=child_environment(credentials=True),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

"""Starts and stops the process of the service, and connects to it."""

import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from indexer.base.errors import McError
from indexer.base.folders import check_disk_space, make_private
from indexer.base.roots import needs_confirmation
from indexer.transport import wire

_SILENCE_LIMIT = 30  # A working service reports several times a second.
_START_LIMIT = 30
_UNREACHABLE_LIMIT = 5
_LONGEST_FOLDER = 470


def connect(folder: Path) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(_SILENCE_LIMIT)
    try:
        with wire.socket_address(folder) as address:
            connection.connect(address)
    except OSError:
        connection.close()
        return None
    return connection


def start_service(root: Path, folder: Path, erase: bool) -> socket.socket:
    import subprocess

    from indexer.base.settings import load_settings

    if not root.is_dir():
        raise McError(f"{root} no longer exists. `mc clean` deletes its index.")
    if needs_confirmation(root):
        raise McError(f"{root} holds your whole home folder. Go to a project, or run `mc index` here.")
    if len(os.fsencode(folder)) > _LONGEST_FOLDER:
        raise McError(f"The index's path is over SQLite's limit of {_LONGEST_FOLDER} bytes. Shorten MC_HOME.")
    load_settings()  # A mistake in them is reported here, where the user can see it.
    make_private(folder.parent)
    command = [sys.executable, "-P", "-m", "indexer.service", str(root), *["--erase"] * erase]
    # Chroma reads `.env` in its current folder, so the service stays out of the repository.
    home = {"MC_HOME": str(folder.parents[3])} if os.environ.get("MC_HOME") else {}
    process, began = None, time.monotonic()
    held_by, held_since, failures = None, began, 0
    while (connection := connect(folder)) is None:
        pid, now = wire.owner(folder), time.monotonic()
        if pid != held_by:
            held_by, held_since = pid, now
        if pid and now - held_since > _UNREACHABLE_LIMIT:  # Its socket is gone.
            stop_service(folder)
        elif not pid and (process is None or process.poll() is not None):
            failures += process is not None and process.returncode != wire.ALREADY_RUNNING
            with (make_private(folder) / wire.LOG).open("a") as log:
                process = subprocess.Popen(
                    command,
                    cwd=folder,
                    env=os.environ | home,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
        if failures > 2 or now - began > _START_LIMIT:
            failure = McError(f"The index service did not start. See {folder / wire.LOG}.")
            check_disk_space(folder, failure)
            raise failure
        time.sleep(0.005)
    return connection


def stop_service(folder: Path) -> bool:
    """End the service that owns an index folder, and wait for it. Returns whether one was running."""
    pid = wire.owner(folder)
    for how in (signal.SIGTERM, signal.SIGKILL):
        if pid is None or wire.owner(folder) != pid:
            break
        with suppress(ProcessLookupError):
            os.kill(pid, how)
        deadline = time.monotonic() + 5
        while wire.owner(folder) == pid and time.monotonic() < deadline:
            time.sleep(0.01)
    return pid is not None

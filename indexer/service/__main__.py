"""Starts the service: `python -m indexer.service ROOT [--erase]`, run in the index folder."""

import fcntl
import gc
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

from indexer import transport
from indexer.common.environment import machine_id
from indexer.service.lifecycle import error_reply, reject

_MAX_LOG_BYTES = 1_000_000
_FIRST_CLIENT_TIMEOUT = 5
# With Python's first threshold, collections take over half of `mc impact`. The low ones free dropped graphs soon.
_GC_THRESHOLDS = (100_000, 1, 1)


def main() -> None:
    gc.set_threshold(*_GC_THRESHOLDS)
    os.umask(0o077)
    folder = Path.cwd()
    _take_lock()
    if os.fstat(2).st_size > _MAX_LOG_BYTES:
        os.ftruncate(2, 0)
    Path(transport.SOCKET_FILE).unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(transport.SOCKET_FILE)
    listener.listen(128)
    try:
        from indexer.service.server import Server  # Slow to import, so only the lock's owner does it.

        Path(transport.MACHINE_FILE).write_text(machine_id())
        server = Server(Path(sys.argv[1]), folder, erase="--erase" in sys.argv[2:])
    except Exception as error:
        _reject_waiting_clients(listener, error_reply(error, folder))
        sys.exit(1)
    gc.freeze()
    server.lifecycle.serve(listener, server.handle)


def _take_lock() -> None:
    """Hold the folder's lock until the process exits, and write the pid that `transport.lock_owner` reads."""
    lock = os.open(transport.LOCK_FILE, os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        sys.exit(transport.ALREADY_RUNNING)
    os.pwrite(lock, f"{os.getpid():<10}".encode(), 0)


def _reject_waiting_clients(listener: socket.socket, reply: transport.Reply) -> None:
    """Tell clients why the service cannot start. They would treat silence as a crash, and erase the index."""
    listener.settimeout(_FIRST_CLIENT_TIMEOUT)
    with suppress(OSError):
        connection, _ = listener.accept()
        os.unlink(transport.SOCKET_FILE)
        listener.setblocking(False)
        while True:
            reject(connection, reply)
            connection, _ = listener.accept()


if __name__ == "__main__":
    main()

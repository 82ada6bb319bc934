"""Start-up of the service: `python -m indexer.service ROOT [--erase]`, in the index folder."""

import fcntl
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

from indexer.common.environment import machine_id
from indexer.service.failures import error_reply, turn_away
from indexer.transport import wire

_LOG_LIMIT = 1_000_000
_CLIENT_WAIT = 5


def main() -> None:
    os.umask(0o077)
    folder = Path.cwd()
    _take_lock()
    if os.fstat(2).st_size > _LOG_LIMIT:
        os.ftruncate(2, 0)
    Path(wire.SOCKET).unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(wire.SOCKET)
    listener.listen(128)
    try:
        from indexer.service.server import Server  # Only the winner of the lock pays for this.

        Path(wire.MACHINE).write_text(machine_id())
        server = Server(Path(sys.argv[1]), folder, erase="--erase" in sys.argv[2:])
    except Exception as error:
        _report_to_clients(listener, error_reply(error, folder))
        sys.exit(1)
    server.serve(listener)


def _take_lock() -> None:
    """The lock is held until the process ends."""
    lock = os.open(wire.LOCK, os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        sys.exit(wire.ALREADY_RUNNING)
    os.pwrite(lock, f"{os.getpid():<10}".encode(), 0)


def _report_to_clients(listener: socket.socket, reply: wire.Reply) -> None:
    """Say why the service cannot start. A client would take silence for a crash, and have the index erased."""
    listener.settimeout(_CLIENT_WAIT)
    with suppress(OSError):
        first, _ = listener.accept()
        os.unlink(wire.SOCKET)
        listener.setblocking(False)
        turn_away(first, reply)
        while True:
            waiting, _ = listener.accept()
            turn_away(waiting, reply)


if __name__ == "__main__":
    main()

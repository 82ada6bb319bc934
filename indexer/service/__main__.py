"""Start-up of the service: `python -m indexer.service ROOT [--erase]`, in the index folder."""

import fcntl
import os
import socket
import sys
from pathlib import Path

from indexer.transport import wire

_LOG_LIMIT = 1_000_000


def main() -> None:
    os.umask(0o077)
    lock = os.open(wire.LOCK, os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        sys.exit(wire.ALREADY_RUNNING)
    os.pwrite(lock, f"{os.getpid():<10}".encode(), 0)
    if os.fstat(2).st_size > _LOG_LIMIT:
        os.ftruncate(2, 0)
    Path(wire.SOCKET).unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(wire.SOCKET)
    listener.listen(128)

    from indexer.service.server import Server  # Only the winner of the lock pays for this.

    Server(Path(sys.argv[1]), Path.cwd(), erase="--erase" in sys.argv[2:]).serve(listener)


if __name__ == "__main__":
    main()

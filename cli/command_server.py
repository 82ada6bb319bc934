"""The command server: a process that has imported mc, and forks to run each query that `forwarding.py` sends.

It is started as `python -m cli.command_server SOCKET`, with the listening socket as its standard input. It serves
all repositories, and exits once no index service runs or mc's files change. Only its forks read requests.
"""

import gc
import os
import signal
import socket
import sys
import time

from indexer.cleanup import is_any_service_running
from indexer.common.build import FileStamps, source_files
from indexer.common.environment import PACKAGE_FOLDER

_POLL_SECONDS = 1
_IDLE_SECONDS = 1800


def main() -> None:
    path = sys.argv[1]
    own_socket = FileStamps([path])
    code = _stamp_code()  # Before the imports, so that an upgrade during them is noticed.
    from cli.forwarded_command import preload, serve

    preload()
    listener = socket.socket(fileno=0)
    listener.settimeout(_POLL_SECONDS)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Forks then leave no zombies.
    gc.freeze()
    last_request = time.monotonic()
    while not own_socket.have_changed():
        try:
            connection, _ = listener.accept()
        except TimeoutError:
            if time.monotonic() - last_request > _IDLE_SECONDS or not is_any_service_running():
                os.unlink(path)
            continue
        with connection:
            last_request = time.monotonic()
            if code.have_changed():
                os.unlink(path)
            elif os.fork() == 0:
                try:
                    os.dup2(1, 0)  # Closes the listener, and leaves no standard stream free for reuse.
                    serve(connection)
                finally:
                    os._exit(0)


def _stamp_code() -> FileStamps:
    """Stamp mc's files, their folders for any new file, and site-packages for an upgraded library."""
    packages = (f"{PACKAGE_FOLDER.parent}/{name}" for name in ("indexer", "agent", "cli"))
    files = [file for package in packages for file in source_files(package)]
    return FileStamps({*files, *map(os.path.dirname, files), *filter(os.path.isdir, sys.path)})


if __name__ == "__main__":
    main()

"""How the service tells a client of a failure."""

import socket
import sys
from contextlib import suppress
from pathlib import Path

from indexer.common.errors import McError, UsageError, as_transient
from indexer.common.filesystem import check_disk_space
from indexer.transport import wire


def error_reply(error: Exception, folder: Path) -> wire.Reply:
    """An error that nothing expected goes to the log too."""
    if isinstance(error, McError):
        return {"error": str(error), "usage": isinstance(error, UsageError)}
    try:
        with suppress(OSError):
            check_disk_space(folder, error)
    except McError as full_disk:
        return error_reply(full_disk, folder)
    if transient := as_transient(error, "the index"):
        return error_reply(transient, folder)
    sys.excepthook(type(error), error, error.__traceback__)
    message = f"The index service failed ({type(error).__name__}). See {folder / wire.LOG}."
    return {"error": message, "usage": False}


def turn_away(connection: socket.socket, reply: wire.Reply) -> None:
    """Give a request its last reply without running it."""
    connection.settimeout(1)
    with connection, connection.makefile("rb") as requests, suppress(OSError):
        requests.readline()
        connection.sendall(wire.encode(reply))

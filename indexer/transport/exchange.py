"""One request and its replies, sent again if the service crashes or makes way for another."""

import json
import socket
import time
from collections.abc import Generator, Mapping
from contextlib import suppress
from pathlib import Path

from indexer.base.errors import McError, UsageError
from indexer.base.folders import index_folder
from indexer.transport import wire
from indexer.transport.process import connect, start_service, stop_service

_MOST_CRASHES = 4
_MOST_TRIES = 12
_HEALTHY_SECONDS = 600  # A crash after so long is not part of a loop.


def exchange(
    root: Path, operation: str, arguments: Mapping[str, object], lasting: bool
) -> Generator[wire.Reply, None, None]:
    """The service's updates, then its result. A `lasting` request takes any service that runs."""
    folder = index_folder(root)
    tries = 0
    crashes = 0
    while crashes < _MOST_CRASHES and (lasting or tries < _MOST_TRIES):
        tries += 1
        began = time.monotonic()
        identity = None if lasting else wire.identity()
        request = {"identity": identity, "operation": operation, "arguments": arguments}
        with connect(folder) or start_service(root, folder, erase=crashes > 1) as connection:
            last = yield from _updates(connection, request, folder)
        if "result" in last:
            yield last
            return
        if "error" in last:
            raise UsageError(last["error"]) if last["usage"] else McError(last["error"])
        if time.monotonic() - began > _HEALTHY_SECONDS:
            crashes = 0
        if "outdated" not in last:
            crashes += 1
        time.sleep(0.5 if lasting else 0.05)  # Whoever replaced the service starts the next.
    raise McError(f"The index service keeps stopping. See {folder / wire.LOG}, or run `mc doctor`.")


def send_and_leave(root: Path, operation: str) -> None:
    folder = index_folder(root)
    request = {"identity": wire.identity(), "operation": operation, "arguments": {}}
    with connect(folder) or start_service(root, folder, erase=False) as connection, suppress(OSError):
        connection.sendall(wire.encode(request))


def _updates(
    connection: socket.socket, request: Mapping[str, object], folder: Path
) -> Generator[wire.Reply, None, wire.Reply]:
    """Returns the last reply, which is empty if the service went away."""
    try:
        connection.sendall(wire.encode(request))
        with connection.makefile("rb") as lines:
            for line in lines:
                reply: wire.Reply = json.loads(line)
                if reply.keys() & {"result", "error", "outdated"}:
                    return reply
                yield reply
    except TimeoutError:
        yield {"notice": "The index service stopped answering. Restarting it."}
        stop_service(folder)
    except (OSError, ValueError):
        pass
    return {}

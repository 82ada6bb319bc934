"""One request and its replies, sent again if the service crashes or makes way for another."""

import json
import time
from collections.abc import Generator, Mapping
from contextlib import suppress
from pathlib import Path

from indexer.common.errors import McError, UsageError
from indexer.transport import wire
from indexer.transport.process import Connection, connect, start_service, stop_service

_CRASHES_BEFORE_ERASING = 2
_MOST_CRASHES = 4
_MOST_TRIES = 12
_HEALTHY_SECONDS = 600  # A crash after so long is not part of a loop.


def exchange(
    root: Path, operation: str, arguments: Mapping[str, object], lasting: bool
) -> Generator[wire.Reply, None, None]:
    """The service's updates, then its result. A `lasting` request outlives any number of services."""
    tries = 0
    crashes = 0
    while True:
        tries += 1
        began = time.monotonic()
        connection = connect(root) or start_service(root, erase=crashes >= _CRASHES_BEFORE_ERASING)
        with connection.socket:
            _send(connection, operation, arguments)
            last = yield from _updates(connection)
        if "result" in last:
            yield last
            return
        if "error" in last:
            raise UsageError(last["error"]) if last["usage"] else McError(last["error"])
        if time.monotonic() - began > _HEALTHY_SECONDS:
            crashes = 0
        if "outdated" not in last:
            crashes += 1
        if crashes == _MOST_CRASHES or (tries == _MOST_TRIES and not lasting):
            log = connection.folder / wire.LOG
            raise McError(f"The index service keeps stopping. See {log}, or run `mc doctor`.")
        time.sleep(0.5 if lasting else 0.05)  # Whoever replaced the service starts the next.


def send_and_leave(root: Path, operation: str) -> None:
    connection = connect(root) or start_service(root, erase=False)
    with connection.socket:
        _send(connection, operation, {})


def _send(connection: Connection, operation: str, arguments: Mapping[str, object]) -> None:
    request = {"identity": wire.identity(), "operation": operation, "arguments": arguments}
    with suppress(OSError):  # The service may have left a last reply that says why.
        connection.socket.sendall(wire.encode(request))


def _updates(connection: Connection) -> Generator[wire.Reply, None, wire.Reply]:
    """Yield the service's updates, and return its last reply, which is empty if it went away."""
    try:
        with connection.socket.makefile("rb") as lines:
            for line in lines:
                reply: wire.Reply = json.loads(line)
                if reply.keys() & {"result", "error", "outdated"}:
                    return reply
                yield reply
    except TimeoutError:
        yield {"notice": "The index service stopped answering. Restarting it."}
        stop_service(connection.folder)
    except (OSError, ValueError):
        pass
    return {}

"""The client of a repository's index service."""

import json
import time
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from indexer import transport
from indexer.common.errors import McError, OnlySkippedFilesError, UsageError
from indexer.protocol import (
    Answer,
    BuildProgress,
    FileIndexed,
    GetStatus,
    Listener,
    Request,
    ServiceNotice,
    ServiceStatus,
    Update,
    WatchIndex,
)
from indexer.transport import Reply, ServiceConnection

Result = TypeVar("Result")

_CRASHES_BEFORE_ERASING = 2
_MAX_CRASHES = 4
_MAX_ATTEMPTS = 12
_HEALTHY_SECONDS = 600  # A crash after this long is not part of a crash loop.


class IndexClient:
    """Sends requests to one root's service, and starts it on demand. Results reflect every earlier save."""

    def __init__(self, root: Path, listener: Listener = lambda update: None, notice_prefix: str = "") -> None:
        self.root = root
        self.listener = listener
        self._notice_prefix = notice_prefix

    @property
    def folder(self) -> Path:
        """The folder in which this machine keeps the root's index."""
        return transport.local_index_folder(self.root)

    def ask(self, request: Request[Result]) -> Result:
        """Return the request's result, and pass any updates to the listener."""
        with closing(self.replies(request)) as replies:
            for reply in replies:
                if isinstance(reply, Answer):
                    return reply.result
                self.listener(reply)
        raise AssertionError("The replies end with an answer.")

    def replies(self, request: Request[Result]) -> Generator[Update | Answer[Result], None, None]:
        """Yield updates as they arrive, then the answer. Closing the generator closes the connection."""
        result = yield from self.stream(request)
        yield Answer(result)

    def stream(self, request: Request[Result]) -> Generator[Update, None, Result]:
        """Yield updates as they arrive, and return the result.

        The request is sent again if the service crashes or is replaced.
        """
        is_watch = isinstance(request, WatchIndex)  # A watch outlives any number of services.
        attempts = 0
        crashes = 0
        while True:
            attempts += 1
            started_at = time.monotonic()
            connection = self._connect(erase=crashes >= _CRASHES_BEFORE_ERASING)
            with connection.socket:
                _send(connection, request)
                final = yield from _receive(connection, self._notice_prefix)
            if "result" in final:
                return cast(Result, final["result"])
            if final.get("only_skipped"):
                raise OnlySkippedFilesError(final["error"])
            if "error" in final:
                raise UsageError(final["error"]) if final["usage"] else McError(final["error"])
            if time.monotonic() - started_at > _HEALTHY_SECONDS:
                crashes = 0
            if "retry" not in final:
                crashes += 1
            if crashes == _MAX_CRASHES or (attempts == _MAX_ATTEMPTS and not is_watch):
                log = connection.folder / transport.LOG_FILE
                raise McError(f"The index service keeps stopping. See {log}, or run `mc doctor`.")
            # A watch waits longer, so that the client that replaced the service starts the next one.
            time.sleep(0.5 if is_watch else 0.05)

    def start(self) -> None:
        """Start the service and have it update the index, without waiting for the update."""
        connection = self._connect(erase=False)
        with connection.socket:
            _send(connection, GetStatus())

    def is_running(self) -> bool:
        if connection := transport.connect(self.root):
            connection.socket.close()
        return connection is not None

    def status(self) -> ServiceStatus:
        """Return the status without starting a service. If none runs, use the figures that it last saved."""
        if self.is_running():
            return self.ask(GetStatus())
        empty = ServiceStatus(root=str(self.root), files=0, chunks=0, pending_vectors=0, pid=None)
        return cast(ServiceStatus, {**empty, **transport.read_summary(self.folder)})

    def stop(self) -> bool:
        """Stop the service, and return whether one was running."""
        return transport.stop_service(self.folder)

    def _connect(self, erase: bool) -> ServiceConnection:
        return transport.connect(self.root) or transport.start_service(self.root, erase)


def _send(connection: ServiceConnection, request: Request[Any]) -> None:
    message = {"client": transport.client_info(), "operation": type(request).__name__, "arguments": request}
    with suppress(OSError):  # The service may have sent a final reply that explains the failure.
        connection.socket.sendall(transport.encode(message))


def _receive(connection: ServiceConnection, notice_prefix: str) -> Generator[Update, None, Reply]:
    """Yield the service's updates, and return its final reply. That is empty if the service died."""
    try:
        with connection.socket.makefile("rb") as lines:
            for line in lines:
                reply: Reply = json.loads(line)
                match reply:
                    case {"notice": notice}:
                        yield ServiceNotice(**notice).with_prefix(notice_prefix)
                    case {"progress": progress}:
                        yield BuildProgress(**progress)
                    case {"changed": path}:
                        yield FileIndexed(path)
                    case _:
                        return reply
    except TimeoutError:
        yield ServiceNotice(f"{notice_prefix}The index service stopped answering. Restarting it.")
        transport.stop_service(connection.folder)
    except (OSError, ValueError):
        pass
    return {}

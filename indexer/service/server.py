"""Accepts connections, runs their requests on the engine, and exits when idle."""

import json
import os
import signal
import socket
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NoReturn

import msgspec

from indexer.api import BuildIndex, BuildReport, GetContext, GetStatus, Request, Search, Status, Watch
from indexer.base.errors import McError, UsageError
from indexer.base.roots import record_root
from indexer.base.settings import load_settings
from indexer.service.engine import Engine
from indexer.service.operations import OPERATIONS
from indexer.transport import wire

_HEARTBEAT = 0.1
_OUTDATED = {"outdated": True}
_STOPPED = {"error": "The index service was stopped.", "usage": False}

Send = Callable[[str, object], None]

_REQUESTS: dict[str, type[Request[Any]]] = {
    kind.__name__: kind for kind in [*OPERATIONS, BuildIndex, GetStatus, Watch]
}


def _validate(operation: str, arguments: object) -> Request[Any]:
    if operation not in _REQUESTS:
        raise UsageError(f"The index service has no operation {operation!r}.")
    try:
        request: Request[Any] = msgspec.convert(arguments, _REQUESTS[operation])
    except msgspec.ValidationError as error:
        raise UsageError(f"The index service cannot read this {operation} request: {error}.") from None
    return request


class Server:
    def __init__(self, root: Path, folder: Path, erase: bool) -> None:
        self._identity = wire.identity()
        self._settings = load_settings()
        self._engine = Engine(root, folder, self._settings, erase)
        self._clients: set[socket.socket] = set()
        self._last_request = time.monotonic()

    def serve(self, listener: socket.socket) -> NoReturn:
        signal.signal(signal.SIGTERM, lambda *_: self._exit(_STOPPED))
        listener.settimeout(self._settings.idle_timeout)
        while True:
            try:
                connection, _ = listener.accept()
            except TimeoutError:
                idle = time.monotonic() - self._last_request >= self._settings.idle_timeout
                if idle and not self._clients and not self._engine.is_busy():
                    self._exit()
                listener.settimeout(min(self._settings.idle_timeout, 60))
                continue
            self._clients.add(connection)
            threading.Thread(target=self._converse, args=(connection,), daemon=True).start()

    def _exit(self, farewell: object = _OUTDATED) -> NoReturn:
        try:
            for connection in list(self._clients):  # Or they would take this for a crash.
                with suppress(OSError):
                    connection.send(json.dumps(farewell).encode() + b"\n", socket.MSG_DONTWAIT)
            self._engine.close()
        finally:
            os._exit(0)  # Every store survives being cut off, so nothing is waited for.

    def _converse(self, connection: socket.socket) -> None:
        def send(kind: str, value: object, **more: object) -> None:
            connection.sendall(wire.encode({kind: value, **more}))

        with connection, connection.makefile("rb") as requests, suppress(ConnectionError):
            try:
                request = json.loads(requests.readline() or "null")
                if request and (
                    request["identity"] not in (self._identity, None) or not self._engine.owns_folder()
                ):
                    self._exit()
                elif request:
                    send("result", self._answer(_validate(request["operation"], request["arguments"]), send))
            except McError as error:
                send("error", str(error), usage=isinstance(error, UsageError))
            except ConnectionError:
                raise
            except Exception as error:
                traceback.print_exc()
                log = self._engine.folder / wire.LOG
                send("error", f"The index service failed ({type(error).__name__}). See {log}.", usage=False)
            finally:
                self._clients.discard(connection)
                self._last_request = time.monotonic()

    def _answer(self, request: Request[Any], send: Send) -> object:
        match request:
            case BuildIndex():
                return self._index(send, request)
            case GetStatus():
                return self._status(send)
            case Watch():
                self._watch(send)
        result = self._run(send, lambda index: OPERATIONS[type(request)](index, request))
        searched_vectors = isinstance(request, GetContext) or (
            isinstance(request, Search) and request.mode != "keyword"
        )
        for warning in self._engine.warnings(about_vectors=searched_vectors):
            send("notice", warning)
        return result

    def _status(self, send: Send) -> Status:
        if not self._engine.is_indexing():
            self._run(send, lambda _: None)
        self._wait(send, self._engine.knows_pending)
        return {**self._engine.summary(), "pid": os.getpid()}

    def _index(self, send: Send, request: BuildIndex) -> BuildReport:
        model = request.model
        engine, vectors = self._engine, self._engine.vectors
        computed, previous = vectors.computed, vectors.model
        if model not in ("", previous) or request.rebuild or vectors.problem:
            vectors.restart(model or previous, erase=request.rebuild)
        if request.rebuild:
            engine.erase_before_next_job()
        self._run(send, lambda _: vectors.verify())
        if model or request.load:
            self._wait(send, lambda: vectors.ready or bool(vectors.problem))
        if model:
            if problem := vectors.problem:
                vectors.restart(previous)
                raise McError(f"The embedding model is unchanged: {problem}.")
            record_root(engine.root, model)
        self._wait(send, lambda: vectors.settled if request.wait else engine.knows_pending())
        for warning in engine.warnings(about_vectors=True):
            send("notice", warning)
        return {**engine.summary(), "embedded": vectors.computed - computed}

    def _watch(self, send: Send) -> NoReturn:
        changes: SimpleQueue[str] = SimpleQueue()
        self._engine.subscribers.append(changes)
        try:
            self._run(send, lambda _: None)
            while True:
                self._report(send)
                with suppress(Empty):
                    send("changed", changes.get(timeout=5))
        finally:
            self._engine.subscribers.remove(changes)

    def _run(self, send: Send, job: Callable[[Any], object]) -> object:
        future = self._engine.submit(job)
        while not wait([future], _HEARTBEAT).done:
            self._report(send)
        self._pass_notices(send)
        return future.result()

    def _wait(self, send: Send, finished: Callable[[], bool]) -> None:
        while not finished():
            self._report(send)
            time.sleep(_HEARTBEAT / 2)
        self._pass_notices(send)

    def _report(self, send: Send) -> None:
        self._pass_notices(send)
        send("progress", self._engine.progress())

    def _pass_notices(self, send: Send) -> None:
        with suppress(IndexError):
            while True:
                send(
                    "notice", self._engine.notices[0]
                )  # Taken only once it is sent: the client may have left.
                self._engine.notices.popleft()

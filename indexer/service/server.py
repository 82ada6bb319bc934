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

from indexer.base.errors import McError, UsageError
from indexer.base.roots import record_root
from indexer.base.settings import load_settings
from indexer.service import wire
from indexer.service.engine import Engine
from indexer.service.operations import OPERATIONS

_HEARTBEAT = 0.1
_OUTDATED = {"outdated": True}
_STOPPED = {"error": "The index service was stopped.", "usage": False}

Send = Callable[[str, object], None]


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
            connection.sendall(json.dumps({kind: value, **more}).encode() + b"\n")

        with connection, connection.makefile("rb") as requests, suppress(ConnectionError):
            try:
                request = json.loads(requests.readline() or "null")
                if request and (
                    request["identity"] not in (self._identity, None) or not self._engine.owns_folder()
                ):
                    self._exit()
                elif request:
                    send("result", self._answer(request["operation"], request["arguments"], send))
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

    def _answer(self, operation: str, arguments: dict[str, Any], send: Send) -> object:
        if operation == "index":
            return self._index(send, **arguments)
        if operation == "watch":
            self._watch(send)
        if operation == "status":
            if not self._engine.is_indexing():
                self._run(send, lambda _: None)
            self._wait(send, self._engine.knows_pending)
            return self._engine.summary() | {"pid": os.getpid()}
        result = self._run(send, lambda index: OPERATIONS[operation](index, **arguments))
        searched_vectors = operation in ("search", "context") and arguments.get("mode") != "keyword"
        for warning in self._engine.warnings(about_vectors=searched_vectors):
            send("notice", warning)
        return result

    def _index(
        self, send: Send, wait: bool = True, rebuild: bool = False, model: str = "", load: bool = False
    ) -> object:
        """`load` waits for the model even without `wait`, as a new model always does."""
        engine, vectors = self._engine, self._engine.vectors
        computed, previous = vectors.computed, vectors.model
        if model not in ("", previous) or rebuild or vectors.problem:
            vectors.restart(model or previous, erase=rebuild)
        if rebuild:
            engine.erase_before_next_job()
        self._run(send, lambda _: vectors.verify())
        if model or load:
            self._wait(send, lambda: vectors.ready or bool(vectors.problem))
        if model:
            if problem := vectors.problem:
                vectors.restart(previous)
                raise McError(f"The embedding model is unchanged: {problem}.")
            record_root(engine.root, model)
        self._wait(send, lambda: vectors.settled if wait else engine.knows_pending())
        for warning in engine.warnings(about_vectors=True):
            send("notice", warning)
        return engine.summary() | {"embedded": vectors.computed - computed}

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

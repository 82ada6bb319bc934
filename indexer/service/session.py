"""Answers one request, and keeps its client informed while it waits."""

import os
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NoReturn, TypeVar

from indexer.api import BuildIndex, BuildReport, GetContext, GetStatus, Request, Search, Status, Watch
from indexer.common.errors import McError
from indexer.common.roots import record_root
from indexer.index import Index
from indexer.service.early import shortlist_for
from indexer.service.engine import Engine
from indexer.service.operations import OPERATIONS
from indexer.service.writer import Shortlist
from indexer.store.keyword_writer import KEYWORDS, verify_keywords
from indexer.transport import wire

Result = TypeVar("Result")
_HEARTBEAT = 0.1
_WATCH_HEARTBEAT = 5


class Session:
    def __init__(self, engine: Engine, connection: socket.socket) -> None:
        self._engine = engine
        self._connection = connection

    def answer(self, request: Request[Any]) -> None:
        match request:
            case BuildIndex():
                self._send(result=self._build(request))
            case GetStatus():
                self._send(result=self._status())
            case Watch():
                self._watch()
            case _:
                self._send(result=self._query(request))

    def _query(self, request: Request[Any]) -> object:
        operation = OPERATIONS[type(request)]
        result = self._run(lambda index: operation(index, request), shortlist_for(request))
        self._warn(about_vectors=_uses_vectors(request))
        return result

    def _status(self) -> Status:
        if not self._engine.writer.is_indexing():
            self._run(lambda _: None)
        self._wait_until(self._engine.knows_pending)
        return {**self._engine.summary(), "pid": os.getpid()}

    def _build(self, request: BuildIndex) -> BuildReport:
        engine = self._engine
        vectors = engine.vectors
        computed_before = vectors.computed
        previous_model = vectors.model
        model = request.model or previous_model
        if model != previous_model or request.rebuild or vectors.problem:
            vectors.restart(model, erase=request.rebuild)
        if request.rebuild:
            engine.writer.reopen(erase=True)
        self._run(self._verify)
        if request.model or request.load:
            self._wait_until(lambda: vectors.ready or bool(vectors.problem))
        if request.model:
            if problem := vectors.problem:
                vectors.restart(previous_model)
                raise McError(f"The embedding model is unchanged: {problem}.")
            record_root(engine.root, model)
        self._wait_until(lambda: vectors.settled if request.wait else engine.knows_pending())
        self._warn(about_vectors=True)
        return {**engine.summary(), "embedded": vectors.computed - computed_before}

    def _verify(self, index: Index) -> None:
        index.verify()
        verify_keywords(self._engine.folder / KEYWORDS)
        index.vectors.verify()

    def _watch(self) -> NoReturn:
        changes: SimpleQueue[str] = SimpleQueue()
        self._engine.writer.subscribers.append(changes)
        try:
            self._run(lambda _: None)
            while True:
                self._report()
                with suppress(Empty):
                    self._send(changed=changes.get(timeout=_WATCH_HEARTBEAT))
        finally:
            self._engine.writer.subscribers.remove(changes)

    def _run(self, job: Callable[[Index], Result], shortlist: Shortlist | None = None) -> Result:
        abandoned = threading.Event()
        future = self._engine.submit(job, shortlist, abandoned)
        try:
            while not wait([future], _HEARTBEAT).done:
                self._report()
        except OSError:
            abandoned.set()
            raise
        self._pass_notices()
        return future.result()

    def _wait_until(self, finished: Callable[[], bool]) -> None:
        while not finished():
            self._report()
            time.sleep(_HEARTBEAT / 2)
        self._pass_notices()

    def _report(self) -> None:
        self._pass_notices()
        self._send(progress=self._engine.progress())

    def _warn(self, about_vectors: bool) -> None:
        if warning := self._engine.warning(about_vectors):
            self._send(notice=warning)

    def _pass_notices(self) -> None:
        """A notice is taken only once it is sent, since the client may have left."""
        notices = self._engine.notices
        with suppress(IndexError):
            while True:
                self._send(notice=notices[0])
                notices.popleft()

    def _send(self, **reply: object) -> None:
        self._connection.sendall(wire.encode(reply))


def _uses_vectors(request: Request[Any]) -> bool:
    if isinstance(request, Search):
        return request.mode != "keyword"
    return isinstance(request, GetContext)

"""Answers requests: `Server.handle` checks one, takes a snapshot, and calls its function in operations.py."""

import os
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty
from typing import Any, NoReturn, TypeVar

from indexer import transport
from indexer.common.errors import McError
from indexer.common.roots import embedding_model, record_root
from indexer.embeddings.vector_index import VectorIndex
from indexer.protocol import (
    BuildIndex,
    BuildReport,
    GetStatus,
    Request,
    ServiceNotice,
    ServiceStatus,
    WatchIndex,
)
from indexer.service.lifecycle import Lifecycle, delete_old_index_folders
from indexer.service.operations import OPERATIONS, RequestMessage, files_to_index_first, uses_vectors
from indexer.service.status import StatusReporter
from indexer.service.writer import FileSelector, IndexWriter, Task
from indexer.storage.keywords import KEYWORDS_FOLDER, verify_keywords
from indexer.storage.snapshot import IndexSnapshot

Result = TypeVar("Result")

_HEARTBEAT_SECONDS = 0.1
_POLL_SECONDS = 0.01
_WATCH_HEARTBEAT_SECONDS = 5


class Server:
    def __init__(self, root: Path, folder: Path, erase: bool) -> None:
        self._root = root
        self._folder = folder
        self._notices: deque[str] = deque(maxlen=20)  # Each is sent to the next client.
        notify = self._notices.append
        self.lifecycle = Lifecycle(root, folder, self._is_busy, self._close)
        settings = self.lifecycle.settings
        self._vectors = VectorIndex(folder, settings, embedding_model(root), notify)
        self._writer = IndexWriter(
            root, folder, settings.max_file_size, self._vectors, notify, self._update_in_background
        )
        self._status = StatusReporter(root, folder, self._writer, self._vectors, self.lifecycle.owns_folder)
        self._limit = ConcurrencyLimit()
        had_old_index = delete_old_index_folders(root, folder)
        if erase:
            self._writer.reopen(erase=True)
            notify("Rebuilding the index: its service crashed twice.")
        elif had_old_index and not (folder / transport.SUMMARY_FILE).exists():
            notify("Rebuilding the index: it was made by another version of mc.")

    def handle(self, line: bytes, connection: socket.socket) -> None:
        """Answer one request, in its connection's thread."""
        message = RequestMessage.parse(line)
        self.lifecycle.exit_unless_compatible(message.client, message.operation == WatchIndex.__name__)
        request = message.request()
        self.lifecycle.begin_request(request, connection)
        match request:
            case BuildIndex():
                _send(connection, result=self._build(request, connection))
            case GetStatus():
                _send(connection, result=self._get_status(connection))
            case WatchIndex():
                self._watch(connection)
            case _:
                _send(connection, result=self._run_operation(request, connection))

    def _run_operation(self, request: Request[Any], connection: socket.socket) -> object:
        """Run the request's operation, such as `search`, and warn if the index is incomplete."""
        operation = OPERATIONS[type(request)]
        result = self._run_task(
            lambda index: operation(index, request), connection, files_to_index_first(request)
        )
        self._warn_if_incomplete(connection, uses_vectors(request))
        return result

    def _run_task(
        self,
        function: Callable[[IndexSnapshot], Result],
        connection: socket.socket,
        select_files: FileSelector | None = None,
    ) -> Result:
        with self._heartbeat(connection) as cancelled:
            task = Task(function, select_files, cancelled)
            with self._limit.slot():
                result = self._writer.run(task)
        self._status.save_first_summary()
        return result

    # Requests about the index itself

    def _get_status(self, connection: socket.socket) -> ServiceStatus:
        if not self._writer.is_building():
            self._run_task(_only_update, connection)
        self._wait_until(self._status.is_pending_count_known, connection)
        return {**self._status.save_summary(), "pid": os.getpid()}

    def _build(self, request: BuildIndex, connection: socket.socket) -> BuildReport:
        vectors = self._vectors
        embedded_before = vectors.embedded
        previous_model = vectors.model
        model = request.model or previous_model
        if model != previous_model or request.rebuild or vectors.problem:
            vectors.restart(model, erase=request.rebuild)
        if request.rebuild:
            self._writer.reopen(erase=True)
        if request.wait_for_vectors and not vectors.has_saved_vectors:
            vectors.start()  # Embedding overlaps reading, as no answer is waiting for the CPU.
        self._run_task(self._verify, connection)
        if request.model or request.wait_for_model:
            self._wait_until(lambda: vectors.is_ready or bool(vectors.problem), connection)
        if request.model:
            if problem := vectors.problem:
                vectors.restart(previous_model)
                raise McError(f"The embedding model is unchanged: {problem}.")
            record_root(self._root, model)
        if request.wait_for_vectors:
            self._wait_until(lambda: vectors.is_idle, connection)
        else:
            self._wait_until(self._status.is_pending_count_known, connection)
        self._warn_if_incomplete(connection, about_vectors=True)
        return {**self._status.save_summary(), "embedded": vectors.embedded - embedded_before}

    def _verify(self, index: IndexSnapshot) -> None:
        index.verify()
        verify_keywords(self._folder / KEYWORDS_FOLDER)
        self._vectors.verify()

    def _watch(self, connection: socket.socket) -> NoReturn:
        with self._writer.subscribe() as changed_paths:
            self._run_task(_only_update, connection)
            while True:
                self._send_progress(connection)
                with suppress(Empty):
                    _send(connection, changed=changed_paths.get(timeout=_WATCH_HEARTBEAT_SECONDS))

    # Updates to a waiting client

    @contextmanager
    def _heartbeat(self, connection: socket.socket) -> Iterator[threading.Event]:
        """Send progress from another thread during the block. Yield an event that a disconnect sets."""
        finished = threading.Event()
        disconnected = threading.Event()

        def send_until_finished() -> None:
            try:
                while not finished.wait(_HEARTBEAT_SECONDS):
                    self._send_progress(connection)
            except OSError:
                disconnected.set()

        thread = threading.Thread(target=send_until_finished, daemon=True)
        thread.start()
        try:
            yield disconnected
        finally:
            finished.set()
            thread.join()
            self._send_queued_notices(connection)

    def _wait_until(self, condition: Callable[[], bool], connection: socket.socket) -> None:
        with self._heartbeat(connection) as disconnected:
            while not condition():
                if disconnected.wait(_POLL_SECONDS):
                    raise ConnectionResetError

    def _send_progress(self, connection: socket.socket) -> None:
        self._send_queued_notices(connection)
        _send(connection, progress=self._status.progress())

    def _send_queued_notices(self, connection: socket.socket) -> None:
        with suppress(IndexError):
            while True:
                _send(connection, notice=ServiceNotice(self._notices[0]))
                self._notices.popleft()  # Only after sending, because the client may have disconnected.

    def _warn_if_incomplete(self, connection: socket.socket, about_vectors: bool) -> None:
        if warning := self._status.warning(about_vectors):
            _send(connection, notice=warning)

    # Callbacks of the watcher and the lifecycle

    def _update_in_background(self) -> None:
        """Index changed files now, so that the next request does not wait for them."""
        try:
            self.lifecycle.exit_if_obsolete()
            self._writer.run(Task(_only_update))
            self._status.save_first_summary()
        except Exception as error:
            with suppress(OSError):  # The next request gets the same error, and reports it.
                print(f"Indexing in the background failed: {error}")

    def _is_busy(self) -> bool:
        return self._writer.is_building() or (self._writer.is_open and not self._vectors.is_idle)

    def _close(self) -> None:
        self._status.save_summary()
        self._vectors.close()
        self._writer.close(owns_folder=self.lifecycle.owns_folder())


class ConcurrencyLimit:
    """Admits tasks two at a time, because many quick tasks that fight over the GIL all finish later.

    A task stops counting after 60 ms, so a slow grep blocks no search. `_MAX_TASKS` bounds those too.
    """

    _MAX_QUICK_TASKS = 2  # One holds the GIL while the other waits for a store.
    _QUICK_SECONDS = 0.06
    _MAX_TASKS = 64

    def __init__(self) -> None:
        self._slot_deadlines: dict[object, float] = {}  # For each running task.
        self._head_of_queue = threading.Lock()  # Only its holder waits for a slot.
        self._task_finished = threading.Condition()

    @contextmanager
    def slot(self) -> Iterator[None]:
        task = object()
        with self._head_of_queue, self._task_finished:
            self._task_finished.wait_for(lambda: len(self._slot_deadlines) < self._MAX_TASKS)
            while len(deadlines := self._quick_deadlines()) >= self._MAX_QUICK_TASKS:
                self._task_finished.wait(min(deadlines) - time.monotonic())
            self._slot_deadlines[task] = time.monotonic() + self._QUICK_SECONDS
        try:
            yield
        finally:
            with self._task_finished:
                del self._slot_deadlines[task]
                self._task_finished.notify()

    def _quick_deadlines(self) -> list[float]:
        return [deadline for deadline in self._slot_deadlines.values() if deadline > time.monotonic()]


def _only_update(index: IndexSnapshot) -> None:
    """Do nothing. Taking the snapshot has brought the index up to date."""


def _send(connection: socket.socket, **reply: object) -> None:
    connection.sendall(transport.encode(reply))

"""Accepts connections, and decides when the service exits.

It exits when it is stopped or idle, when its root or index folder is deleted, and when it must be replaced:
mc's files have changed, or a client has another build or other settings. Clients are then told to retry,
and one of them starts the next service.
"""

import os
import select
import shutil
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from indexer import transport
from indexer.common.build import FileStamps, fingerprint, source_files
from indexer.common.environment import PACKAGE_FOLDER, VECTOR_CREDENTIALS
from indexer.common.errors import McError, OnlySkippedFilesError, UsageError, as_transient
from indexer.common.filesystem import raise_if_disk_full
from indexer.common.settings import IndexSettings, adjust_for_builtin_source, index_settings
from indexer.protocol import BuildIndex, Request, WatchIndex
from indexer.transport import ClientInfo, Reply

RequestHandler = Callable[[bytes, socket.socket], None]

_RETRY: Reply = {"retry": True}
_STOPPED: Reply = {"error": "The index service was stopped.", "usage": False}
_SOURCE_CHECK_SECONDS = 0.25
_DRAIN_TIMEOUT = 10  # For running queries, before the service is replaced.
_FIRST_REQUEST_TIMEOUT = 3  # For the request of the client that started the service.


class Lifecycle:
    def __init__(
        self, root: Path, folder: Path, is_busy: Callable[[], bool], on_exit: Callable[[], None]
    ) -> None:
        self._spare_descriptor: int | None = os.open(os.devnull, os.O_RDONLY)
        self._root = root
        self._folder = folder
        self._is_busy = is_busy
        self._on_exit = on_exit
        self._lock_inode = (folder / transport.LOCK_FILE).stat().st_ino
        self._sources = FileStamps(source_files(str(PACKAGE_FOLDER)))  # New workers would run the new code.
        self._next_source_check = 0.0
        self._own_info = transport.client_info()
        self.settings = self._settings_of(self._own_info)
        self._idle_timeout = self.settings.idle_timeout
        self._connections: set[socket.socket] = set()
        self._queries: set[socket.socket] = set()  # The connections to wait for before being replaced.
        self._is_draining = False
        self._request_finished = threading.Event()
        self._first_request = threading.Event()
        self._first_request_deadline = 0.0

    def owns_folder(self) -> bool:
        """Return False once the index folder has been deleted. Another service may have recreated it."""
        lock = self._folder / transport.LOCK_FILE
        return lock.exists() and lock.stat().st_ino == self._lock_inode

    # Connections

    def serve(self, listener: socket.socket, handle: RequestHandler) -> NoReturn:
        """Call `handle` with each connection's request, in a new thread."""
        self._first_request_deadline = time.monotonic() + _FIRST_REQUEST_TIMEOUT
        signal.signal(signal.SIGTERM, lambda *_: self._exit(_STOPPED))
        # A signal's handler runs only once `select` has returned, so the signal must also end the wait.
        signals, signal_writer = os.pipe()
        os.set_blocking(signal_writer, False)
        signal.set_wakeup_fd(signal_writer)
        threading.Thread(target=self._exit_when_idle, daemon=True).start()
        listener.settimeout(1)
        while True:
            # With no free descriptor, `accept` would fail instead of waiting.
            select.select([listener.fileno(), signals], [], [])
            try:
                connection, _ = listener.accept()
            except TimeoutError:
                continue
            except OSError as error:
                self._reject_next(listener, error)
                continue
            self._connections.add(connection)
            thread = threading.Thread(target=self._serve_connection, args=(connection, handle), daemon=True)
            try:
                thread.start()
            except RuntimeError as error:
                self._connections.discard(connection)
                reject(connection, error_reply(error, self._folder))

    def _serve_connection(self, connection: socket.socket, handle: RequestHandler) -> None:
        with connection, connection.makefile("rb") as lines, suppress(OSError):
            try:
                if line := lines.readline():
                    handle(line, connection)
            except ConnectionError:
                pass
            except Exception as error:
                connection.sendall(transport.encode(error_reply(error, self._folder)))
            finally:
                self._queries.discard(connection)
                self._connections.discard(connection)
                self._request_finished.set()

    def _reject_next(self, listener: socket.socket, error: OSError) -> None:
        """Report the error to the client that could not be accepted, by freeing the spare descriptor."""
        if self._spare_descriptor is not None:
            os.close(self._spare_descriptor)
            self._spare_descriptor = None
        try:
            connection, _ = listener.accept()
            reject(connection, error_reply(error, self._folder))
            self._spare_descriptor = os.open(os.devnull, os.O_RDONLY)
        except OSError:
            time.sleep(0.1)

    # Deciding whether to serve a client

    def exit_unless_compatible(self, client: ClientInfo, is_watch: bool) -> None:
        """Return only if this service can serve the client. Otherwise exit, or reject an outdated client."""
        if self._is_draining or self._is_outdated(client) or not self.owns_folder():
            self._exit_for_replacement()
        is_other_build = client["build"] != self._own_info["build"]
        if is_other_build and client["build"] != fingerprint(client["package"]):
            # The client's own code is outdated, so replacing the service would not help.
            raise McError("mc was upgraded or changed after this program started. Restart the program.")
        if is_watch:  # A watch reconnects forever, so it accepts any service.
            return
        if is_other_build or not self._apply_client_settings(client):
            # Serve the client that started this service first. Otherwise two clients that disagree could
            # replace each other's services forever.
            self._first_request.wait(self._first_request_deadline - time.monotonic())
            self._exit_for_replacement()

    def begin_request(self, request: Request[Any], connection: socket.socket) -> None:
        if not isinstance(request, BuildIndex | WatchIndex):
            self._queries.add(connection)
        if not isinstance(request, WatchIndex):
            self._first_request.set()

    def _is_outdated(self, client: ClientInfo) -> bool:
        """Return whether mc's files have changed. Busy clients of this build share a check, which is slow."""
        is_shared = len(self._connections) > 1 and client["build"] == self._own_info["build"]
        if is_shared and time.monotonic() < self._next_source_check:
            return False
        self._next_source_check = time.monotonic() + _SOURCE_CHECK_SECONDS
        return self._sources.have_changed()

    def _apply_client_settings(self, client: ClientInfo) -> bool:
        """Adopt the client's idle timeout. Return False if other settings differ, as they need a restart."""
        settings = self._settings_of(client)
        if replace(settings, idle_timeout=self.settings.idle_timeout) != self.settings:
            return False
        own_variables = self._own_info["variables"]
        if any(client["variables"].get(name) != own_variables.get(name) for name in VECTOR_CREDENTIALS):
            return False
        self._idle_timeout = settings.idle_timeout
        return True

    def _settings_of(self, client: ClientInfo) -> IndexSettings:
        """Return the settings of a service that the client would start now."""
        settings = index_settings(Path(client["config"]), client["variables"])
        return adjust_for_builtin_source(self._root, settings)

    # Exiting

    def exit_if_obsolete(self) -> None:
        if not self.owns_folder() or not self._root.is_dir():
            self._exit(_STOPPED)
        if self._sources.have_changed():
            self._exit_for_replacement()

    def _exit_for_replacement(self) -> NoReturn:
        """Let running queries finish, so that two clients that disagree both get answers. Then exit."""
        self._is_draining = True
        deadline = time.monotonic() + _DRAIN_TIMEOUT
        while self._queries and time.monotonic() < deadline:
            time.sleep(0.01)
        self._exit(_RETRY)

    def _exit_when_idle(self) -> NoReturn:
        while True:
            was_active = self._request_finished.wait(min(self._idle_timeout, threading.TIMEOUT_MAX))
            self._request_finished.clear()
            if not (was_active or self._connections or self._is_busy()):
                self._exit(_RETRY)

    def _exit(self, reply: Reply) -> NoReturn:
        """Send every client a final reply, so that none takes the exit for a crash."""
        try:
            if self.owns_folder():  # A client that connected from now on would get no reply.
                (self._folder / transport.SOCKET_FILE).unlink(missing_ok=True)
            for connection in list(self._connections):
                with suppress(OSError):
                    connection.send(transport.encode(reply), socket.MSG_DONTWAIT)
            self._on_exit()
        finally:
            os._exit(0)  # Every store survives an abrupt exit, so no thread is waited for.


def delete_old_index_folders(root: Path, folder: Path) -> bool:
    """Delete, in the background, the root's index folders that other versions of mc named differently.

    A folder stays while its service runs. Return whether there were any.
    """
    current = {folder.name, *(path.name for path in transport.index_folders(root))}
    old_folders = [path for path in folder.parent.iterdir() if path.is_dir() and path.name not in current]
    for path in old_folders:
        if transport.lock_owner(path) is None:
            threading.Thread(target=shutil.rmtree, args=(path,), kwargs={"ignore_errors": True}).start()
    return bool(old_folders)


def error_reply(error: Exception, folder: Path) -> Reply:
    """Describe an error for a client. An unexpected one is also logged."""
    if isinstance(error, McError):
        only_skipped = isinstance(error, OnlySkippedFilesError)
        return {"error": str(error), "usage": isinstance(error, UsageError), "only_skipped": only_skipped}
    try:
        with suppress(OSError):
            raise_if_disk_full(folder, error)
    except McError as full_disk:
        return error_reply(full_disk, folder)
    if transient := as_transient(error, "the index"):
        return error_reply(transient, folder)
    sys.excepthook(type(error), error, error.__traceback__)
    message = f"The index service failed ({type(error).__name__}). See {folder / transport.LOG_FILE}."
    return {"error": message, "usage": False}


def reject(connection: socket.socket, reply: Reply) -> None:
    """Send a request its final reply without running it."""
    connection.settimeout(1)
    with connection, connection.makefile("rb") as lines, suppress(OSError):
        lines.readline()
        connection.sendall(transport.encode(reply))

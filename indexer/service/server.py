"""Accepts connections, gives each a thread, and exits when it is idle or must make way."""

import os
import select
import signal
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from indexer.api import BuildIndex, Watch
from indexer.service.engine import Engine
from indexer.service.failures import error_reply, turn_away
from indexer.service.requests import Envelope
from indexer.service.session import Session
from indexer.service.succession import Succession
from indexer.transport import wire

_OUTDATED: wire.Reply = {"outdated": True}
_STOPPED: wire.Reply = {"error": "The index service was stopped.", "usage": False}
_GRACE_SECONDS = 10  # For the queries under way when the service has to make way.
_STARTER_SECONDS = 3  # For the request of the client that started the service.


class Server:
    def __init__(self, root: Path, folder: Path, erase: bool) -> None:
        self._spare_descriptor: int | None = os.open(os.devnull, os.O_RDONLY)
        self._root = root
        self._folder = folder
        self._succession = Succession(root)
        self._idle_timeout = self._succession.settings.idle_timeout
        self._clients: set[socket.socket] = set()
        self._querying: set[socket.socket] = set()
        self._leaving = False
        self._activity = threading.Event()
        self._has_been_of_use = threading.Event()
        self._engine = Engine(root, folder, self._succession.settings, erase, self._exit_if_obsolete)
        self._starter_deadline = time.monotonic() + _STARTER_SECONDS

    def serve(self, listener: socket.socket) -> NoReturn:
        signal.signal(signal.SIGTERM, lambda *_: self._exit(_STOPPED))
        threading.Thread(target=self._exit_when_idle, daemon=True).start()
        listener.settimeout(1)
        while True:
            select.select([listener], [], [])  # With no descriptor left, `accept` would not wait.
            try:
                connection, _ = listener.accept()
            except TimeoutError:
                continue
            except OSError as error:
                self._refuse_next(listener, error)
                continue
            self._clients.add(connection)
            try:
                threading.Thread(target=self._converse, args=(connection,), daemon=True).start()
            except RuntimeError as error:
                self._clients.discard(connection)
                turn_away(connection, error_reply(error, self._folder))

    def _refuse_next(self, listener: socket.socket, error: OSError) -> None:
        """Fail the one request that could not be accepted. The spare descriptor makes room to say so."""
        if self._spare_descriptor is not None:
            os.close(self._spare_descriptor)
            self._spare_descriptor = None
        try:
            connection, _ = listener.accept()
            turn_away(connection, error_reply(error, self._folder))
            self._spare_descriptor = os.open(os.devnull, os.O_RDONLY)
        except OSError:
            time.sleep(0.1)

    def _converse(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as lines, suppress(OSError):
            try:
                if line := lines.readline():
                    self._answer(Envelope.parse(line), connection)
            except ConnectionError:
                pass
            except Exception as error:
                connection.sendall(wire.encode(error_reply(error, self._folder)))
            finally:
                self._querying.discard(connection)
                self._clients.discard(connection)
                self._activity.set()

    def _answer(self, envelope: Envelope, connection: socket.socket) -> None:
        if self._leaving or self._succession.code_changed() or not self._engine.owns_folder():
            self._make_way()
        if not envelope.is_watch():  # A watch lasts through changes of settings, so it takes any service.
            self._suit(envelope.client())
        request = envelope.request()
        if not isinstance(request, BuildIndex | Watch):
            self._querying.add(connection)
        if not isinstance(request, Watch):
            self._has_been_of_use.set()
        Session(self._engine, connection).answer(request)

    def _suit(self, client: wire.Identity | None) -> None:
        """Take on the client's settings, or make way for a service that can."""
        wanted = self._succession.settings_of(client)
        if self._succession.yields_to(client, wanted):
            # Its starter goes first, or two clients that disagree could end each other's services for ever.
            self._has_been_of_use.wait(self._starter_deadline - time.monotonic())
            self._make_way()
        self._idle_timeout = wanted.idle_timeout

    def _make_way(self) -> NoReturn:
        """Queries under way finish first, or two clients that disagree could each cut off the other's."""
        self._leaving = True
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._querying and time.monotonic() < deadline:
            time.sleep(0.01)
        self._exit(_OUTDATED)

    def _exit_if_obsolete(self) -> None:
        if not self._engine.owns_folder() or not self._root.is_dir():
            self._exit(_STOPPED)
        if self._succession.code_changed():  # New workers would run other code than this process.
            self._make_way()

    def _exit_when_idle(self) -> NoReturn:
        while True:
            was_active = self._activity.wait(min(self._idle_timeout, threading.TIMEOUT_MAX))
            self._activity.clear()
            if not (was_active or self._clients or self._engine.is_busy()):
                self._exit(_OUTDATED)

    def _exit(self, farewell: wire.Reply) -> NoReturn:
        try:
            if self._engine.owns_folder():  # A client that connected from now on would get no farewell.
                (self._folder / wire.SOCKET).unlink(missing_ok=True)
            for connection in list(self._clients):  # Or they would take this for a crash.
                with suppress(OSError):
                    connection.send(wire.encode(farewell), socket.MSG_DONTWAIT)
            self._engine.close()
        finally:
            os._exit(0)  # Every store survives being cut off, so nothing is waited for.

"""Runs a client's command in a fork of the command server, as if in the client's own process."""

import importlib
import marshal
import os
import signal
import socket
import sys
import threading
import time
import traceback
from contextlib import suppress
from typing import NoReturn

from cli.commands.app import build_app
from cli.forwarding import NUMBER_BYTES, QUERY_COMMANDS, RELAYED_SIGNALS
from cli.inputs import current_root
from cli.invocation import Invocation
from cli.run import run
from indexer.client import IndexClient
from indexer.common.settings import load_settings

_APP = build_app()
_LAZY_IMPORTS = (
    *("agent.conversation.storage", "indexer.sources.registry", "msgspec", "platformdirs"),
    *("rich.console", "rich.syntax", "pygments.lexers"),
)


def preload() -> None:
    """Do once what each fork would repeat: typer's work on a first parse, and the imports inside functions."""
    for name in QUERY_COMMANDS:
        _APP.main([name, "word"], "mc", standalone_mode=False)
    for module in _LAZY_IMPORTS:
        importlib.import_module(module)


def serve(connection: socket.socket) -> None:
    """Run a client's command. Until the pid is sent, a return or an exception leaves it to the client."""
    with connection.makefile("rb") as received:
        request = marshal.load(received)
    os.chdir(request["folder"])
    os.umask(request["umask"])
    os.environ.clear()
    os.environ.update(request["variables"])
    time.tzset()
    invocation = _APP.main(request["arguments"], "mc", standalone_mode=False)
    os.chdir(invocation.directory or ".")
    if not _is_warm_query(invocation):
        return
    signal.pthread_sigmask(signal.SIG_BLOCK, RELAYED_SIGNALS)  # Until they have handlers.
    connection.sendall(b"%*d" % (NUMBER_BYTES, os.getpid()))
    _take_over_streams(socket.recv_fds(connection, 1, 3)[1], request["encoding"])
    threading.Thread(target=_exit_with_client, args=(connection,), daemon=True).start()
    status = _run_as_interpreter(invocation)
    os.closerange(0, 3)  # A pipe's reader need not wait for this process to exit.
    connection.sendall(b"%*d" % (NUMBER_BYTES, status))


def _is_warm_query(invocation: Invocation) -> bool:
    """Return False if the command needs the client's keys, or would start a service, which inherits its limits."""
    name = invocation.command.__name__
    root = current_root()
    uses_model = name == "context" and load_settings(root).model
    return name in QUERY_COMMANDS and not uses_model and IndexClient(root).is_running()


def _take_over_streams(descriptors: list[int], encoding: str) -> None:
    for target, descriptor in zip(range(3), descriptors, strict=True):
        os.dup2(descriptor, target)
        os.close(descriptor)
    buffering = 1 if os.getenv("PYTHONUNBUFFERED") else -1
    sys.stdin, sys.stdout, sys.stderr = (
        open(descriptor, mode, buffering, encoding, closefd=False)  # noqa: SIM115
        for descriptor, mode in enumerate("rww")
    )


def _exit_with_client(connection: socket.socket) -> NoReturn:
    with suppress(OSError):
        connection.recv(1)
    os._exit(0)


def _run_as_interpreter(invocation: Invocation) -> int:
    """Run a command with the signals, the final flush and the exit status of a new process."""

    def begin() -> Invocation:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, RELAYED_SIGNALS)
        return invocation

    for number in (signal.SIGCHLD, *RELAYED_SIGNALS):
        signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)
    status = 1
    try:
        status = run(begin)
    except SystemExit as termination:
        status = int(termination.code or 0)
    except Exception:
        traceback.print_exc()
    with suppress(OSError):
        sys.stderr.flush()
        sys.stdout.flush()
    return status

"""Starts mc's processes by forking interpreters that have already imported its code.

Importing is most of the cost of a command, a service or a worker. While `enable` is in effect, a `Popen` of
`python -P -m MODULE` runs launcher.py instead, which asks the server for that kind of process to fork.
Tests about start-up or the process tree opt out with the marker `real_processes`.
"""

import atexit
import fcntl
import gc
import importlib
import io
import marshal
import os
import pkgutil
import resource
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import termios
import threading
import traceback
import warnings
from contextlib import contextmanager, suppress
from pathlib import Path

PROJECT = Path(__file__).parents[2]
LAUNCHER = str(Path(__file__).with_name("launcher.py"))
KINDS = ("cli", "indexer.service", "worker", "vectors")
_LAZY_IMPORTS = (
    *(
        "anyio._backends._asyncio",
        "bs4",
        "chardet",
        "email.policy",
        "filelock",
        "genai_prices.data",
        "httpcore2",
    ),
    *("keyring", "openai.resources.chat", "openai.resources.responses", "psutil", "pygments.lexers.python"),
)

_sockets = None  # The folder of the servers' sockets, while forking is enabled.
_popen_init = subprocess.Popen.__init__


def _interpreter_settings(environ):
    """Return the variables that Python or a preloaded library reads once, at start-up."""
    names = (
        "LANG",
        "LC_ALL",
        "PYTHONIOENCODING",
        "PYTHONUTF8",
        "PYTHONUNBUFFERED",
        "HF_ENDPOINT",
        "HF_HUB_OFFLINE",
    )
    search_path = set(environ.get("PYTHONPATH", "").split(os.pathsep)) - {"", str(PROJECT)}
    return [environ.get(name) for name in names], environ.get("HF_HOME", _HF_HOME), search_path


_HF_HOME = os.path.expanduser("~/.cache/huggingface")
_SETTINGS = _interpreter_settings(os.environ)


def rewrite(command, environ=None):
    """Return the launcher's command for one that starts a process of mc, and any other command unchanged."""
    is_module = isinstance(command, list | tuple) and list(command[:3]) == [sys.executable, "-P", "-m"]
    if not (_sockets and is_module and command[3].partition(".")[0] in ("cli", "agent", "indexer")):
        return command
    if _interpreter_settings(environ or os.environ) != _SETTINGS:
        return command
    if command[3] in KINDS:
        kind = command[3]
    elif command[3] == "cli.command_server":
        kind = "cli"
    else:
        kind = "vectors" if any(name in str(command[3:]) for name in ("vectors", "embeddings")) else "worker"
    return [sys.executable, "-IS", LAUNCHER, os.path.join(_sockets, kind), *command[3:]]


def enable(sockets):
    """Fork from the servers in this folder, or with None start real interpreters."""
    global _sockets
    _sockets = sockets
    subprocess.Popen.__init__ = lambda self, args, *more, **options: _popen_init(
        self, rewrite(args, options.get("env")), *more, **options
    )


@contextmanager
def running_servers():
    """Start one server for each kind of process, and yield the folder of their sockets."""
    with tempfile.TemporaryDirectory() as sockets:
        servers = []
        for kind in KINDS:
            with socket.socket(socket.AF_UNIX) as listener:
                listener.bind(os.path.join(sockets, kind))
                listener.listen(64)
                # mc recognises its service by the module's name in the command line, so `kind` is in it.
                command = [sys.executable, "-P", __file__, kind, sockets, str(listener.fileno())]
                server = subprocess.Popen(
                    command, cwd=sockets, stdin=subprocess.PIPE, pass_fds=[listener.fileno()]
                )
                servers.append(server)
        yield sockets
        for server in servers:
            server.communicate()


def _import_all(*names):
    for name in names:
        module = importlib.import_module(name)
        for child in pkgutil.walk_packages(getattr(module, "__path__", []), f"{name}."):
            if not child.name.endswith("__main__"):
                importlib.import_module(child.name)


def _preload(kind):
    if kind == "cli":
        _import_all("cli", "agent")
        for name in _LAZY_IMPORTS:
            importlib.import_module(name)
    elif kind == "indexer.service":
        _import_all("indexer.service")
        importlib.import_module("bs4")
        importlib.import_module("tests.support.service").defer_vectors()
    elif kind == "worker":
        _import_all("indexer.parsing", "indexer.graph", "indexer.search", "indexer.completion")
        # Most tests are about Python files, and a query takes longer to compile than they do to parse.
        importlib.import_module("indexer.parsing.definitions")._definition_query("python")
        importlib.import_module("indexer.graph.captures")._reference_query("python")
    else:
        os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        for name in ("chromadb", "onnxruntime", "tokenizers", "huggingface_hub.file_download"):
            importlib.import_module(name)


def _serve(kind, listener):
    """Fork for each launcher, until standard input ends. A process ends when its launcher does."""
    if sys.stdin in select.select([listener, sys.stdin], [], [])[0]:
        return
    with suppress(ImportError):  # The forked process reports it, where a test can show it.
        _preload(kind)
    gc.freeze()
    exits, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    children = {}  # Each launcher's connection, and the pid of its process.
    while sys.stdin not in (ready := select.select([listener, sys.stdin, exits, *children], [], [])[0]):
        for connection in children.keys() & ready:
            os.kill(children.pop(connection), signal.SIGKILL)
            connection.close()
        if exits in ready:
            exits.recv(4096)
            _report_exits(children)
        if listener in ready:
            connection, _ = listener.accept()
            if pid := _fork(connection, [listener, exits, wakeup, connection, *children]):
                children[connection] = pid
    for pid in children.values():
        os.kill(pid, signal.SIGKILL)


def _report_exits(children):
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            for connection in [connection for connection, pid in children.items() if pid == ended[0]]:
                del children[connection]
                with connection, suppress(OSError):
                    connection.sendall(b"%10d" % os.waitstatus_to_exitcode(ended[1]))


def _fork(connection, inherited):
    """Return the pid of the new process, or None if its launcher was killed first."""
    streams = []
    try:
        streams = socket.recv_fds(connection, 1, 3)[1]
        with connection.makefile("rb") as received:
            request = marshal.load(received)
        if (pid := os.fork()) == 0:
            _run(request, streams, connection, inherited)
        return pid
    except (EOFError, OSError):
        return None
    finally:
        for descriptor in streams:
            os.close(descriptor)


def _run(request, streams, connection, inherited):
    """Run the module in this forked process, and exit as the interpreter would."""
    status = 1
    try:
        _take_over(request, streams)
        if chat := sys.modules.get("cli.chat.live_terminal"):  # Or each question would wait for a second.
            chat.TYPING_PAUSE = float(os.environ.get("TEST_TYPING_PAUSE", 0))
        connection.sendall(b"%10d" % os.getpid())
        for endpoint in inherited:
            endpoint.close()
        sys.argv = request["argv"]
        warnings.filterwarnings("ignore", ".*found in sys.modules", RuntimeWarning)  # It is preloaded.
        try:
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
            status = 0
        except SystemExit as ending:
            status = ending.code or 0
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status if isinstance(status, int) else 1)


def _take_over(request, streams):
    """Give this process the launcher's streams, terminal, environment and limits."""
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number in request["ignored"]:
        signal.signal(number, signal.SIG_IGN)
    os.setsid()
    for target, descriptor in enumerate(streams):
        os.dup2(descriptor, target)
        os.close(descriptor)
    if request["terminal"]:
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    sys.stdin = sys.__stdin__ = _text_stream(0, "rb", "surrogateescape")
    sys.stdout = sys.__stdout__ = _text_stream(1, "wb", "surrogateescape")
    sys.stderr = sys.__stderr__ = _text_stream(2, "wb", "backslashreplace")
    os.chdir(request["cwd"])
    os.umask(request["umask"])
    os.environ.clear()
    os.environ.update(request["environ"])
    tempfile.tempdir = None
    for limit, values in request["limits"].items():
        resource.setrlimit(limit, values)


def _text_stream(descriptor, mode, errors):
    binary = open(descriptor, mode, closefd=False)  # noqa: SIM115
    return io.TextIOWrapper(binary, errors=errors, line_buffering=descriptor == 2 or os.isatty(descriptor))


if __name__ == "__main__":
    sys.path.append(str(PROJECT))
    enable(sys.argv[2])
    _serve(sys.argv[1], socket.socket(fileno=int(sys.argv[3])))
    os._exit(0)

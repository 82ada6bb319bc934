"""The client of the command server, which runs queries without the cost of importing mc.

The client sends its arguments, folder and variables. The server forks, and the fork either closes the connection,
which leaves the command to the client, or sends its pid. Only then does the client send its standard streams, so
a command never runs twice. The fork's last message is the exit status.

Every command imports this module first, so it avoids `socket`, `typing`, `pathlib` and the rest of mc.
"""

import _socket
import marshal
import os
import signal
import sys
from binascii import crc32
from collections.abc import Callable
from contextlib import suppress

QUERY_COMMANDS = {"search", "grep", "symbol", "refs", "context", "impact", "status"}
RELAYED_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP)
NUMBER_BYTES = 10  # A pid or an exit status is sent as this many digits.

_ACCEPT_TIMEOUT = 5
_CREDENTIAL_SUFFIXES = ("_KEY", "_TOKEN", "_SECRET", "_PASSWORD", "_HEADERS")
_INDEX_PREFIXES = ("MC_", "HF_", "HUGGING_FACE_")  # The index has credentials of its own.


def server_path(arguments: list[str]) -> str | None:
    """Return the socket of the server for this process, or None if the command must run here."""
    reads_terminal = "-" in arguments and os.isatty(0)  # A fork would read it even from the background.
    has_streams = sys.stdin and sys.stdout and sys.stderr
    if QUERY_COMMANDS.isdisjoint(arguments[:3]) or reads_terminal or not has_streams:
        return None
    # Processes share a server only if they agree on all that a fork cannot take over from its client.
    identity: list[object] = [os.uname().nodename, os.getuid(), os.getgroups(), sys.executable, __file__]
    identity += [sys.getfilesystemencoding(), os.getenv("PYTHONPATH")]
    with suppress(OSError):
        identity += [os.readlink(f"/proc/self/ns/{kind}") for kind in ("mnt", "pid", "net")]
    with suppress(FileNotFoundError):  # MC_HOME is relative, and the current folder was deleted.
        return os.path.abspath(f"{_cache_folder()}/commands/{crc32(ascii(identity).encode()):08x}")
    return None


def forward(path: str, arguments: list[str]) -> int | None:
    """Have the server run a command with this process's streams. Return the exit status, or None if it does not."""
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(_ACCEPT_TIMEOUT)
        _in_folder_of(path, connection.connect)
        connection.sendall(marshal.dumps(_request(arguments)))
        pid = int(connection.recv(NUMBER_BYTES))
        connection.settimeout(None)
        streams = b"".join(descriptor.to_bytes(4, sys.byteorder) for descriptor in range(3))
        connection.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
    except KeyboardInterrupt:
        return 130
    except (OSError, ValueError) as error:
        connection.close()
        if isinstance(error, ConnectionRefusedError | TimeoutError):  # The server was killed, or is frozen.
            with suppress(OSError):
                os.unlink(path)
        return None
    for number in RELAYED_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: _relay(number, pid))
    with suppress(OSError, ValueError):
        return int(connection.recv(NUMBER_BYTES))
    return 128 + signal.SIGKILL


def start_server(path: str) -> None:
    """Start a server unless one has the socket. Clients can connect at once, and wait while it starts."""
    import subprocess
    from pathlib import Path

    from indexer.cleanup import is_any_service_running
    from indexer.common.environment import child_environment
    from indexer.common.filesystem import make_private_folder

    with suppress(OSError, KeyboardInterrupt):  # Commands work without a server.
        if os.path.exists(path) or not is_any_service_running():
            return
        folder = make_private_folder(Path(path).parent)
        listener = _socket.socket(_socket.AF_UNIX)
        _in_folder_of(path, listener.bind)
        listener.listen(128)
        subprocess.Popen(
            [sys.executable, "-P", "-m", "cli.command_server", path],
            cwd=folder,
            env=child_environment(credentials=False),
            stdin=listener.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def _cache_folder() -> str:
    """Return `app_folder("cache")`, whose imports take longer than a search."""
    if home := os.getenv("MC_HOME"):
        return f"{os.path.expanduser(home)}/cache"
    caches = os.getenv("XDG_CACHE_HOME", "")
    if not os.path.isabs(caches):
        caches = os.path.expanduser("~/Library/Caches" if sys.platform == "darwin" else "~/.cache")
    return f"{caches}/mini-cursor"


def _in_folder_of(path: str, use_address: Callable[[str], None]) -> None:
    """Connect or bind by a relative name, since a socket's address holds only about 100 bytes."""
    previous = os.getcwd()
    os.chdir(previous)  # This fails now if there would be no way back.
    os.chdir(os.path.dirname(path))
    try:
        use_address(os.path.basename(path))
    finally:
        os.chdir(previous)


def _request(arguments: list[str]) -> dict[str, object]:
    umask = os.umask(0)
    os.umask(umask)
    return {
        "arguments": arguments,
        "folder": os.getcwd(),
        "umask": umask,
        "encoding": sys.stdout.encoding,
        "variables": {
            name: value
            for name, value in os.environ.items()
            if name.startswith(_INDEX_PREFIXES) or not name.endswith(_CREDENTIAL_SUFFIXES)
        },
    }


def _relay(number: int, pid: int) -> None:
    """Pass a signal on. Ctrl-Z stops both processes until this one is continued."""
    with suppress(ProcessLookupError):
        if number == signal.SIGTSTP:
            os.kill(pid, signal.SIGSTOP)  # A process with no terminal ignores SIGTSTP.
            handler = signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
            signal.signal(number, handler)
            number = signal.SIGCONT
        os.kill(pid, number)

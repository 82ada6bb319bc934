"""How a client reaches the service: the message format, the index folder, and the service's process.

Each connection to the folder's Unix socket carries one request, as lines of JSON. The client sends
{"client", "operation", "arguments"}. The service sends any number of {"progress"}, {"notice"} and
{"changed"}, then one of {"result"}, {"error", "usage"} and {"retry"}. "usage" is true for a `UsageError`,
and an optional "only_skipped" for an `OnlySkippedFilesError`.
Different builds of mc recognize each other through these keys, so they must not change. Requests and
results may change freely.

Several machines can share a home folder. A root's index is in the folder `index`, or in `index-2`,
`index-3` and so on while other machines hold the locks of the earlier ones. Locks decide this, not host
names, so a renamed laptop or a restored cache keeps its index.
"""

import fcntl
import itertools
import json
import os
import signal
import socket
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from indexer.common.build import BUILD_FINGERPRINT
from indexer.common.environment import PACKAGE_FOLDER, child_environment, inherited_variables
from indexer.common.errors import McError, raise_if_transient
from indexer.common.filesystem import make_private_folder, raise_if_disk_full
from indexer.common.folders import config_file, index_folder
from indexer.common.roots import needs_confirmation, require_root

if TYPE_CHECKING:
    from subprocess import Popen

# Files in an index folder.
SOCKET_FILE = "socket"
LOCK_FILE = "lock"
LOG_FILE = "service.log"
SUMMARY_FILE = "summary.json"
MACHINE_FILE = "machine"

SERVICE_MODULE = "indexer.service"
ALREADY_RUNNING = 3  # The exit status of a service that found the lock taken.

_REPLY_TIMEOUT = 30  # A healthy service sends progress several times a second.
_START_TIMEOUT = 30
_UNREACHABLE_TIMEOUT = 5
_STOP_TIMEOUT = 5
_OWNER_TIMEOUT = 1  # While a service starts or exits, its process may not be recognizable.
_MAX_FAILED_STARTS = 3
_MAX_FOLDER_PATH_BYTES = 470
_MAX_ADDRESS_BYTES = 100

Reply = dict[str, Any]


class ClientInfo(TypedDict):
    """A client's build of mc and the sources of its settings. They decide whether a service can serve it."""

    build: str
    package: str
    config: str
    variables: dict[str, str]


class ServiceConnection(NamedTuple):
    socket: socket.socket
    folder: Path


def client_info() -> ClientInfo:
    environment = inherited_variables(credentials=True)
    return ClientInfo(
        build=BUILD_FINGERPRINT,
        package=str(PACKAGE_FOLDER),
        config=str(config_file()),
        variables={name: value for name, value in environment.items() if name.startswith("MC_")},
    )


def encode(message: Mapping[str, object]) -> bytes:
    """Encode one line. Unlike faster libraries, `json` keeps the lone surrogates of non-UTF-8 file names."""
    return json.dumps(message, default=vars).encode() + b"\n"


# Index folders


def index_folders(root: Path) -> list[Path]:
    """Return the root's first index folder, and the numbered ones that exist."""
    first = index_folder(root)
    return [first, *sorted(first.parent.glob(f"{first.name}-*"))]


def local_index_folder(root: Path) -> Path:
    """Return the folder that this machine's service holds, or else the first that no other machine holds."""
    for folder in index_folders(root):
        if _local_service_pid(folder):
            return folder
    first = index_folder(root)
    numbered = (first.with_name(f"{first.name}-{number}") for number in itertools.count(2))
    return next(folder for folder in itertools.chain([first], numbered) if not is_held_elsewhere(folder))


def lock_owner(folder: Path) -> int | None:
    """Return the pid in the folder's lock file, if the lock is held. The pid may be on another machine."""
    with suppress(FileNotFoundError, ValueError), (folder / LOCK_FILE).open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return int(lock.read())
    return None


def is_held_elsewhere(folder: Path) -> bool:
    """Return whether another machine holds the folder's lock."""
    deadline = time.monotonic() + _OWNER_TIMEOUT
    while lock_owner(folder) is not None and not _local_service_pid(folder):
        if time.monotonic() > deadline:
            return True
        time.sleep(0.02)
    return False


def read_summary(folder: Path) -> dict[str, Any]:
    """Return the figures that the folder's service last saved, if any."""
    try:
        return dict(json.loads((folder / SUMMARY_FILE).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def _local_service_pid(folder: Path) -> int | None:
    """Return the lock's owner, if that pid is the folder's service on this machine."""
    pid = lock_owner(folder)
    if pid is None or pid <= 0:
        return None
    import psutil

    try:
        process = psutil.Process(pid)
        is_service = SERVICE_MODULE in process.cmdline() and folder.samefile(process.cwd())
    except (psutil.Error, FileNotFoundError):
        return None
    return pid if is_service else None


# Connecting, starting and stopping


def connect(root: Path) -> ServiceConnection | None:
    """Connect to the root's service on this machine, if one is listening."""
    for folder in index_folders(root):
        sock = socket.socket(socket.AF_UNIX)
        sock.settimeout(_REPLY_TIMEOUT)
        try:
            with socket_address(folder) as address:
                sock.connect(address)
        except OSError as error:
            sock.close()
            if not isinstance(error, BlockingIOError):  # A frozen service's backlog is full.
                raise_if_transient(error, "the index service")
        else:
            return ServiceConnection(sock, folder)
    return None


@contextmanager
def socket_address(folder: Path) -> Iterator[str]:
    """Yield the address of the folder's socket. Addresses are short, so a long path gets a symlink."""
    if len(os.fsencode(folder / SOCKET_FILE)) < _MAX_ADDRESS_BYTES:
        yield str(folder / SOCKET_FILE)
        return
    import tempfile

    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        os.symlink(folder, f"{short}/i")
        yield f"{short}/i/{SOCKET_FILE}"


def start_service(root: Path, erase: bool) -> ServiceConnection:
    """Start the service, or wait for the one that another client is starting, and connect to it."""
    folder = local_index_folder(root)
    _check_can_serve(root, folder)
    started_at = time.monotonic()
    process = None
    failures = 0
    last_owner = None
    owned_since = started_at
    while (connection := connect(root)) is None:
        now = time.monotonic()
        owner = lock_owner(folder)
        if owner != last_owner:
            last_owner = owner
            owned_since = now
        if owner is not None and now - owned_since > _UNREACHABLE_TIMEOUT:
            # Either the service's socket was deleted, or another machine took the lock first.
            stop_service(folder)
            folder = local_index_folder(root)
        elif owner is None and (process is None or process.poll() is not None):
            if process and process.returncode != ALREADY_RUNNING:
                failures += 1
            process = _spawn_service(root, folder, erase)
        if failures == _MAX_FAILED_STARTS or now - started_at > _START_TIMEOUT:
            failure = McError(f"The index service did not start. See {folder / LOG_FILE}.")
            raise_if_disk_full(folder, failure)
            raise failure
        time.sleep(0.005)
    return connection


def stop_service(folder: Path) -> bool:
    """Stop the folder's service on this machine and wait for it to exit. Return whether one was running."""
    pid = _local_service_pid(folder)
    if pid is None:
        return False
    for stop_signal in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.kill(pid, stop_signal)
        deadline = time.monotonic() + _STOP_TIMEOUT
        while time.monotonic() < deadline:
            if lock_owner(folder) != pid:
                return True
            time.sleep(0.01)
    return True


def _check_can_serve(root: Path, folder: Path) -> None:
    require_root(root)
    if needs_confirmation(root):
        raise McError(f"{root} holds your whole home folder. Go to a project, or run `mc index` here.")
    if len(os.fsencode(folder)) > _MAX_FOLDER_PATH_BYTES:
        raise McError(
            f"The index's path is over SQLite's limit of {_MAX_FOLDER_PATH_BYTES} bytes. Shorten MC_HOME."
        )
    if not os.path.exists(sys.executable):
        raise McError("This copy of mc was removed while it ran. Restart the program.")


def _spawn_service(root: Path, folder: Path, erase: bool) -> "Popen[bytes]":
    import subprocess  # Slow to import, and not needed while a service runs.

    command = [sys.executable, "-P", "-m", SERVICE_MODULE, str(root)]
    if erase:
        command.append("--erase")
    make_private_folder(folder.parent)
    with (make_private_folder(folder) / LOG_FILE).open("a") as log:
        return subprocess.Popen(
            command,
            cwd=folder,  # Not the repository: Chroma reads `.env` in its current folder.
            env=child_environment(credentials=True, folder=root),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

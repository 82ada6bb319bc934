"""The thin client. It starts the service on demand, and imports nothing heavy."""

import itertools
import json
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from indexer.base.errors import McError, UsageError
from indexer.base.folders import check_disk_space, index_folder, make_private
from indexer.base.roots import needs_confirmation
from indexer.service import wire

_SILENCE_LIMIT = 30  # A working service reports several times a second.
_START_LIMIT = 30
_UNREACHABLE_LIMIT = 5
_ATTEMPTS = 4
_HEALTHY_SECONDS = 600  # A crash after so long is not part of a loop.
_LONGEST_FOLDER = 470

Listener = Callable[[str, Any], None]  # Gets "progress", "notice" or "changed", and its value.


class IndexClient:
    def __init__(self, root: Path, listener: Listener = lambda kind, value: None) -> None:
        self.root, self.listener = root, listener
        self.folder = index_folder(root)

    def call(self, operation: str, **arguments: object) -> Any:
        """The result of one of the service's operations, on an index that is current."""
        crashes = 0
        for _ in range(3 * _ATTEMPTS) if operation != "watch" else itertools.count():
            # A watch lasts through upgrades and changes of settings, so it takes any service.
            identity, began = None if operation == "watch" else wire.identity(), time.monotonic()
            request = {"identity": identity, "operation": operation, "arguments": arguments}
            reply = self._exchange(self._connect() or self._start(erase=crashes > 1), request)
            crashes *= time.monotonic() - began < _HEALTHY_SECONDS
            if "result" in reply:
                return reply["result"]
            if "error" in reply:
                raise (UsageError if reply["usage"] else McError)(reply["error"])
            if "outdated" not in reply and (crashes := crashes + 1) == _ATTEMPTS:
                break
            time.sleep(0.5 if operation == "watch" else 0.05)  # Whoever replaced the service starts the next.
        raise McError(f"The index service keeps stopping. See {self.folder / wire.LOG}, or run `mc doctor`.")

    def start(self) -> None:
        """Have the index made current, without waiting for that."""
        request = {"identity": wire.identity(), "operation": "status", "arguments": {}}
        with self._connect() or self._start(erase=False) as connection, suppress(OSError):
            connection.sendall(json.dumps(request).encode() + b"\n")

    def status(self) -> dict[str, Any]:
        """Starts no service. With none running, the figures are the last that one recorded."""
        if wire.owner(self.folder):
            return dict(self.call("status"))
        summary = {"root": str(self.root), "files": 0, "chunks": 0, "pending_vectors": 0}
        with suppress(OSError, ValueError):
            summary |= json.loads((self.folder / wire.SUMMARY).read_bytes())
        return summary | {"pid": None}

    def stop(self) -> bool:
        return stop_service(self.folder)

    def _exchange(self, connection: socket.socket, request: object) -> dict[str, Any]:
        """The last reply, or an empty one if the service went away."""
        with connection, connection.makefile("rb") as replies:
            try:
                connection.sendall(json.dumps(request).encode() + b"\n")
            except OSError:
                return {}
            while True:
                try:
                    reply: dict[str, Any] = json.loads(replies.readline())
                except TimeoutError:
                    self.listener("notice", "The index service stopped answering. Restarting it.")
                    self.stop()
                    return {}
                except (OSError, ValueError):
                    return {}
                kind = next(iter(reply))
                if kind not in ("progress", "notice", "changed"):
                    return reply
                self.listener(kind, reply[kind])

    def _connect(self) -> socket.socket | None:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(_SILENCE_LIMIT)
        try:
            with wire.socket_address(self.folder) as address:
                connection.connect(address)
        except OSError:
            connection.close()
            return None
        return connection

    def _start(self, erase: bool) -> socket.socket:
        import subprocess

        from indexer.base.settings import load_settings

        if not self.root.is_dir():
            raise McError(f"{self.root} no longer exists. `mc clean` deletes its index.")
        if needs_confirmation(self.root):
            raise McError(
                f"{self.root} holds your whole home folder. Go to a project, or run `mc index` here."
            )
        if len(os.fsencode(self.folder)) > _LONGEST_FOLDER:
            raise McError(
                f"The index's path is over SQLite's limit of {_LONGEST_FOLDER} bytes. Shorten MC_HOME."
            )
        load_settings()  # A mistake in them is reported here, where the user can see it.
        make_private(self.folder.parent)
        command = [sys.executable, "-P", "-m", "indexer.service", str(self.root), *["--erase"] * erase]
        # Chroma reads `.env` in its current folder, so the service stays out of the repository.
        home = {"MC_HOME": str(self.folder.parents[3])} if os.environ.get("MC_HOME") else {}
        process, began = None, time.monotonic()
        held_by, held_since, failures = None, began, 0
        while (connection := self._connect()) is None:
            pid, now = wire.owner(self.folder), time.monotonic()
            if pid != held_by:
                held_by, held_since = pid, now
            if pid and now - held_since > _UNREACHABLE_LIMIT:  # Its socket is gone.
                self.stop()
            elif not pid and (process is None or process.poll() is not None):
                failures += process is not None and process.returncode != wire.ALREADY_RUNNING
                with (make_private(self.folder) / wire.LOG).open("a") as log:
                    process = subprocess.Popen(
                        command,
                        cwd=self.folder,
                        env=os.environ | home,
                        stdin=subprocess.DEVNULL,
                        stdout=log,
                        stderr=log,
                        start_new_session=True,
                    )
            if failures > 2 or now - began > _START_LIMIT:
                failure = McError(f"The index service did not start. See {self.folder / wire.LOG}.")
                check_disk_space(self.folder, failure)
                raise failure
            time.sleep(0.005)
        return connection


def stop_service(folder: Path) -> bool:
    """End the service that owns an index folder, and wait for it. Returns whether one was running."""
    pid = wire.owner(folder)
    for how in (signal.SIGTERM, signal.SIGKILL):
        if pid is None or wire.owner(folder) != pid:
            break
        with suppress(ProcessLookupError):
            os.kill(pid, how)
        deadline = time.monotonic() + 5
        while wire.owner(folder) == pid and time.monotonic() < deadline:
            time.sleep(0.01)
    return pid is not None

"""The private loopback that sandboxed commands share on Linux, and the ports that they listen on."""

import os
import subprocess
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from indexer.common.environment import find_program

_TCP_LISTEN = "0A"  # A socket's state in /proc/net/tcp.


class SharedLoopback:
    """A network namespace, with the user namespace that owns it.

    Only mc's open files and the commands in it keep it alive, so it ends with mc, however mc exits.
    """

    def __init__(self) -> None:
        self.prefix: list[str] = []  # Runs a command in the namespace. Empty if that is not possible here.
        self._files = ExitStack()

    def open(self, bwrap: str, root: Path) -> None:
        if nsenter := find_program("nsenter", root):
            with suppress(OSError, ValueError, subprocess.CalledProcessError):
                prefix = [nsenter, "--preserve-credentials", *self._create_namespaces(bwrap), "--"]
                probe = [*prefix, bwrap, "--unshare-user", "--ro-bind", "/", "/", "/bin/sh", "-c", ":"]
                subprocess.run(probe, env={}, capture_output=True, check=True)
                self.prefix = prefix

    def close(self) -> None:
        self._files.close()

    def _create_namespaces(self, bwrap: str) -> list[str]:
        """Open the namespaces of a short-lived process, and return the options with which nsenter joins them."""
        flags = ["--unshare-user", "--unshare-net", "--ro-bind", "/", "/"]
        command = [bwrap, *flags, "/bin/sh", "-c", "echo $$; read _"]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, env={}, stdin=pipe, stdout=pipe, stderr=pipe) as process:
            assert process.stdout
            folder = Path(f"/proc/{int(process.stdout.readline())}/ns")
            files = {kind: self._files.enter_context((folder / kind).open("rb")) for kind in ("user", "net")}
        return [f"--{kind}=/proc/{os.getpid()}/fd/{file.fileno()}" for kind, file in files.items()]


def listening_ports(pids: Iterable[int]) -> set[int]:
    """Return the TCP ports on which these processes listen. psutil sees only mc's own network namespace."""
    ports = set()
    for pid in pids:
        sockets = _open_sockets(pid)
        for table in ("tcp", "tcp6") if sockets else ():
            with suppress(OSError):
                for row in Path(f"/proc/{pid}/net/{table}").read_text().splitlines()[1:]:
                    _, address, _, state, _, _, _, _, _, inode, *_ = row.split()
                    if state == _TCP_LISTEN and f"socket:[{inode}]" in sockets:
                        ports.add(int(address.rpartition(":")[2], 16))
    return ports


def _open_sockets(pid: int) -> set[str]:
    targets = set()
    with suppress(OSError):
        for name in os.listdir(f"/proc/{pid}/fd"):
            with suppress(FileNotFoundError):
                targets.add(os.readlink(f"/proc/{pid}/fd/{name}"))
    return {target for target in targets if target.startswith("socket:")}

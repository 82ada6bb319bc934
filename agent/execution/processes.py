"""Finds and kills the processes of a Unix session. The reaper runs this file as a script."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from indexer.common.environment import child_environment

_TCP_LISTEN = "0A"  # A socket's state in /proc/net/tcp.


def session_processes(session_id: int) -> list[psutil.Process]:
    """Return the live processes of a session, and their descendants in other sessions."""
    found: set[psutil.Process] = set()
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getsid(pid) != session_id:
                continue
            process = psutil.Process(pid)
            if process not in found:
                found.update([process, *process.children(recursive=True)])
    return list(filter(is_alive, found))


def is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def listening_ports(process: psutil.Process) -> Iterator[int]:
    """Yield a process's TCP ports. On Linux, psutil would miss those in a sandbox's network namespace."""
    with suppress(OSError, psutil.Error):
        if not psutil.LINUX:
            sockets = process.net_connections("tcp")
            yield from (socket.laddr.port for socket in sockets if socket.status == psutil.CONN_LISTEN)
            return
        folder = Path(f"/proc/{process.pid}")
        targets = set()
        for link in (folder / "fd").iterdir():
            with suppress(FileNotFoundError):
                targets.add(os.readlink(link))
        for table in ("tcp", "tcp6") if any(name.startswith("socket:") for name in targets) else ():
            for row in (folder / "net" / table).read_text().splitlines()[1:]:
                _, address, _, state, _, _, _, _, _, inode, *_ = row.split()
                if state == _TCP_LISTEN and f"socket:[{inode}]" in targets:
                    yield int(address.rpartition(":")[2], 16)


def start_reaper(session_id: int) -> subprocess.Popen[bytes]:
    """Start a process that kills a session when its stdin closes, which happens even if mc gets `kill -9`.

    Killing the process group is not enough: programs such as `timeout` start a group of their own.
    """
    kill_command = [sys.executable, "-P", __file__, str(session_id)]
    return subprocess.Popen(
        ["/bin/sh", "-c", 'read _; exec "$@"', "mc-reaper", *kill_command],
        cwd="/",
        env=child_environment(credentials=False),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _kill_session(session_id: int) -> None:
    """Suspend every process before killing any, so that no shell runs its next command and no child is lost."""
    suspended: set[psutil.Process] = set()
    while found := set(session_processes(session_id)) - suspended:
        for process in found:
            with suppress(psutil.Error):
                process.suspend()
        suspended |= found
    for process in suspended:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    _kill_session(int(sys.argv[1]))

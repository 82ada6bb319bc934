"""The processes of a job. Run as a script, this kills them, so it imports nothing of mc."""

import os
import subprocess
import sys
from contextlib import suppress

import psutil


def session_processes(session_id: int) -> list[psutil.Process]:
    """The live processes of a session, and their descendants that started a session of their own."""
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


def _kill_all(session_id: int) -> None:
    """Stop each before any is killed: a shell would go on to its next command, and an orphan could be lost."""
    stopped: set[psutil.Process] = set()
    while found := set(session_processes(session_id)) - stopped:
        for process in found:
            with suppress(psutil.Error):
                process.suspend()
        stopped |= found
    for process in stopped:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    _kill_all(int(sys.argv[1]))


def start_reaper(session_id: int) -> subprocess.Popen[bytes]:
    """A process that kills a session once its input ends, as it does with mc, even by `kill -9`.

    Killing the process group would not do: `timeout`, for one, starts a group of its own.
    """
    killer = [sys.executable, "-P", __file__, str(session_id)]
    return subprocess.Popen(
        ["/bin/sh", "-c", 'read _; exec "$@"', "mc-guard", *killer],
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )

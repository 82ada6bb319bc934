"""Finds and kills the processes of a Unix session. The reaper runs this file as a script."""

import os
import subprocess
import sys
from contextlib import suppress

import psutil

from indexer.common.environment import child_environment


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

"""Keeps the processes of a session from outliving mc."""

import subprocess
import sys

from agent.execution import processes


def start_guard(session_id: int) -> subprocess.Popen[bytes]:
    """A process that kills a session once its input ends, as it does with mc, even by `kill -9`.

    Killing the process group would not do: `timeout`, for one, starts a group of its own.
    """
    killer = [sys.executable, "-P", processes.__file__, str(session_id)]
    return subprocess.Popen(
        ["/bin/sh", "-c", 'read _; exec "$@"', "mc-guard", *killer],
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )

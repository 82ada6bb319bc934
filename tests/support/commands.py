"""Shell commands that run until they are stopped."""

import shlex
import sys

import psutil

from tests.support.repo import wait_until

PYTHON = shlex.quote(sys.executable)
SERVER = f"{PYTHON} -m http.server --bind 127.0.0.1 0"
SLEEPER = "sleep 600 & echo $! > pid.new; mv pid.new pid; wait"


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def sleeper(repo):
    wait_until((repo.root / "pid").exists)
    return int(repo.read("pid"))

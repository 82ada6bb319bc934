"""Runs `python -P -m MODULE ARGS` in a fork server, and acts as that process: same streams, signals and exit.

Usage: python -IS launcher.py SOCKET MODULE ARGS. It imports only built-in modules, to start in 10 ms.
"""

import _signal as signal
import _socket as socket
import fcntl
import marshal
import os
import resource
import sys
import termios

RELAYED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
LIMITS = (resource.RLIMIT_NOFILE, resource.RLIMIT_FSIZE, resource.RLIMIT_AS, resource.RLIMIT_NPROC)


def run_interpreter():
    os.execv(sys.executable, [sys.executable, "-P", "-m", *sys.argv[2:]])


def release_terminal():
    """Detach from the controlling terminal, so that the forked process can take it. Return whether there was one."""
    try:
        terminal = os.open("/dev/tty", os.O_RDWR)
    except OSError:
        return False
    if os.getsid(0) != os.getpid() or not os.isatty(0):
        run_interpreter()
    previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    fcntl.ioctl(terminal, termios.TIOCNOTTY)
    signal.signal(signal.SIGHUP, previous)
    os.close(terminal)
    return True


def main():
    try:
        for descriptor in range(3):
            os.fstat(descriptor)
        folder = os.getcwd()
    except OSError:  # A closed stream or a deleted folder cannot be passed on.
        run_interpreter()
    request = {
        "argv": sys.argv[2:],
        "environ": dict(os.environ),
        "cwd": folder,
        "umask": os.umask(0),
        "limits": {limit: resource.getrlimit(limit) for limit in LIMITS},
        "ignored": [number for number in RELAYED if signal.getsignal(number) == signal.SIG_IGN],
        "terminal": release_terminal(),
    }
    signal.pthread_sigmask(signal.SIG_BLOCK, RELAYED)
    server = socket.socket(socket.AF_UNIX)
    server.connect(sys.argv[1])
    streams = b"".join(descriptor.to_bytes(4, sys.byteorder) for descriptor in range(3))
    server.sendmsg([b"\0"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, streams)])
    server.sendall(marshal.dumps(request))
    pid = int(server.recv(10, socket.MSG_WAITALL))
    if not request["terminal"]:
        os.closerange(0, 3)
    for number in RELAYED:
        signal.signal(number, lambda number, _: os.kill(pid, number))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, RELAYED)
    status = int(server.recv(10) or -signal.SIGKILL)
    if status < 0:
        if -status in RELAYED:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


main()

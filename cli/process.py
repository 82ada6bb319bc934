"""Process-wide set-up: signals, standard streams and the garbage collector."""

import fcntl
import gc
import io
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_GC_THRESHOLD = 300_000  # More objects than the agent's imports make, which are not garbage.


def exit_on_termination() -> None:
    """Turn SIGTERM and SIGHUP into SystemExit, so that clean-up code runs."""
    on_termination(sys.exit)


def on_termination(handler: Callable[[int], None]) -> None:
    """Call `handler` with an exit status on SIGTERM or SIGHUP, unless the signal is ignored, as under nohup."""
    for termination in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(termination) is not signal.SIG_IGN:
            signal.signal(termination, lambda number, _: handler(128 + number))


def is_interactive() -> bool:
    """Return whether both standard input and standard output are a terminal."""
    return os.isatty(0) and os.isatty(1)


def prepare_streams() -> None:
    """Replace closed streams, and the write-only input that nohup leaves, with the null device."""
    if sys.stdin is None or fcntl.fcntl(sys.stdin, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY:
        sys.stdin = _null_stream(0, "r")
    sys.stdout = sys.stdout or _null_stream(1, "w")
    sys.stderr = sys.stderr or _null_stream(2, "w")
    if isinstance(sys.stdout.buffer, io.FileIO):
        # With PYTHONUNBUFFERED, Python drops the rest of a write that a signal interrupts.
        buffered = io.BufferedWriter(io.FileIO(sys.stdout.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(buffered, sys.stdout.encoding, line_buffering=True)
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")


@contextmanager
def gc_paused() -> Iterator[None]:
    """Pause garbage collection during imports, then freeze what they made."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_GC_THRESHOLD, 1, 1)
        gc.enable()


def discard_output() -> None:
    """Discard buffered output after a broken pipe, where Python's final flush would print an error."""
    _redirect_to_null(sys.stdout.fileno())


def _null_stream(descriptor: int, mode: str) -> io.TextIOWrapper:
    _redirect_to_null(descriptor)
    return io.TextIOWrapper(io.FileIO(descriptor, mode, closefd=False))


def _redirect_to_null(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)

"""The process that mc runs in: its signals, its standard streams and its garbage collector."""

import fcntl
import gc
import io
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def unwind_on_signals() -> None:
    """Have SIGTERM and SIGHUP end mc by an exception, so that it cleans up."""
    on_ending_signals(sys.exit)


def on_ending_signals(end: Callable[[int], None]) -> None:
    """Have SIGTERM and SIGHUP call `end` with an exit status. An ignored signal, as under nohup, stays so."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is not signal.SIG_IGN:
            signal.signal(ending, lambda number, _: end(128 + number))


def prepare_streams() -> None:
    """The null device stands in for a closed stream, and for the write-only input that nohup leaves."""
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
def starting_up() -> Iterator[None]:
    """What imports create is never garbage. Sparing the collector from it saves a tenth of a search."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def discard_output() -> None:
    """Discard what is left to print. After a broken pipe, Python's last flush would fail and say so."""
    _point_at_null(sys.stdout.fileno())


def _null_stream(descriptor: int, mode: str) -> io.TextIOWrapper:
    _point_at_null(descriptor)
    return io.TextIOWrapper(io.FileIO(descriptor, mode, closefd=False))


def _point_at_null(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)

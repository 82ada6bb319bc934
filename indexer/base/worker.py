"""A child process that answers calls, so that a crash or an endless loop costs only the child."""

import importlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, NamedTuple

from indexer.base.environment import child_environment
from indexer.base.errors import DamagedStore, McError, TransientError, as_transient


class WorkerDied(Exception):
    """The child crashed, ran out of time, or met an error that nothing expected."""


class Progress(NamedTuple):
    done: int
    total: int


class Worker:
    """Calls the functions of `module`, or the methods of `module:Class`. Starts on demand.

    A child that cannot start, or is short of files or memory, gives a `TransientError`: the call is not at fault.
    """

    def __init__(
        self, target: str, on_progress: Callable[[Progress], None] = lambda _: None, credentials: bool = False
    ) -> None:
        self._target = target
        self._on_progress = on_progress
        self._credentials = credentials
        self._process: subprocess.Popen[bytes] | None = None

    def call(self, name: str, *arguments: object, timeout: float | None = None) -> Any:
        process = self._process or self._start()
        assert process.stdin and process.stdout
        timer = threading.Timer(timeout or 0, process.kill)
        if timeout:
            timer.start()
        try:
            pickle.dump((name, arguments), process.stdin)
            process.stdin.flush()
            while isinstance(result := pickle.load(process.stdout), Progress):
                self._on_progress(result)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            raise self._cause_of_death(process) from None
        except BaseException:
            self.stop()  # Or its reply would be taken for the next call's.
            raise
        finally:
            timer.cancel()
        if isinstance(result, Exception):
            raise result
        return result

    def stop(self) -> None:
        process = self._process
        self._process = None
        if process:
            process.kill()
            try:
                process.communicate()
            except (OSError, ValueError):  # A call on another thread closed the pipes first.
                process.wait()

    def _start(self) -> subprocess.Popen[bytes]:
        try:
            self._process = subprocess.Popen(
                # -P: a repository's own `indexer/` must never be imported.
                [sys.executable, "-P", "-m", __name__, self._target],
                env=child_environment(self._credentials),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
        except OSError as error:
            raise TransientError(f"A worker could not start ({error.strerror}). Try again.") from None
        return self._process

    def _cause_of_death(self, process: subprocess.Popen[bytes]) -> Exception:
        """A call can end a worker only by a signal. One that exits by itself never got as far as a call."""
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=2)
        self.stop()
        if process.returncode > 0:
            return TransientError(f"A worker could not start (exit status {process.returncode}). Try again.")
        return WorkerDied(f"exit status {process.returncode}")


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Have the kernel end this worker, even while C code holds the interpreter lock."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


_replies: BinaryIO | None = None


def reply(message: object) -> None:
    """Send a message from a worker to its parent: `Progress` at any time, anything else to end a call."""
    if _replies:
        _replies.write(pickle.dumps(message))
        _replies.flush()


def _serve(target: str) -> None:
    global _replies
    _replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not land among the replies.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    module_name, _, class_name = target.partition(":")
    module = importlib.import_module(module_name)
    served = getattr(module, class_name)() if class_name else module
    while True:
        name, arguments = pickle.load(sys.stdin.buffer)
        try:
            result = getattr(served, name)(*arguments)
        except Exception as error:
            result = _for_parent(error)
        reply(result)


def _for_parent(error: Exception) -> Exception:
    """An error of a kind that the parent expects, and can unpickle without the library that raised it."""
    if isinstance(error, McError | DamagedStore):
        return error
    if transient := as_transient(error, "the index"):
        return transient
    traceback.print_exception(error)
    return WorkerDied(f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    from indexer.base import worker  # So that `WorkerDied` is pickled under its real name.

    with suppress(BrokenPipeError, EOFError):  # The parent has gone.
        worker._serve(sys.argv[1])
    os._exit(0)  # Libraries' threads must not keep an orphan alive.

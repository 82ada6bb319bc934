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

from indexer.base.errors import DamagedStore, McError


class WorkerDied(Exception):
    """The child crashed, ran out of time, or met an error that nothing expected."""


class Progress(NamedTuple):
    done: int
    total: int


class Worker:
    """Calls the functions of `module`, or the methods of `module:Class`. Starts on demand."""

    def __init__(self, target: str, on_progress: Callable[[Progress], None] = lambda _: None) -> None:
        self._target, self._on_progress = target, on_progress
        self._process: subprocess.Popen[bytes] | None = None

    def call(self, name: str, *arguments: object, timeout: float | None = None) -> Any:
        if self._process is None:
            # -P: a repository's own `indexer/` must never be imported.
            command = [sys.executable, "-P", "-m", __name__, self._target]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process = self._process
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
            self.stop()
            raise WorkerDied(f"exit status {process.returncode}") from None
        except BaseException:
            self.stop()  # Or its reply would be taken for the next call's.
            raise
        finally:
            timer.cancel()
        if isinstance(result, Exception):
            raise result
        return result

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            try:
                process.communicate()
            except (OSError, ValueError):  # A call on another thread closed the pipes first.
                process.wait()


def usable_cores() -> int:
    return (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1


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
    """From a worker to its parent: `Progress` at any time, anything else to end a call."""
    if _replies:
        _replies.write(pickle.dumps(message))
        _replies.flush()


def _serve(target: str) -> None:
    global _replies
    _replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not land among the replies.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    module, _, class_name = target.partition(":")
    served = importlib.import_module(module)
    served = getattr(served, class_name)() if class_name else served
    while True:
        name, arguments = pickle.load(sys.stdin.buffer)
        try:
            result = getattr(served, name)(*arguments)
        except (McError, DamagedStore) as error:
            result = error
        except Exception as error:
            traceback.print_exc()
            result = WorkerDied(f"{type(error).__name__}: {error}")
        reply(result)


if __name__ == "__main__":
    from indexer.base import worker  # So that `WorkerDied` is pickled under its real name.

    with suppress(BrokenPipeError, EOFError):  # The parent has gone.
        worker._serve(sys.argv[1])
    os._exit(0)  # Libraries' threads must not keep an orphan alive.

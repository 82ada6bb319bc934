"""A child process that answers calls, so that a crash or an endless loop costs only the child."""

import importlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, NamedTuple

from indexer.common.environment import child_environment
from indexer.common.errors import CorruptStoreError, McError, TransientError, as_transient


class WorkerDied(Exception):
    """The child crashed, ran out of time, or met an error that nothing expected."""


class Progress(NamedTuple):
    done: int
    total: int


class Worker:
    """Calls the functions of `module`, or the methods of `module:Class`. Starts on demand.

    A child that cannot start, or is short of files or memory, gives a `TransientError`: the call is not at fault.
    """

    def __init__(self, target: str, credentials: bool = False) -> None:
        self._target = target
        self._credentials = credentials
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        if self._process and self._process.poll() is not None:  # It was ended while it had nothing to do.
            self.stop()
        self._process = self._process or start_worker(self._target, self._credentials)
        return self._process

    def call(self, name: str, *arguments: object) -> Any:
        process = self.start()
        assert process.stdin and process.stdout
        try:
            pickle.dump((name, arguments, None), process.stdin)
            process.stdin.flush()
            result = pickle.load(process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            death = cause_of_death(process)
            self.stop()
            raise death from None
        except BaseException:
            self.stop()  # Or its reply would be taken for the next call's.
            raise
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


def start_worker(target: str, credentials: bool) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            # -P: a repository's own `indexer/` must never be imported.
            [sys.executable, "-P", "-m", __name__, target],
            env=child_environment(credentials),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
    except OSError as error:
        raise TransientError(f"A worker could not start ({error.strerror}). Try again.") from None


def cause_of_death(process: subprocess.Popen[bytes]) -> Exception:
    """A call can end a worker only by a signal. One that exits by itself never got as far as a call."""
    with suppress(subprocess.TimeoutExpired):
        process.wait(timeout=2)
    process.kill()
    if process.wait() > 0:
        return TransientError(f"A worker could not start (exit status {process.returncode}). Try again.")
    return WorkerDied(f"exit status {process.returncode}")


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Have the kernel end this worker, even while C code holds the interpreter lock."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


_replies: BinaryIO | None = None
_replying = threading.Lock()


def reply(message: object) -> None:
    """Send a message from a worker to its parent. A shared worker may send `Progress` at any time."""
    if _replies:
        data = pickle.dumps(message)
        with _replying:
            _replies.write(data)
            _replies.flush()


def _serve(target: str) -> None:
    global _replies
    _replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not land among the replies.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    module_name, _, class_name = target.partition(":")
    module = importlib.import_module(module_name)
    served = getattr(module, class_name)() if class_name else module

    def result_of(name: str, arguments: tuple[object, ...]) -> object:
        try:
            return getattr(served, name)(*arguments)
        except Exception as error:
            return _for_parent(error)

    def answer_by_ticket(name: str, arguments: tuple[object, ...], ticket: int) -> None:
        try:
            reply((ticket, result_of(name, arguments)))
        except BaseException:  # Such as a panic in Rust. The call must not go unanswered.
            traceback.print_exc()
            os.kill(os.getpid(), signal.SIGKILL)

    while True:
        name, arguments, ticket = pickle.load(sys.stdin.buffer)
        if ticket:
            threading.Thread(target=answer_by_ticket, args=(name, arguments, ticket), daemon=True).start()
        else:
            reply(result_of(name, arguments))


def _for_parent(error: Exception) -> Exception:
    """An error of a kind that the parent expects, and can unpickle without the library that raised it."""
    if isinstance(error, McError | CorruptStoreError):
        return error
    if transient := as_transient(error, "the index"):
        return transient
    traceback.print_exception(error)
    return WorkerDied(f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    from indexer.common import worker  # So that `WorkerDied` is pickled under its real name.

    with suppress(BrokenPipeError, EOFError):  # The parent has gone.
        worker._serve(sys.argv[1])
    os._exit(0)  # Libraries' threads must not keep an orphan alive.

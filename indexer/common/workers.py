"""Worker processes, which confine a crash or an endless loop to a child that can be replaced.

A worker's *target* is a module, or `module:Class`, whose functions the parent calls by name. Calls and
results are pickled over the child's stdin and stdout. The child gets no provider keys, and exits when
its stdin closes, so it ends with its parent.

`multiprocessing` and the pools built on it cannot give a child a reduced environment.
"""

import gc
import importlib
import itertools
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, BinaryIO, NamedTuple, TypeVar

from indexer.common.environment import child_environment, usable_cores
from indexer.common.errors import CorruptStoreError, McError, TransientError, as_transient

Item = TypeVar("Item")
Result = TypeVar("Result")
_Process = subprocess.Popen[bytes]

_MAX_WORKERS_PER_JOB = 32
_QUEUED_ITEMS_PER_WORKER = 4
_ALLOCATIONS_PER_COLLECTION = 100_000  # The default of 700 spends much time on objects that form no cycles.
_PIPE_ERRORS = (EOFError, OSError, ValueError, pickle.UnpicklingError)


class WorkerDied(Exception):
    """The worker crashed, ran out of time, or raised an unexpected error."""


class DownloadProgress(NamedTuple):
    done: int
    total: int


class WorkerPool:
    """Workers for one target, shared by any number of threads. It grows on demand, so no call waits.

    A call raises `TransientError` if a worker cannot start, or is short of descriptors or memory.
    """

    def __init__(self, target: str) -> None:
        self._target = target
        self._lock = threading.Lock()
        self._workers: set[_Process] = set()
        self._idle: list[_Process] = []  # A stack, so that sequential calls reuse the same warm worker.

    def call(self, name: str, *arguments: object) -> Any:
        with self._lock:
            self._drop_dead_workers()
            idle = self._idle.pop() if self._idle else None
        worker = idle or self._start()
        assert worker.stdin and worker.stdout
        try:
            pickle.dump((name, arguments, None), worker.stdin)
            worker.stdin.flush()
            result = pickle.load(worker.stdout)
        except BaseException as error:
            failure = _exit_error(worker) if isinstance(error, _PIPE_ERRORS) else error
            self._stop(worker)  # After an interrupt, the next call would read this call's result.
            raise failure from None
        with self._lock:
            self._idle.append(worker)
        if isinstance(result, Exception):
            raise result
        return result

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Apply a function that calls this pool to each item, on all cores. Yield the results in order."""
        threads = ThreadPoolExecutor(parallelism())
        running: deque[Future[Result]] = deque()
        try:
            for item in items:
                running.append(threads.submit(function, item))
                if len(running) >= _QUEUED_ITEMS_PER_WORKER * parallelism():
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            threads.shutdown(cancel_futures=True)

    def warm_up(self, count: int = 1) -> None:
        """Start workers now, so that their imports are done before the next calls."""
        with self._lock:
            self._drop_dead_workers()
            while len(self._idle) < count:
                self._idle.append(self._start())

    def shrink(self) -> None:
        """Stop all idle workers but one, to free their memory."""
        with self._lock:
            extra = self._idle[:-1]
            del self._idle[:-1]
        for worker in extra:
            self._stop(worker)

    def close(self) -> None:
        for worker in list(self._workers):
            self._stop(worker)

    def _drop_dead_workers(self) -> None:
        for worker in [worker for worker in self._idle if worker.poll() is not None]:
            self._idle.remove(worker)
            self._stop(worker)

    def _start(self) -> _Process:
        worker = _spawn_worker(self._target, credentials=False)
        self._workers.add(worker)
        return worker

    def _stop(self, worker: _Process) -> None:
        self._workers.discard(worker)
        worker.kill()
        try:
            worker.communicate()
        except (OSError, ValueError):  # Another thread closed the pipes first.
            worker.wait()


class ConcurrentWorker:
    """Runs each call in its own thread of one process. It is not restarted after it has died."""

    def __init__(
        self, target: str, on_progress: Callable[[DownloadProgress], None], credentials: bool
    ) -> None:
        self._process = _spawn_worker(target, credentials)
        self._on_progress = on_progress
        self._send_lock = threading.Lock()
        self._call_ids = itertools.count(1)
        self._calls: dict[int, Future[Any]] = {}
        self._exit_error: Exception | None = None
        try:
            threading.Thread(target=self._read_messages, daemon=True).start()
        except RuntimeError:
            self.stop()
            raise

    def call(self, name: str, *arguments: object, timeout: float | None = None) -> Any:
        assert self._process.stdin
        call: Future[Any] = Future()
        with self._send_lock:
            if self._exit_error:
                raise self._exit_error
            call_id = next(self._call_ids)
            self._calls[call_id] = call
            with suppress(OSError):  # The process has died, and `_read_messages` will fail the call.
                pickle.dump((name, arguments, call_id), self._process.stdin)
                self._process.stdin.flush()
        try:
            return call.result(timeout)
        except TimeoutError:
            self.stop()
            raise WorkerDied(f"no answer in {timeout} s") from None

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def _read_messages(self) -> None:
        """Dispatch the worker's messages until it exits, then fail the calls that are left."""
        process = self._process
        assert process.stdin and process.stdout
        with suppress(*_PIPE_ERRORS), process.stdout:
            while True:
                match pickle.load(process.stdout):
                    case DownloadProgress() as progress:
                        self._on_progress(progress)
                    case call_id, Exception() as failure:
                        self._calls.pop(call_id).set_exception(failure)
                    case call_id, result:
                        self._calls.pop(call_id).set_result(result)
        error = _exit_error(process)
        with self._send_lock:
            self._exit_error = error
            with suppress(OSError):
                process.stdin.close()
        for call in self._calls.values():
            call.set_exception(error)


@cache
def parallelism() -> int:
    """Return how many workers one job should keep busy."""
    return min(usable_cores(), _MAX_WORKERS_PER_JOB)


def _spawn_worker(target: str, credentials: bool) -> _Process:
    try:
        return subprocess.Popen(
            # -P keeps a repository's own `indexer/` from being imported.
            [sys.executable, "-P", "-m", __name__, target],
            env=child_environment(credentials),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
    except OSError as error:
        raise TransientError(f"A worker could not start ({error.strerror}). Try again.") from None


def _exit_error(process: _Process) -> Exception:
    """Explain why a worker ended. A positive exit status means that it failed to start."""
    with suppress(subprocess.TimeoutExpired):
        process.wait(timeout=2)
    process.kill()
    if process.wait() > 0:
        return TransientError(f"A worker could not start (exit status {process.returncode}). Try again.")
    return WorkerDied(f"exit status {process.returncode}")


# The code below runs in the worker process.

_pipe_to_parent: BinaryIO | None = None
_pipe_lock = threading.Lock()


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Have the kernel kill this worker after this much CPU time, even if C code holds the GIL."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def report_download(done: int, total: int) -> None:
    """Send progress to the parent's `ConcurrentWorker`. Outside a worker, this does nothing."""
    _send_to_parent(DownloadProgress(done, total))


def _send_to_parent(message: object) -> None:
    if _pipe_to_parent:
        data = pickle.dumps(message)
        with _pipe_lock:
            _pipe_to_parent.write(data)
            _pipe_to_parent.flush()


def _serve(target: str) -> None:
    global _pipe_to_parent
    _pipe_to_parent = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not corrupt the results.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    module_name, _, class_name = target.partition(":")
    module = importlib.import_module(module_name)
    handler = getattr(module, class_name)() if class_name else module

    def run(name: str, arguments: tuple[object, ...]) -> object:
        try:
            return getattr(handler, name)(*arguments)
        except Exception as error:
            return _portable_error(error)

    def run_in_thread(name: str, arguments: tuple[object, ...], call_id: int) -> None:
        try:
            _send_to_parent((call_id, run(name, arguments)))
        except BaseException:  # Such as a Rust panic. Exit, or the parent would wait forever.
            traceback.print_exc()
            os.kill(os.getpid(), signal.SIGKILL)

    while True:
        name, arguments, call_id = pickle.load(sys.stdin.buffer)
        if call_id:
            threading.Thread(target=run_in_thread, args=(name, arguments, call_id), daemon=True).start()
        else:
            _send_to_parent(run(name, arguments))


def _portable_error(error: Exception) -> Exception:
    """Convert an error to one that the parent can unpickle without the library that raised it."""
    if isinstance(error, McError | CorruptStoreError):
        return error
    if transient := as_transient(error, "the index"):
        return transient
    traceback.print_exception(error)
    return WorkerDied(f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    from indexer.common import workers  # So that classes are pickled under this name, not `__main__`.

    with suppress(BrokenPipeError, EOFError):  # The parent has exited.
        workers._serve(sys.argv[1])
    os._exit(0)  # A library's threads must not keep an orphan alive.

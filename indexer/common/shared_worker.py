"""One worker process that answers several threads' calls at the same time."""

import itertools
import pickle
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from indexer.common.worker import Progress, WorkerDied, cause_of_death, start_worker


class SharedWorker:
    """As `Worker`, but each call gets a thread of its own in the child. One that has ended stays so."""

    def __init__(self, target: str, on_progress: Callable[[Progress], None], credentials: bool) -> None:
        self._process = start_worker(target, credentials)
        self._on_progress = on_progress
        self._sending = threading.Lock()
        self._tickets = itertools.count(1)
        self._calls: dict[int, Future[Any]] = {}
        self._death: Exception | None = None
        try:
            threading.Thread(target=self._hand_out_replies, daemon=True).start()
        except RuntimeError:
            self.stop()
            raise

    def begin(self, name: str, *arguments: object) -> Future[Any]:
        assert self._process.stdin
        call: Future[Any] = Future()
        with self._sending:
            if self._death:
                call.set_exception(self._death)
                return call
            ticket = next(self._tickets)
            self._calls[ticket] = call
            with suppress(OSError):  # The reader of replies learns why, and fails the call.
                pickle.dump((name, arguments, ticket), self._process.stdin)
                self._process.stdin.flush()
        return call

    def call(self, name: str, *arguments: object, timeout: float | None = None) -> Any:
        try:
            return self.begin(name, *arguments).result(timeout)
        except TimeoutError:
            self.stop()
            raise WorkerDied(f"no answer in {timeout} s") from None

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def _hand_out_replies(self) -> None:
        process: subprocess.Popen[bytes] = self._process
        assert process.stdin and process.stdout
        with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError), process.stdout:
            while True:
                self._hand_out(pickle.load(process.stdout))
        death = cause_of_death(process)
        with self._sending:
            self._death = death
            with suppress(OSError):
                process.stdin.close()
        for call in self._calls.values():
            call.set_exception(death)

    def _hand_out(self, reply: Progress | tuple[int, object]) -> None:
        if isinstance(reply, Progress):
            self._on_progress(reply)
            return
        ticket, result = reply
        call = self._calls.pop(ticket)
        if isinstance(result, Exception):
            call.set_exception(result)
        else:
            call.set_result(result)

"""What the workers guarantee, and that Pebble's pool cannot replace them."""

import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager

import pebble
import psutil
import pytest

from indexer.common.syntax import SyntaxChecker
from indexer.common.workers import WorkerDied, WorkerPool
from tests.support.repo import wait_until
from tests.support.service import has_exited


@pytest.fixture
def pool():
    """A pool whose workers run the functions of `os`."""
    with closing(WorkerPool("os")) as pool:
        yield pool


@contextmanager
def pebble_pool():
    """A pool that tries to hide its environment. It cannot fork, because the service has threads."""
    context = multiprocessing.get_context("spawn")
    pool = pebble.ProcessPool(1, initializer=os.unsetenv, initargs=["OPENAI_API_KEY"], context=context)
    try:
        yield pool
    finally:
        pool.stop()
        pool.join()


def kill(pid):
    process = psutil.Process(pid)
    process.kill()
    wait_until(lambda: has_exited(process))


@pytest.mark.real_processes
def test_a_worker_never_has_a_provider_key(pool, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    assert "OPENAI_API_KEY" not in psutil.Process(pool.call("getpid")).environ()


def test_a_pebble_worker_starts_with_the_provider_keys(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    with pebble_pool() as pool:
        assert "OPENAI_API_KEY" in psutil.Process(pool.schedule(os.getpid).result()).environ()


@pytest.mark.real_processes
def test_a_worker_that_was_killed_while_idle_is_replaced(pool):
    first = pool.call("getpid")
    kill(first)
    assert pool.call("getpid") != first


def test_a_pebble_worker_that_was_killed_while_idle_breaks_its_pool():
    with pebble_pool() as pool:
        kill(pool.schedule(os.getpid).result())
        wait_until(lambda: not pool.active)
        with pytest.raises((RuntimeError, BrokenProcessPool)):
            pool.schedule(os.getpid).result()


def test_a_crash_fails_only_its_own_call(pool):
    first = pool.call("getpid")
    with pytest.raises(WorkerDied):
        pool.call("kill", first, signal.SIGKILL)
    assert pool.call("getpid") != first


def test_a_blocked_call_delays_no_other(pool, tmp_path):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    with ThreadPoolExecutor(2) as threads:  # Opening either end blocks until the other end is opened.
        ends = [threads.submit(pool.call, "open", fifo, mode) for mode in (os.O_RDONLY, os.O_WRONLY)]
        assert all(end.result(60) for end in ends)


def test_the_syntax_checker_reports_only_new_errors():
    checker = SyntaxChecker()
    try:
        assert checker.new_errors("a.py", "x = 1\n", "x = (\n")[0].startswith("a.py:1:")
        assert checker.new_errors("a.py", "x = (\n", "x = (\n") == []
    finally:
        checker.close()

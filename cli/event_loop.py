"""Runs async work so that a signal cancels it cleanly."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from agent.tasks import wait_unless_cancelled
from cli.process import exit_on_termination, on_termination

T = TypeVar("T")

_SHUTDOWN_TIMEOUT = 15  # Seconds. A full pipe that nobody reads can block the loop forever.


def run_until_terminated(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` in a new event loop. On SIGTERM or SIGHUP, cancel it, wait for its clean-up and exit.

    Raising from the signal handler instead could interrupt a line of JSON, or the clean-up itself.
    """
    exit_status = 0

    async def run() -> T:
        loop = asyncio.get_running_loop()
        task = asyncio.ensure_future(work)

        def cancel(status: int) -> None:
            nonlocal exit_status
            if exit_status:  # A closing terminal sends SIGHUP twice.
                return
            exit_status = status
            loop.call_soon_threadsafe(task.cancel)
            deadline = threading.Timer(_SHUTDOWN_TIMEOUT, os._exit, [status])
            deadline.daemon = True
            deadline.start()

        on_termination(cancel)
        try:
            return await task
        finally:
            if not exit_status:
                exit_on_termination()

    try:
        return asyncio.run(run())
    finally:
        if exit_status:
            sys.exit(exit_status)


async def cancel_on_ctrl_c(work: Coroutine[Any, Any, Any]) -> None:
    """Run `work` as a task that Ctrl-C cancels. The caller continues either way."""
    loop = asyncio.get_running_loop()
    task = asyncio.create_task(work)
    previous_handler = signal.getsignal(signal.SIGINT)
    if previous_handler != signal.SIG_IGN:  # A shell starts a background job with Ctrl-C ignored.
        signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(task.cancel))
    try:
        await wait_unless_cancelled(task)
    finally:
        signal.signal(signal.SIGINT, previous_handler)

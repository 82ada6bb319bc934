"""The event loop of a command that runs the agent, and how a signal ends it or stops its work."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from agent.tasks import wait_unless_cancelled
from cli.process import on_ending_signals, unwind_on_signals

Value = TypeVar("Value")

_GRACE_SECONDS = 15  # A reader that has stopped reading can block the loop for ever.


def run_until_signalled(work: Coroutine[Any, Any, Value]) -> Value:
    """Run work that SIGTERM or SIGHUP cancels, and exit once it has ended in order.

    An exception from the handler could land anywhere: in half a line of JSON, or in the cleaning up.
    """
    exit_status = 0

    async def run() -> Value:
        loop = asyncio.get_running_loop()
        task = asyncio.ensure_future(work)

        def cancel(status: int) -> None:
            nonlocal exit_status
            if exit_status:  # A closing terminal hangs up twice.
                return
            exit_status = status
            loop.call_soon_threadsafe(task.cancel)
            deadline = threading.Timer(_GRACE_SECONDS, os._exit, [status])
            deadline.daemon = True
            deadline.start()

        on_ending_signals(cancel)
        try:
            return await task
        finally:
            if not exit_status:
                unwind_on_signals()

    try:
        return asyncio.run(run())
    finally:
        if exit_status:
            sys.exit(exit_status)


async def run_until_interrupted(work: Coroutine[Any, Any, None]) -> None:
    """Run work as a task that Ctrl-C cancels. The caller then goes on."""
    loop = asyncio.get_running_loop()
    task = asyncio.create_task(work)
    previous_handler = signal.getsignal(signal.SIGINT)
    if previous_handler != signal.SIG_IGN:  # A shell starts a background job with Ctrl-C ignored.
        signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(task.cancel))
    try:
        await wait_unless_cancelled(task)
    finally:
        signal.signal(signal.SIGINT, previous_handler)

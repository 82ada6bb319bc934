"""Ways to wait for work, which differ in what cancelling does."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

Value = TypeVar("Value")


async def run_in_daemon_thread(function: Callable[[], Value]) -> Value:
    """Run a blocking call that changes nothing. Cancelling leaves it behind, and it does not delay the exit."""
    future: Future[Value] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


async def run_to_completion(
    function: Callable[[], Value], on_cancel: Callable[[], None] = lambda: None
) -> Value:
    """Run a blocking call that must not be left half done. Cancelling takes effect once it has returned."""
    future = asyncio.get_running_loop().run_in_executor(None, function)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        on_cancel()
        while not future.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([future])
        future.exception()  # Marks a failure as seen. The caller hears only of the cancellation.
        raise


async def wait_unless_cancelled(task: asyncio.Task[None]) -> None:
    """Wait for a task that may be cancelled by someone else, which then does not cancel the waiter."""
    try:
        await task
    except asyncio.CancelledError:
        waiter = asyncio.current_task()
        if waiter and waiter.cancelling():
            raise

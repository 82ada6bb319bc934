"""Functions for awaiting work. They differ in how they handle cancellation."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import ParamSpec, TypeVar

Params = ParamSpec("Params")
Value = TypeVar("Value")


async def run_in_daemon_thread(
    function: Callable[Params, Value], *args: Params.args, **kwargs: Params.kwargs
) -> Value:
    """Run a blocking call that has no side effects. If cancelled, abandon the thread, which does not delay exit."""
    future: Future[Value] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


async def run_to_completion(
    function: Callable[[], Value], on_cancel: Callable[[], None] = lambda: None
) -> Value:
    """Run a blocking call that must not be interrupted. Cancellation takes effect after it returns."""
    future = asyncio.get_running_loop().run_in_executor(None, function)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        on_cancel()
        while not future.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([future])
        future.exception()  # Mark any exception as retrieved. The caller sees only the cancellation.
        raise


async def wait_unless_cancelled(task: asyncio.Task[None]) -> None:
    """Wait for a task. If someone else cancels it, return instead of raising `CancelledError`."""
    try:
        await task
    except asyncio.CancelledError:
        waiter = asyncio.current_task()
        if waiter and waiter.cancelling():
            raise

"""Waits for a job: until it ends, runs out of time, or turns out to be a server."""

import asyncio
import time
from collections.abc import Callable

from agent.execution.jobs import Job

_SAMPLE_SECONDS = 0.5
_BUSY_CPU_SECONDS = 0.1  # In one sample. A test run may open a port too, but it keeps working.
_QUIET_SECONDS = 2  # A job that listens and is idle for so long is a server, if it prints nothing.
_TALKATIVE_SECONDS = 10  # After so long it is one even if it prints.


async def wait_for(
    job: Job, seconds: float, on_output: Callable[[str], None], may_run_on: bool = True
) -> None:
    """Pass the job's output on while waiting. Cancelling the wait stops the job.

    With `may_run_on`, the wait also ends once the job has settled down to run in the background.
    """
    began = time.monotonic()
    watch = _BackgroundWatch(job)

    def pass_output_on() -> None:
        if text := job.output.take_unread():
            on_output(text)

    try:
        while job.is_running():
            pass_output_on()
            waited = time.monotonic() - began
            if waited >= seconds or (may_run_on and watch.has_settled()):
                break
            await asyncio.sleep(0.01 if waited < 0.2 else 0.05)  # Most commands end at once.
        pass_output_on()
    except BaseException:
        await job.stop()
        raise


class _BackgroundWatch:
    """Tells when a job has become an idle server, or has ended and left something running with `&`."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._ports: list[int] = []
        self._cpu_seconds = 0.0
        self._sampled_at = time.monotonic()
        self._idle_since = self._sampled_at
        self._shell_seen_at = self._sampled_at

    def has_settled(self) -> bool:
        now = time.monotonic()
        if self._job.exit_code is None:
            self._shell_seen_at = now
        if now - self._shell_seen_at > _QUIET_SECONDS:
            return True
        if now - self._sampled_at < _SAMPLE_SECONDS:
            return False
        self._sample(now)
        quiet_since = max(self._idle_since, self._job.output.last_arrival)
        return now - quiet_since > _QUIET_SECONDS or now - self._idle_since > _TALKATIVE_SECONDS

    def _sample(self, now: float) -> None:
        ports = self._job.ports()
        cpu_seconds = self._job.cpu_seconds()
        if not ports or ports != self._ports or cpu_seconds - self._cpu_seconds > _BUSY_CPU_SECONDS:
            self._idle_since = now
        self._ports = ports
        self._cpu_seconds = cpu_seconds
        self._sampled_at = now

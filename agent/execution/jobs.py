"""Starts, waits for and stops shell commands, and detects those that keep running as servers."""

import asyncio
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from agent.execution.output import OutputReader
from agent.execution.processes import is_alive, listening_ports, session_processes, start_reaper
from agent.execution.sandbox.git import quarantine_if_unsafe
from agent.execution.sandbox.sandbox import Sandbox
from agent.execution.servers import is_plainly_server
from agent.tasks import run_to_completion
from indexer.common.environment import find_program, user_environment
from indexer.common.secrets.masking import secret_variables

_SIGNAL_GRACE_SECONDS = 2
_SAMPLE_SECONDS = 0.5
_BUSY_CPU_SECONDS = 0.1  # Per sample.
_QUIET_SERVER_SECONDS = 2  # How long a server must listen and be idle, if it prints nothing.
_NOISY_SERVER_SECONDS = 10  # The same, if it keeps printing.
_NON_INTERACTIVE_ENVIRONMENT = {
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS_REQUIRE": "never",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
}


class Job:
    """One command, with every process that it starts."""

    def __init__(
        self,
        job_id: int,
        command: str,
        folder: Path,
        environment: dict[str, str],
        sandbox: Sandbox | None,
        stdin: bytes | None,
    ) -> None:
        self.id = job_id
        self.command = command
        self.folder = folder
        self.sandbox = sandbox
        self.is_background = False  # True once a wait for it has ended, and left it running.
        self._started_at = time.monotonic()
        self._has_ended = True  # Until it has started.
        shell = [find_program("bash", folder) or "/bin/sh", "-c", command]
        if sandbox:
            shell, environment = sandbox.wrap(shell, folder, environment, self.is_running)
        self.withheld_secrets = sorted(secret_variables(os.environ).keys() - environment.keys())
        # With a pipe, a program that reads nothing could block mc.
        with Path(os.devnull).open("rb") if stdin is None else tempfile.TemporaryFile() as source:
            if stdin:
                source.write(stdin)
                source.seek(0)
            self._process = subprocess.Popen(
                shell,
                cwd=folder,
                env=environment,
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if stdin is None else subprocess.PIPE,
                start_new_session=True,  # It cannot prompt at the terminal, and the id finds its processes.
            )
        self._reaper = start_reaper(self._process.pid)
        self._has_ended = False
        assert self._process.stdout
        self.output = OutputReader(self._process.stdout)
        self.errors = OutputReader(self._process.stderr) if self._process.stderr else None

    @property
    def exit_code(self) -> int | None:
        """The shell's exit code. Processes that it started with `&` may still be running."""
        return self._process.poll()

    @property
    def age(self) -> float:
        """The seconds since it started."""
        return time.monotonic() - self._started_at

    @property
    def has_private_network(self) -> bool:
        """Whether the job's ports are unreachable from outside its sandbox."""
        return self.sandbox is not None and self.sandbox.backend.has_private_network

    def is_running(self) -> bool:
        if not self._has_ended and self.exit_code is not None and not self._processes():
            for reader in filter(None, (self.output, self.errors)):
                reader.wait_for_end()
            self._reaper.kill()  # The system may now reuse the session id.
            self._reaper.communicate()
            self._has_ended = True
        return not self._has_ended

    def ports(self) -> list[int]:
        """Return the TCP ports that the job listens on."""
        return sorted({port for process in self._processes() for port in listening_ports(process)})

    def cpu_seconds(self) -> float:
        total = 0.0
        for process in self._processes():
            with suppress(psutil.Error):
                times = process.cpu_times()
                total += times.user + times.system + times.children_user + times.children_system
        return total

    def is_sleeping(self) -> bool:
        """Return whether it is in a `sleep`, after which it will go on, as `serve & sleep 5; curl` does."""
        with suppress(psutil.Error):
            return any(process.name() == "sleep" for process in self._processes())
        return True  # A process has just ended.

    async def stop(self) -> None:
        await run_to_completion(self._terminate)

    def _terminate(self) -> None:
        # Listed first, because a descendant in another session cannot be found once its parent has died.
        known = self._processes()
        for signal_number in (signal.SIGTERM, signal.SIGKILL):
            for process in [*known, *self._processes()]:
                with suppress(psutil.Error):
                    process.send_signal(signal_number)
            deadline = time.monotonic() + _SIGNAL_GRACE_SECONDS
            while (self.is_running() or any(map(is_alive, known))) and time.monotonic() < deadline:
                time.sleep(0.02)

    def _processes(self) -> list[psutil.Process]:
        return [] if self._has_ended else session_processes(self._process.pid)


class Jobs(dict[int, Job]):
    """The jobs of one mc session, by id."""

    def __init__(self, hidden_variables: Collection[str]) -> None:
        self._hidden_variables = hidden_variables
        self._protected_inodes: dict[Job, set[int]] = {}  # Of each `.git` that a sandboxed job started with.

    def start(
        self,
        command: str,
        folder: Path,
        sandbox: Sandbox | None,
        stdin: bytes | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> Job:
        """Start a command. Only one that is given `stdin` keeps its `errors` apart from its `output`."""
        environment = user_environment() | _NON_INTERACTIVE_ENVIRONMENT | dict(variables or {})
        for name in self._hidden_variables:
            environment.pop(name, None)
        inodes = set(sandbox.dot_git_inodes().values()) if sandbox else set()
        job = Job(max(self, default=0) + 1, command, folder, environment, sandbox, stdin)
        self[job.id] = job
        self._protected_inodes[job] = inodes
        return job

    def running(self) -> list[Job]:
        return [job for job in self.values() if job.is_running()]

    def background(self) -> list[Job]:
        """Return the running jobs, without the commands that are still in the foreground."""
        return [job for job in self.values() if job.is_background and job.is_running()]

    async def stop_all(self) -> None:
        for job in self.running():
            await job.stop()
        await self.quarantine_new_repositories()

    async def quarantine_new_repositories(self) -> list[Path]:
        """Rename each unsafe `.git` that a sandboxed job may have written, and return the new paths.

        The sandbox mounts every existing `.git` read-only, but cannot protect one that does not exist yet.
        """
        renamed = []
        for job, inodes in list(self._protected_inodes.items()):
            has_ended = not job.is_running()  # Asked first, so that the last scan sees all that it wrote.
            if sandbox := job.sandbox:
                for dot_git, inode in (await run_to_completion(sandbox.dot_git_inodes)).items():
                    if inode not in inodes and (path := quarantine_if_unsafe(dot_git, sandbox.can_write)):
                        renamed.append(path)
            if has_ended:
                self._protected_inodes.pop(job, None)
        return renamed


async def wait_for_job(
    job: Job,
    timeout: float,
    on_output: Callable[[str], None],
    detect_background: bool = True,
    is_expected_to_end: bool = False,
) -> None:
    """Stream a job's output until it ends or `timeout` seconds pass. Cancelling the wait stops the job.

    With `detect_background`, also return once the job is plainly a server or its shell has exited.
    """
    started = time.monotonic()
    detector = _BackgroundDetector(job, is_expected_to_end)
    try:
        while True:
            is_running = job.is_running()  # Asked first, so that an ended job's output is complete.
            if text := job.output.take_unread():
                on_output(text)
            elapsed = time.monotonic() - started
            if not is_running or elapsed >= timeout or (detect_background and detector.is_background()):
                break
            await asyncio.sleep(0.01 if elapsed < 0.2 else 0.05)  # Most commands end at once.
        job.is_background = is_running
    except BaseException:
        await job.stop()
        raise


class _BackgroundDetector:
    """Detects that a job has become an idle server, or that its shell has left a process running with `&`."""

    def __init__(self, job: Job, is_expected_to_end: bool) -> None:
        self._job = job
        self._is_expected_to_end = is_expected_to_end
        self._ports: list[int] = []
        self._cpu_seconds = 0.0
        self._sampled_at = time.monotonic()
        self._idle_since = self._sampled_at
        self._shell_seen_at = self._sampled_at

    def is_background(self) -> bool:
        now = time.monotonic()
        if self._job.exit_code is None:
            self._shell_seen_at = now
        if now - self._shell_seen_at > _QUIET_SERVER_SECONDS:
            return True
        if now - self._sampled_at < _SAMPLE_SECONDS:
            return False
        ports, cpu_seconds = self._job.ports(), self._job.cpu_seconds()
        if not ports or ports != self._ports or cpu_seconds - self._cpu_seconds > _BUSY_CPU_SECONDS:
            self._idle_since = now
        self._ports, self._cpu_seconds, self._sampled_at = ports, cpu_seconds, now
        quiet_since = max(self._idle_since, self._job.output.last_output_at)
        is_idle = now - quiet_since > _QUIET_SERVER_SECONDS or now - self._idle_since > _NOISY_SERVER_SECONDS
        if not is_idle or self._job.is_sleeping():
            return False
        return is_plainly_server(self._job.command, self._job.output.text, ports, self._is_expected_to_end)

"""Shell commands as jobs that cannot hang the agent, flood it, or outlive it."""

import codecs
import os
import re
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from agent.cancel import Cancellation
from agent.conversation.messages import clip
from agent.models.keys import KEY_VARIABLES

_KEPT_OUTPUT = 400_000
_LONGEST_LINE = 20_000
_QUIET_TO_SETTLE, _ALWAYS_SETTLED = 2, 10  # Seconds of listening with an idle processor.
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_NOBODY_THERE = {
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS_REQUIRE": "never",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
}


class Job:
    def __init__(self, number: int, command: str, folder: Path) -> None:
        self.id, self.command = number, command
        self._unread, self._all = "", ""
        self._lock = threading.Lock()
        self._last_output = time.monotonic()
        self._process = subprocess.Popen(
            [shutil.which("bash") or "/bin/sh", "-c", command],
            cwd=folder,
            env={name: value for name, value in os.environ.items() if name not in KEY_VARIABLES}
            | _NOBODY_THERE,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # No terminal to prompt at, and one group to signal.
        )
        # Its input ends when mc does, even by `kill -9`, and it then takes the job down.
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", f"read _; kill -s KILL -- -{self._process.pid}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    @property
    def output(self) -> str:
        """All of it, or its head and tail."""
        return self._all

    def is_running(self) -> bool:
        if self._guard.returncode is None and self.exit_code is not None and not self._members():
            self._reader.join(1)
            self._guard.kill()  # The group's number is free for reuse now.
            self._guard.communicate()
        return self._guard.returncode is None

    def ports(self) -> list[int]:
        found = set()
        for member in self._members():
            with suppress(psutil.Error):
                found |= {
                    link.laddr.port for link in member.net_connections("tcp") if link.status == "LISTEN"
                }
        return sorted(found)

    def follow(self, seconds: float, cancel: Cancellation, until_listening: bool) -> Iterator[str]:
        """Yields new output, or "" as a heartbeat, until there is a reason to stop waiting."""
        began = checked = since = time.monotonic()
        ports, work, ended = list[int](), 0.0, 0.0
        while self.is_running():
            yield self._take_unread()
            cancel.check()
            now = time.monotonic()
            if now - began >= seconds:
                break
            ended = ended or (now if self.exit_code is not None else 0.0)
            if until_listening and ended and now - ended > _QUIET_TO_SETTLE:
                break  # It left something running with `&`.
            if until_listening and now - checked > 0.5:
                # A test run may open a port too, but it keeps working.
                before, (ports, work), checked = (ports, work), (self.ports(), self._processor_time()), now
                if not ports or ports != before[0] or work - before[1] > 0.1:
                    since = now
                if now - max(since, self._last_output) > _QUIET_TO_SETTLE or now - since > _ALWAYS_SETTLED:
                    break
            time.sleep(0.05 if now - began > 0.2 else 0.01)
        yield self._take_unread()

    def stop(self) -> None:
        members = self._members()
        for how in (signal.SIGTERM, signal.SIGKILL):
            for member in [*members, *self._members()]:
                with suppress(psutil.Error):
                    member.send_signal(how)
            deadline = time.monotonic() + 2
            while (self.is_running() or any(map(_is_alive, members))) and time.monotonic() < deadline:
                time.sleep(0.02)

    def _members(self) -> list[psutil.Process]:
        """The job's session, and descendants that started one of their own."""
        members: set[psutil.Process] = set()
        for pid in psutil.pids() if self._guard.returncode is None else ():
            with suppress(OSError, psutil.Error):
                if os.getsid(pid) == self._process.pid and (member := psutil.Process(pid)) not in members:
                    members.update([member, *member.children(recursive=True)])
        return list(filter(_is_alive, members))

    def _processor_time(self) -> float:
        total = 0.0
        for member in self._members():
            with suppress(psutil.Error):
                total += sum(member.cpu_times()[:4])
        return total

    def _take_unread(self) -> str:
        """Whole lines, so that a secret is never masked in halves. A lone prompt waits a moment."""
        with self._lock:
            stalled = time.monotonic() - self._last_output > 1 or not self._reader.is_alive()
            cut = len(self._unread) if stalled else self._unread.rfind("\n") + 1
            cut = len(self._unread) if len(self._unread) - cut > _LONGEST_LINE else cut
            taken, self._unread = self._unread[:cut], self._unread[cut:]
        return taken

    def _read(self) -> None:
        assert self._process.stdout
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with self._process.stdout as pipe:
            while data := os.read(pipe.fileno(), 65536):
                text = _ESCAPES.sub("", decoder.decode(data)).replace("\r\n", "\n").replace("\r", "\n")
                with self._lock:
                    self._unread = clip(self._unread + text, _KEPT_OUTPUT)
                    self._all, self._last_output = clip(self._all + text, _KEPT_OUTPUT), time.monotonic()


class Jobs(dict[int, Job]):
    def start(self, command: str, folder: Path) -> Job:
        number = max(self, default=0) + 1
        job = self[number] = Job(number, command, folder)
        return job

    def running(self) -> list[Job]:
        return [job for job in self.values() if job.is_running()]

    def stop_all(self) -> None:
        for job in self.running():
            job.stop()


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False

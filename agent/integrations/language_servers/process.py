"""A server's process, which does not outlive mc."""

import subprocess
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from agent.execution.output import OutputReader
from agent.execution.processes import start_reaper
from agent.integrations.language_servers.launch import Launch
from agent.integrations.language_servers.table import Server


class ServerProcess:
    def __init__(self, server: Server, launch: Launch, root: Path) -> None:
        with ExitStack() as held:
            if launch.sandbox:
                held.callback(launch.sandbox.close)
                scratch = launch.environment["TMPDIR"]
            else:
                scratch = held.enter_context(TemporaryDirectory(prefix="mc-", ignore_cleanup_errors=True))
            own = {name: value.format(scratch=scratch) for name, value in server.environment.items()}
            process = subprocess.Popen(
                launch.command,
                cwd=root,
                env=launch.environment | own | {"TMPDIR": scratch},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # Out of Ctrl-C's reach, and a session to find its processes by.
            )
            # It is reaped only after the guard has struck, so until then no other session gets its number.
            held.callback(process.wait)
            held.callback(process.kill)
            held.callback(start_reaper(process.pid).communicate)
            self._held = held.pop_all()
        assert process.stdin and process.stdout and process.stderr
        self.is_sandboxed = launch.sandbox is not None
        self.stdin = process.stdin
        self.stdout = process.stdout
        self._log = OutputReader(process.stderr)

    def stop(self) -> None:
        """Kill it, with all that it started. It has nothing to save."""
        self._held.close()

    def complaint(self) -> str:
        """The line of a stopped server's log that best says what went wrong."""
        self._log.wait_for_end()
        lines = self._log.text.strip().splitlines() or [""]
        return next((line for line in lines if "error" in line.lower()), lines[-1]).strip()

"""Finds a language server's program, and runs it inside or outside the sandbox."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from agent.checks.language_servers.config import LanguageServerConfig
from agent.execution.output import OutputReader
from agent.execution.processes import start_reaper
from agent.execution.sandbox.rules import installation_paths
from agent.execution.sandbox.sandbox import NoSandboxError, Sandbox
from agent.execution.temp_folder import TempFolder
from agent.models.providers import KEY_VARIABLES
from agent.permissions.trust import is_trusted, read_repository_configs
from indexer.common.environment import find_program, without_repository_paths
from indexer.common.errors import McError
from indexer.common.paths import passes_through
from indexer.common.secrets.masking import secret_variables
from indexer.files.tree import WorkingTree

_PROJECT_BIN_FOLDERS = (".venv/bin", "venv/bin", "node_modules/.bin")


class LanguageServerError(McError):
    """A server is unusable. The message continues a sentence that starts with its name: "has ended"."""


@dataclass(frozen=True)
class LaunchPlan:
    """How to start a server. The holder must close the sandbox."""

    command: list[str]
    environment: dict[str, str]
    sandbox: Sandbox | None


def is_installed(server: LanguageServerConfig, root: Path) -> bool:
    return _find_in_repository_or_path(server, root) is not None


def is_trusted_repository(root: Path) -> bool:
    try:
        return is_trusted(root, read_repository_configs(root))
    except OSError:
        return False


def plan_launch(
    server: LanguageServerConfig, root: Path, may_skip_sandbox: bool, readable_paths: Sequence[str]
) -> LaunchPlan:
    """Plan to run a server without secrets in its environment, and by default in a read-only sandbox."""
    program = _find_in_repository_or_path(server, root)
    if program is None:
        raise LanguageServerError("is no longer installed")
    withheld = {*KEY_VARIABLES, *secret_variables(os.environ)}
    environment = {name: value for name, value in os.environ.items() if name not in withheld}
    command = [str(program), *server.command[1:]]
    if may_skip_sandbox and not server.writes_to_repository:
        return LaunchPlan(command, environment, sandbox=None)
    installation = map(str, installation_paths(program, root))
    try:
        sandbox = Sandbox(WorkingTree(root), [*readable_paths, *installation], is_read_only=True)
    except NoSandboxError as error:
        if may_skip_sandbox:
            return LaunchPlan(command, environment, sandbox=None)
        return _plan_without_repository_code(server, root, environment, sandbox_problem=str(error))
    return LaunchPlan(*sandbox.wrap(command, root, environment), sandbox)


def _plan_without_repository_code(
    server: LanguageServerConfig, root: Path, environment: dict[str, str], sandbox_problem: str
) -> LaunchPlan:
    """Plan to run unsandboxed, with neither the program nor its interpreter taken from the repository."""
    program = find_program(server.command[0], root)
    if server.runs_repository_code or program is None or passes_through(root, root / program):
        raise LanguageServerError(
            "was not started, as it would run this repository's code with no sandbox. "
            f"`mc trust` allows that. {sandbox_problem}"
        )
    return LaunchPlan(
        [program, *server.command[1:]], without_repository_paths(environment, root), sandbox=None
    )


def _find_in_repository_or_path(server: LanguageServerConfig, root: Path) -> Path | None:
    """Search the project's own folders, then PATH. A relative entry is resolved from the root."""
    folders = [root / folder for folder in (*_PROJECT_BIN_FOLDERS, *os.get_exec_path())]
    found = shutil.which(server.command[0], path=os.pathsep.join(map(str, folders)))
    return Path(found) if found else None


class LanguageServerProcess:
    """A server's process. It ends with mc, even if mc is killed."""

    def __init__(self, server: LanguageServerConfig, plan: LaunchPlan, root: Path) -> None:
        with ExitStack() as cleanup:
            if plan.sandbox:
                cleanup.callback(plan.sandbox.close)
                scratch = plan.environment["TMPDIR"]
            else:
                temp_folder = TempFolder()
                cleanup.callback(temp_folder.close)
                scratch = str(temp_folder.tmpdir)
            overrides = {name: value.format(scratch=scratch) for name, value in server.environment.items()}
            process = subprocess.Popen(
                plan.command,
                cwd=root,
                env=plan.environment | overrides | {"TMPDIR": scratch},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C does not reach it, and its children are found by session id.
            )
            # These run in reverse. Reaping comes last, so that the session id is not reused before the kill.
            cleanup.callback(process.wait)
            cleanup.callback(process.kill)
            cleanup.callback(start_reaper(process.pid).communicate)
            self._cleanup = cleanup.pop_all()
        assert process.stdin and process.stdout and process.stderr
        self.is_sandboxed = plan.sandbox is not None
        self.stdin = process.stdin
        self.stdout = process.stdout
        self._stderr = OutputReader(process.stderr)

    def kill(self) -> None:
        """Kill the server and its children. It has no state to save."""
        self._cleanup.close()

    def error_line(self) -> str:
        """Return the line of a killed server's stderr that most likely explains its failure."""
        self._stderr.wait_for_end()
        lines = self._stderr.text.strip().splitlines() or [""]
        return next((line for line in lines if "error" in line.lower()), lines[-1]).strip()

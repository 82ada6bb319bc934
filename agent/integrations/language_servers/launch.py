"""Finds a server's program, and decides where it may run."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.execution.sandbox.rules import installation_paths, passes_through
from agent.execution.sandbox.sandbox import NoSandboxError, Sandbox
from agent.integrations.language_servers.errors import ServerFailure
from agent.integrations.language_servers.table import Server
from agent.models.keys import KEY_VARIABLES
from agent.permissions.trust import is_trusted, read_mcp_configs
from indexer.common.secrets.masking import secret_variables
from indexer.files.tree import WorkingTree

_PROJECT_PROGRAMS = (".venv/bin", "venv/bin", "node_modules/.bin")


@dataclass(frozen=True)
class Launch:
    """How to start a server. Whoever holds this must close its sandbox."""

    command: list[str]
    environment: dict[str, str]
    sandbox: Sandbox | None


def is_installed(server: Server, root: Path) -> bool:
    return _find(server, _search_path(root)) is not None


def may_run_outside(root: Path) -> bool:
    try:
        return is_trusted(root, read_mcp_configs(root))
    except OSError:
        return False


def plan_launch(server: Server, root: Path, is_free: bool, also_readable: Sequence[str]) -> Launch:
    """Unless it `is_free`, a server gets a sandbox. Where none starts, it must run none of the root's code."""
    program = _find(server, _search_path(root))
    if program is None:
        raise ServerFailure("is no longer installed")
    withheld = {*KEY_VARIABLES, *secret_variables(os.environ)}
    environment = {name: value for name, value in os.environ.items() if name not in withheld}
    command = [str(program), *server.command[1:]]
    if is_free and not server.may_write:
        return Launch(command, environment, sandbox=None)
    installation = map(str, installation_paths(program, root))
    try:
        sandbox = Sandbox(WorkingTree(root), [*also_readable, *installation], is_read_only=True)
    except NoSandboxError as error:
        if is_free:
            return Launch(command, environment, sandbox=None)
        return _harmless_launch(server, root, environment, why=str(error))
    return Launch(sandbox.wrap(command, root), sandbox.environment(environment), sandbox)


def _harmless_launch(server: Server, root: Path, environment: dict[str, str], why: str) -> Launch:
    """Neither the program nor the interpreter that its first line looks up may come from the repository."""
    places = [place for place in _search_path(root) if not passes_through(root, place)]
    program = _find(server, places)
    if server.runs_repository_code or program is None or passes_through(root, program):
        raise ServerFailure(
            f"was not started, as it would run this repository's code with no sandbox. `mc trust` allows that. {why}"
        )
    kept = {name: value for name, value in environment.items() if name != "PYTHONPATH"}
    search_path = os.pathsep.join(map(str, places))
    return Launch([str(program), *server.command[1:]], kept | {"PATH": search_path}, sandbox=None)


def _search_path(root: Path) -> list[Path]:
    """The project's own version comes first. A server starts in the root, so a relative entry counts from there."""
    return [root / place for place in (*_PROJECT_PROGRAMS, *os.get_exec_path())]


def _find(server: Server, places: list[Path]) -> Path | None:
    found = shutil.which(server.command[0], path=os.pathsep.join(map(str, places)))
    return Path(found) if found else None

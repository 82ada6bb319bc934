"""One session's sandbox: wraps commands for a backend, and explains what the sandbox blocked."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from pathlib import Path

from agent.execution.sandbox.bubblewrap import Bubblewrap
from agent.execution.sandbox.caches import Caches
from agent.execution.sandbox.git import find_dot_gits, git_folders, linked_git_folder, quarantine_if_unsafe
from agent.execution.sandbox.layers import Layers
from agent.execution.sandbox.paths import tool_variables
from agent.execution.sandbox.rules import (
    Access,
    AccessRules,
    default_rules,
    is_safe_to_expose,
    linked_packages,
)
from agent.execution.sandbox.seatbelt import Seatbelt
from agent.execution.temp_folder import TempFolder
from indexer.common.environment import find_program, without_repository_paths
from indexer.common.errors import McError
from indexer.common.filesystem import make_private_folder
from indexer.common.paths import real_path, subfolders
from indexer.common.secrets.masking import secret_variables
from indexer.files.tree import WorkingTree

# These point outside the sandbox. A proxy setting would also break a test's requests to its own server.
_REMOVED_VARIABLE = re.compile(
    r"\w+_PROXY|SSH_AUTH_SOCK|DBUS_SESSION_BUS_ADDRESS|XDG_RUNTIME_DIR|TE?MP", re.I
)

# The operating system does not report denials, so they are inferred from a command's output.
_WRITE_ERROR = re.compile(
    r"read-only file system|EROFS|device or resource busy|operation not permitted", re.I
)
_NETWORK_ERROR = re.compile(
    r"network is unreachable|name resolution|(not|n't|unable to) (resolve|connect)|failed to connect|no such host"
    r"|name or service not known|nodename nor servname|connection refused|cannot connect|dial (tcp|udp|unix)"
    r"|ENOTFOUND|EAI_AGAIN|ENETUNREACH|ECONNREFUSED|UnknownHost|offline|network (was|is) disabled"
    r"|no matching distribution|your authentication agent|network access disabled|NU1301|all attempts to connect",
    re.I,
)
_READ_ERROR = re.compile(
    r"no such file|not found|(not|n't) find|no module named|ENOENT|not exist|permission denied|not permitted",
    re.I,
)
_POSSIBLE_PATH = re.compile(r"""[^\s'"`‘’:,()\[\]]{1,300}""")  # noqa: RUF001
_SCANNED_OUTPUT_LENGTH = 20_000
_MAX_CHECKED_PATHS = 100


class NoSandboxError(McError):
    """No sandbox can start here. The message says why, and how to get one."""


class Sandbox:
    def __init__(
        self, tree: WorkingTree, also_readable: Sequence[str] = (), is_read_only: bool = False
    ) -> None:
        """Create a sandbox for a tree, and verify that it starts. Its temporary folder is always writable."""
        root = tree.root
        if not is_safe_to_expose(root):
            raise NoSandboxError(
                f"{root} cannot be sandboxed, because other programs keep their files there. "
                "Start mc in a project's own folder."
            )
        self.backend = Seatbelt() if sys.platform == "darwin" else Bubblewrap()
        self.backend.program = _find_program(self.backend, root)
        self._tree = tree
        git = git_folders(root)
        rules = default_rules(root, [*git, *map(_parse_readable_path, also_readable)])
        rules = rules.with_access(Access.READ, git)
        if is_read_only:
            rules = rules.read_only()
        self._temp = TempFolder()
        self._caches = Caches(self._temp.path)
        self._layers = Layers(self._temp.path)
        self._rules = rules.with_access(Access.WRITE, [self._temp.tmpdir])
        self._read_only_paths: list[Path] = []
        self._writable_paths: Callable[[], Iterable[str]] | None = None
        self._start()

    def restricted_to(self, tree: WorkingTree, writable_paths: Callable[[], Iterable[str]]) -> "Sandbox":
        """Return a copy in which a command can write only what `writable_paths` returns when it starts."""
        restricted = copy(self)
        restricted._tree = tree
        restricted._writable_paths = writable_paths
        return restricted

    def with_read_only(self, paths: Iterable[Path]) -> "Sandbox":
        """Return a copy in which a command cannot change, replace or delete these files or folders."""
        restricted = copy(self)
        restricted._read_only_paths = [*self._read_only_paths, *map(real_path, paths)]
        return restricted

    def can_write(self, path: str) -> bool:
        """Return whether a file is writable. This does not cover `.git`, which the file tools refuse."""
        return self._rules.access_to(self._tree.root / path) is Access.WRITE

    def wrap(
        self,
        command: Sequence[str],
        folder: Path,
        inherited: Mapping[str, str],
        is_running: Callable[[], bool] = lambda: True,
    ) -> tuple[list[str], dict[str, str]]:
        """Return the command line and the environment that run `command` in the sandbox, starting in `folder`.

        Once `is_running` returns False, the next command takes over this one's private layers.
        """
        rules = self._current_rules()
        has_overlay = bool(self.backend.overlay_method)
        layers = (
            self._layers.acquire(filter(os.path.isdir, rules.packages), is_running) if has_overlay else {}
        )
        secrets = secret_variables(inherited)
        environment = {
            name: value
            for name, value in inherited.items()
            if not (name in secrets or _REMOVED_VARIABLE.fullmatch(name))
        }
        environment["TMPDIR"] = str(self._temp.tmpdir)
        environment |= tool_variables(environment) | self._caches.update(rules, has_overlay)
        rules = rules.with_access(Access.WRITE, [self._temp.tmpdir, self._caches.folder])
        # The backend runs outside the sandbox, so the root's programs and libraries are only for the command.
        outer_environment = without_repository_paths(environment, self._tree.root)
        restored = [f"{name}={value}" for name, value in environment.items() - outer_environment.items()]
        arguments = self.backend.arguments(rules, self._temp.tmpdir, folder, layers)
        prefix = ["/usr/bin/env", *restored] if restored else []
        return [self.backend.program, *arguments, *prefix, *command], outer_environment

    def dot_git_inodes(self) -> dict[Path, int]:
        """Rescan the tree, and return each `.git` with its inode."""
        self._tree.refresh()
        return find_dot_gits(self._tree)

    def quarantine_if_unsafe(self, dot_git: Path) -> Path | None:
        """Rename a new `.git` from which a command could make git run a program. Return its new path."""
        # The user's own `git worktree add` or `git submodule update` links to a folder that no command can write.
        target = linked_git_folder(dot_git)
        if (
            target
            and self._rules.access_to(target) is not Access.WRITE
            and not target.is_relative_to(self._temp.path)
        ):
            return None
        return quarantine_if_unsafe(dot_git)

    def explain_denials(self, command: str, output: str, folder: Path) -> list[str]:
        """Return a sentence for the model about each restriction that a failed command seems to have hit."""
        output = output[-_SCANNED_OUTPUT_LENGTH:]
        denials = []
        if write_errors := "\n".join(filter(_WRITE_ERROR.search, output.splitlines())):
            denials.append(self._explain_write_errors(write_errors))
        if hidden := next(self._hidden_paths(output, folder), None):
            denials.append(f"{hidden} is hidden.")
        is_silent_request = not output.strip() and re.search(r"https?://", command)
        if _NETWORK_ERROR.search(output) or is_silent_request:
            denials.append(
                "There is no network. A command reaches only the servers and sockets that it starts."
            )
        return denials

    def close(self) -> None:
        self._temp.close()

    def _current_rules(self) -> AccessRules:
        """Return the rules for a command that starts now."""
        root = self._tree.root
        top_folders = [folder for folder in self._tree.folders if folder.count("/") < 2]
        rules = self._rules.with_packages(linked_packages(root, top_folders))
        if self._writable_paths:
            allowed = [root / path for path in self._writable_paths()]
            rules = rules.restrict_writes((path for path in allowed if real_path(path) == path), root)
        protected = [*map(real_path, find_dot_gits(self._tree)), *self._read_only_paths]
        return rules.with_access(
            Access.READ, [path for path in protected if rules.access_to(path) is Access.WRITE]
        )

    def _explain_write_errors(self, errors: str) -> str:
        if ".git" in errors:
            return ".git is read-only."
        if path := next((path for path in self._read_only_paths if path.name in errors), None):
            return f"{path} is read-only, because undo could not restore it."
        writable = "your own paths, existing ignored folders" if self._writable_paths else "the repository"
        return f"Only {writable} and $TMPDIR can be written."

    def _hidden_paths(self, output: str, folder: Path) -> Iterator[Path]:
        """Yield the paths that the command could not read, although they or their folders exist outside."""
        errors = list(filter(_READ_ERROR.search, output.splitlines()))
        if not errors:
            return
        rules = self._current_rules()
        names = [name for line in errors for name in _POSSIBLE_PATH.findall(line) if "\0" not in name]
        for name in names[:_MAX_CHECKED_PATHS]:
            is_program = f"{name}: command not found" in output
            path = real_path(folder / os.path.expanduser((is_program and shutil.which(name)) or name))
            has_folder = os.path.isdir(path.parent) and path.parent not in (Path("/"), Path("/tmp"))
            is_hidden = rules.access_to(path) is Access.HIDDEN and not path.is_relative_to(self._temp.path)
            if is_hidden and (has_folder or os.path.exists(path)):
                yield path
        # "Cannot find module" names no path, so a link to a hidden folder is reported whatever it is for.
        targets = map(real_path, [*subfolders(folder), *subfolders(self._tree.root)])
        yield from (target for target in targets if rules.access_to(target) is Access.HIDDEN)

    def _start(self) -> None:
        """Verify that the sandbox starts, and choose the first method of making overlays that works here."""
        probe = make_private_folder(self._temp.path / "probe")
        probing = copy(self)
        probing._rules = self._rules.with_packages([probe])
        for method in (*self.backend.overlay_methods, ""):
            self.backend.overlay_method = method
            script = ': > "$0/written"' if method else ":"
            failure = probing._run_quietly(["/bin/sh", "-c", script, str(probe)])
            if not failure:
                return
        self.close()
        raise NoSandboxError(f"{self.backend.name} does not start ({failure}). {self.backend.setup_hint}")

    def _run_quietly(self, command: list[str]) -> str:
        """Run a command in the sandbox. Return why it failed, or "" if it succeeded."""
        command, environment = self.wrap(
            command, self._tree.root, {"PATH": os.getenv("PATH", "")}, lambda: False
        )
        try:
            process = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
        except OSError as error:
            return str(error)
        if process.returncode == 0:
            return ""
        return process.stderr.decode(errors="replace").strip() or f"exit code {process.returncode}"


def _find_program(backend: Bubblewrap | Seatbelt, root: Path) -> str:
    program = find_program(backend.program, root)
    if program is None:
        raise NoSandboxError(f"`{backend.program}` was not found. {backend.setup_hint}")
    return program


def _parse_readable_path(name: str) -> Path:
    path = os.path.expanduser(name)
    if not os.path.isabs(path):
        raise McError(f"`sandbox_read` takes paths that start with / or ~/, not {name!r}. See `mc config`.")
    return Path(os.path.normpath(path))

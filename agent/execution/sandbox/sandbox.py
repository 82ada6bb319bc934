"""One session's sandbox: wraps commands for a backend, and explains what the sandbox blocked."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import replace
from pathlib import Path

from agent.execution.sandbox.bubblewrap import Bubblewrap
from agent.execution.sandbox.denials import explain_denials
from agent.execution.sandbox.git import find_dot_gits, git_folders
from agent.execution.sandbox.loopback import open_shared_loopback
from agent.execution.sandbox.packages import Caches, Layers, tool_variables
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
from indexer.common.paths import real_path
from indexer.common.secrets.masking import secret_variables
from indexer.files.tree import WorkingTree

# These point outside the sandbox. A proxy setting would also break a test's requests to its own server.
_REMOVED_VARIABLE = re.compile(
    r"\w+_PROXY|SSH_AUTH_SOCK|DBUS_SESSION_BUS_ADDRESS|XDG_RUNTIME_DIR|TE?MP", re.I
)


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
        program = find_program(self.backend.program, root)
        if program is None:
            raise NoSandboxError(f"`{self.backend.program}` was not found. {self.backend.setup_hint}")
        self.backend.program = program
        self._tree = tree
        git = git_folders(root)
        rules = default_rules(root, [*git, *map(_parse_readable_path, also_readable)])
        rules = rules.with_access(Access.READ, map(real_path, git))
        if is_read_only:
            rules = rules.with_access(Access.READ, rules.writable_paths())
        self._temp = TempFolder()
        self._caches = Caches(self._temp.path)
        self._layers = Layers(self._temp.path)
        self._rules = rules.with_access(Access.WRITE, [self._temp.tmpdir])
        self._read_only_paths: list[Path] = []
        self._writable_paths: Callable[[], Iterable[str]] | None = None
        self._namespaces = ExitStack()
        if failure := self._try_script(":", self._rules, layers={}):
            self.close()
            raise NoSandboxError(f"{self.backend.name} does not start ({failure}). {self.backend.setup_hint}")
        may_share = self.backend.has_private_network and not is_read_only
        self._join_loopback = open_shared_loopback(program, root, self._namespaces) if may_share else []

    @property
    def isolates_commands(self) -> bool:
        """Whether each command has a loopback of its own, because they cannot share one here."""
        return self.backend.has_private_network and not self._join_loopback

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

    def can_write(self, path: str | Path) -> bool:
        """Return whether some command can write a real path. This leaves out `.git`, which file tools refuse."""
        file = self._tree.root / path
        return file.is_relative_to(self._temp.path) or self._rules.access_to(file) is Access.WRITE

    def has_overlay(self) -> bool:
        """Return whether packages can be written in a private layer. The first call finds a method that works."""
        if self.backend.overlay_method is None:
            probe = make_private_folder(self._temp.path / "probe")
            rules = self._current_rules().with_packages([probe])
            for method in self.backend.overlay_methods:
                self.backend.overlay_method = method
                layers = self._layers.acquire(rules.packages, is_running=lambda: False)
                if not self._try_script(f": > {shlex.quote(str(probe))}/written", rules, layers):
                    return True
            self.backend.overlay_method = ""
        return bool(self.backend.overlay_method)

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
        has_overlay = self.has_overlay()
        layers = self._layers.acquire(rules.packages, is_running) if has_overlay else {}
        secrets = secret_variables(inherited)
        environment = {
            name: value
            for name, value in inherited.items()
            if not (name in secrets or _REMOVED_VARIABLE.fullmatch(name))
        }
        environment["TMPDIR"] = str(self._temp.tmpdir)
        environment |= tool_variables(environment, has_overlay) | self._caches.update(rules, has_overlay)
        rules = rules.with_access(Access.WRITE, [self._temp.tmpdir, self._caches.folder])
        if self._join_loopback:
            rules = replace(rules, loopback="shared")
        # The backend runs outside the sandbox, so the root's programs and libraries are only for the command.
        outer_environment = without_repository_paths(environment, self._tree.root)
        restored = [f"{name}={value}" for name, value in environment.items() - outer_environment.items()]
        if restored:
            command = ["/usr/bin/env", *restored, *command]
        return [*self._join_loopback, *self._confine(command, rules, folder, layers)], outer_environment

    def isolate(
        self, command: Sequence[str], folder: Path, hidden: Iterable[Path], readable: Iterable[Path]
    ) -> list[str]:
        """Return the command line that runs `command` with more rules, and with no loopback, layers or caches."""
        rules = replace(self._rules, loopback="none", empties_hidden_files=True).with_readable(readable)
        return self._confine(command, rules.with_access(Access.HIDDEN, hidden), folder, layers={})

    def dot_git_inodes(self) -> dict[Path, int]:
        """Rescan the tree, and return each `.git` with its inode."""
        self._tree.refresh()
        return find_dot_gits(self._tree)

    def explain_denials(self, command: str, output: str, folder: Path) -> list[str]:
        rules = self._current_rules().with_access(Access.READ, [self._temp.path])
        writable = "your own paths, existing ignored folders" if self._writable_paths else "the repository"
        return list(explain_denials(command, output, folder, rules, writable, self._read_only_paths))

    def close(self) -> None:
        self._namespaces.close()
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
        writable = [path for path in protected if rules.access_to(path) is Access.WRITE]
        return rules.with_access(Access.READ, writable)

    def _confine(
        self, command: Sequence[str], rules: AccessRules, folder: Path, layers: Mapping[Path, Path]
    ) -> list[str]:
        return [
            self.backend.program,
            *self.backend.arguments(rules, self._temp.tmpdir, folder, layers),
            *command,
        ]

    def _try_script(self, script: str, rules: AccessRules, layers: Mapping[Path, Path]) -> str:
        """Run a script in the sandbox. Return why it failed, or "" if it succeeded."""
        root = self._tree.root
        command = self._confine(["/bin/sh", "-c", script], rules, root, layers)
        environment = without_repository_paths({"PATH": os.getenv("PATH", "")}, root)
        try:
            process = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
        except OSError as error:
            return str(error)
        if process.returncode == 0:
            return ""
        return process.stderr.decode(errors="replace").strip() or f"exit code {process.returncode}"


def _parse_readable_path(name: str) -> Path:
    path = os.path.expanduser(name)
    if not os.path.isabs(path):
        raise McError(f"`sandbox_read` takes paths that start with / or ~/, not {name!r}. See `mc config`.")
    return Path(os.path.normpath(path))

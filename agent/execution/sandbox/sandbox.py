"""One session's sandbox: wraps commands for a backend, and explains what the sandbox blocked."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from pathlib import Path
from tempfile import TemporaryDirectory

from agent.execution.sandbox.bubblewrap import Bubblewrap
from agent.execution.sandbox.git import find_dot_gits, git_folders
from agent.execution.sandbox.rules import Access, default_rules, is_safe_to_expose
from agent.execution.sandbox.seatbelt import Seatbelt
from indexer.common.errors import McError
from indexer.common.filesystem import make_private_folder
from indexer.common.paths import real_path
from indexer.common.secrets.masking import secret_variables
from indexer.files.tree import WorkingTree

# Commands get private caches, because anything left in the user's would later run outside the sandbox.
_CACHE_VARIABLES = {
    "XDG_CACHE_HOME": "cache",
    "GOCACHE": "cache/go-build",
    "npm_config_cache": "cache/npm",
    "PIP_CACHE_DIR": "cache/pip",
    "UV_CACHE_DIR": "cache/uv",
    "CCACHE_DIR": "cache/ccache",
}
# With these, package managers use what is installed, or fail at once instead of retrying for a minute.
_OFFLINE_VARIABLES = {
    "CARGO_NET_OFFLINE": "true",
    "UV_OFFLINE": "1",
    "PIP_RETRIES": "0",
    "npm_config_fetch_retries": "0",
}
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
    r"|no matching distribution|your authentication agent",
    re.I,
)
_READ_ERROR = re.compile(r"no such file|not found|ENOENT|not exist|permission denied|not permitted", re.I)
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
        self._program = _find_program(self.backend, root)
        self._tree = tree
        git = git_folders(root)
        rules = default_rules(root, [*git, *map(_parse_readable_path, also_readable)])
        rules = rules.with_access(Access.READ, git)
        if is_read_only:
            rules = rules.read_only()
        self._private_folder = TemporaryDirectory(prefix="mc-sandbox-", ignore_cleanup_errors=True)
        # The name is short because sockets are created in it, and their paths have a length limit.
        self._temp_folder = make_private_folder(real_path(Path(self._private_folder.name)) / "t")
        self._rules = rules.with_access(Access.WRITE, [self._temp_folder])
        self._writable_paths: Callable[[], Iterable[str]] | None = None
        self._verify_startup()

    def restricted_to(self, tree: WorkingTree, writable_paths: Callable[[], Iterable[str]]) -> "Sandbox":
        """Return a copy in which a command can write only what `writable_paths` returns when it starts."""
        restricted = copy(self)
        restricted._tree = tree
        restricted._writable_paths = writable_paths
        return restricted

    def can_write(self, path: str) -> bool:
        """Return whether a file is writable. This does not cover `.git`, which the file tools refuse."""
        return self._rules.access_to(self._tree.root / path) is Access.WRITE

    def wrap(self, command: Sequence[str], folder: Path) -> list[str]:
        """Return the command line that runs `command` in the sandbox, starting in `folder`."""
        rules = self._rules
        root = self._tree.root
        if self._writable_paths:
            allowed = [root / path for path in self._writable_paths()]
            rules = rules.restrict_writes((path for path in allowed if real_path(path) == path), root)
            rules = rules.with_access(Access.WRITE, [self._temp_folder])
        dot_gits = map(real_path, find_dot_gits(self._tree))
        rules = rules.with_access(
            Access.READ, [path for path in dot_gits if rules.access_to(path) is Access.WRITE]
        )
        return [self._program, *self.backend.arguments(rules, self._temp_folder, folder), *command]

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """Return the environment for a sandboxed command: no secrets, private caches, and offline mode."""
        secrets = secret_variables(inherited)
        kept = {
            name: value
            for name, value in inherited.items()
            if not (name in secrets or _REMOVED_VARIABLE.fullmatch(name))
        }
        caches = {name: str(self._temp_folder / path) for name, path in _CACHE_VARIABLES.items()}
        return kept | caches | _OFFLINE_VARIABLES | {"TMPDIR": str(self._temp_folder)}

    def dot_git_inodes(self) -> dict[Path, int]:
        """Rescan the tree, and return each `.git` with its inode."""
        self._tree.refresh()
        return find_dot_gits(self._tree)

    def explain_denials(self, command: str, output: str, folder: Path) -> list[str]:
        """Return a sentence for the model about each restriction that a failed command seems to have hit."""
        output = output[-_SCANNED_OUTPUT_LENGTH:]
        denials = []
        if write_errors := [line for line in output.splitlines() if _WRITE_ERROR.search(line)]:
            writable = (
                "your own paths, existing ignored folders" if self._writable_paths else "the repository"
            )
            is_git = any(".git" in line for line in write_errors)
            denials.append(".git is read-only." if is_git else f"Only {writable} and $TMPDIR can be written.")
        if hidden := next(self._hidden_paths(output, folder), None):
            denials.append(f"{hidden} is hidden.")
        is_silent_request = not output.strip() and re.search(r"https?://", command)
        if _NETWORK_ERROR.search(output) or is_silent_request:
            denials.append(
                "There is no network. A command reaches only the servers and sockets that it starts."
            )
        return denials

    def close(self) -> None:
        self._private_folder.cleanup()

    def _hidden_paths(self, output: str, folder: Path) -> Iterator[Path]:
        """Yield the paths that the command could not read, although they or their folders exist outside."""
        errors = filter(_READ_ERROR.search, output.splitlines())
        names = [name for line in errors for name in _POSSIBLE_PATH.findall(line)]
        for name in names[:_MAX_CHECKED_PATHS]:
            if "\0" in name:
                continue
            is_program = f"{name}: command not found" in output
            path = real_path(folder / os.path.expanduser((is_program and shutil.which(name)) or name))
            has_folder = os.path.isdir(path.parent) and path.parent not in (Path("/"), Path("/tmp"))
            if self._rules.access_to(path) is Access.HIDDEN and (has_folder or os.path.exists(path)):
                yield path

    def _verify_startup(self) -> None:
        command = self.wrap(["/bin/sh", "-c", ":"], self._tree.root)
        try:
            process = subprocess.run(command, env={}, stdin=subprocess.DEVNULL, capture_output=True)
            if process.returncode == 0:
                return
            failure = process.stderr.decode(errors="replace").strip() or f"exit code {process.returncode}"
        except OSError as error:
            failure = str(error)
        self.close()
        raise NoSandboxError(f"{self.backend.name} does not start ({failure}). {self.backend.setup_hint}")


def _find_program(backend: Bubblewrap | Seatbelt, root: Path) -> str:
    """Find the backend's program on PATH, but never inside the root, where a command could plant its own."""
    search_path = [entry for entry in os.get_exec_path() if not real_path(Path(entry)).is_relative_to(root)]
    program = shutil.which(backend.program, path=os.pathsep.join(search_path))
    if program is None:
        raise NoSandboxError(f"`{backend.program}` was not found. {backend.setup_hint}")
    return os.path.abspath(program)


def _parse_readable_path(name: str) -> Path:
    path = os.path.expanduser(name)
    if not os.path.isabs(path):
        raise McError(f"`sandbox_read` takes paths that start with / or ~/, not {name!r}. See `mc config`.")
    return Path(os.path.normpath(path))

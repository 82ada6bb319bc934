"""One session's sandbox: a backend, the layout for its root, and a temporary folder of its own."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from agent.execution.sandbox.bubblewrap import Bubblewrap
from agent.execution.sandbox.git import dot_gits, git_folders
from agent.execution.sandbox.rules import Access, AccessRules, is_narrow, layout_for
from agent.execution.sandbox.seatbelt import Seatbelt
from indexer.common.errors import McError
from indexer.common.filesystem import make_private_folder
from indexer.common.paths import real_path
from indexer.common.secrets.masking import secret_variables
from indexer.files.tree import WorkingTree

_WRITE = re.compile(r"read-only file system|EROFS|device or resource busy|operation not permitted", re.I)
_NETWORK = re.compile(
    r"network is unreachable|name resolution|(not|n't|unable to) (resolve|connect)|failed to connect|no such host"
    r"|name or service not known|nodename nor servname|connection refused|cannot connect|dial (tcp|udp|unix)"
    r"|ENOTFOUND|EAI_AGAIN|ENETUNREACH|ECONNREFUSED|UnknownHost|offline|network (was|is) disabled"
    r"|no matching distribution|your authentication agent",
    re.I,
)
_MISSING = re.compile(r"no such file|not found|ENOENT|not exist|permission denied|not permitted", re.I)
_NAME = re.compile(r"""[^\s'"`‘’:,()\[\]]{1,300}""")  # noqa: RUF001
_LAST_CHARACTERS = 20_000
_MOST_NAMES = 100


def denials(command: str, output: str, folder: Path, layout: AccessRules, writable: str) -> list[str]:
    """Sentences for the model on what a failed command ran into."""
    output = output[-_LAST_CHARACTERS:]
    found = []
    if writes := [line for line in output.splitlines() if _WRITE.search(line)]:
        is_git = any(".git" in line for line in writes)
        found.append(".git is read-only." if is_git else f"Only {writable} and $TMPDIR can be written.")
    if hidden := next(_hidden_paths(output, folder, layout), None):
        found.append(f"{hidden} is hidden.")
    is_silent_request = not output.strip() and re.search(r"https?://", command)
    if _NETWORK.search(output) or is_silent_request:
        found.append("There is no network, and no way to servers or sockets that this command did not start.")
    return found


def _hidden_paths(output: str, folder: Path, layout: AccessRules) -> Iterator[Path]:
    """The paths that the command could not find, though they or their folders are there outside."""
    names = [name for line in output.splitlines() if _MISSING.search(line) for name in _NAME.findall(line)]
    for name in names[:_MOST_NAMES]:
        if "\0" in name:
            continue
        is_program = f"{name}: command not found" in output
        path = real_path(folder / os.path.expanduser((is_program and shutil.which(name)) or name))
        has_folder = os.path.isdir(path.parent) and path.parent not in (Path("/"), Path("/tmp"))
        if layout.access_to(path) is Access.HIDDEN and (has_folder or os.path.exists(path)):
            yield path


class Backend(Protocol):
    name: str
    program: str
    advice: str  # How to get it working.
    has_private_network: bool  # Whether each command has one, which nothing else can reach.

    def arguments(self, layout: AccessRules, scratch: Path, folder: Path) -> list[str]:
        """The program's arguments, up to the command. `scratch` is TMPDIR, alone in a private folder."""


# The user's caches are out of reach, as what a command left there would later run outside.
_CACHES = {
    "XDG_CACHE_HOME": "cache",
    "GOCACHE": "cache/go-build",
    "npm_config_cache": "cache/npm",
    "PIP_CACHE_DIR": "cache/pip",
    "UV_CACHE_DIR": "cache/uv",
    "CCACHE_DIR": "cache/ccache",
}
# With these, package managers use what is already here, or fail at once and not after a minute of retries.
_OFFLINE = {
    "CARGO_NET_OFFLINE": "true",
    "UV_OFFLINE": "1",
    "PIP_RETRIES": "0",
    "npm_config_fetch_retries": "0",
}
# These point at what a command cannot reach. A proxy would also be asked for a test's own loopback.
_UNREACHABLE = re.compile(r"\w+_PROXY|SSH_AUTH_SOCK|DBUS_SESSION_BUS_ADDRESS|XDG_RUNTIME_DIR|TE?MP", re.I)


class NoSandboxError(McError):
    """Why no sandbox can start here, and how to get one."""


class Sandbox:
    def __init__(
        self, tree: WorkingTree, also_readable: Sequence[str] = (), is_read_only: bool = False
    ) -> None:
        """Open a sandbox around a tree, and prove that it starts. Its temporary folder is always writable."""
        root = tree.root
        if not is_narrow(root):
            raise NoSandboxError(
                f"{root} is too wide to be sandboxed, as other programs keep their files there. "
                "Start mc in a project's own folder."
            )
        self.backend: Backend = Seatbelt() if sys.platform == "darwin" else Bubblewrap()
        self._program = _find(self.backend, root)
        self._tree = tree
        git = git_folders(root)
        layout = layout_for(root, [*git, *map(_named_folder, also_readable)]).granting(Access.READ, git)
        if is_read_only:
            layout = layout.read_only()
        self._folder = TemporaryDirectory(prefix="mc-sandbox-", ignore_cleanup_errors=True)
        self._scratch = make_private_folder(
            real_path(Path(self._folder.name)) / "t"
        )  # Short, as sockets are made in it.
        self._layout = layout.granting(Access.WRITE, [self._scratch])
        self._writable: Callable[[], Iterable[str]] | None = None
        self._prove()

    def restricted_to(self, tree: WorkingTree, writable: Callable[[], Iterable[str]]) -> "Sandbox":
        """The same sandbox, in which a command writes only to the paths that `writable` gives when it starts."""
        narrowed = copy(self)
        narrowed._tree = tree
        narrowed._writable = writable
        return narrowed

    def can_write(self, path: str) -> bool:
        """Whether a file is the project's own. The file tools themselves refuse what is in a `.git`."""
        return self._layout.access_to(self._tree.root / path) is Access.WRITE

    def wrap(self, command: Sequence[str], folder: Path) -> list[str]:
        """The command line that runs `command` inside."""
        layout = self._layout
        if self._writable:
            places = [self._tree.root / path for path in self._writable()]
            layout = layout.writing_only(
                (place for place in places if real_path(place) == place), self._tree.root
            )
            layout = layout.granting(Access.WRITE, [self._scratch])
        found = map(real_path, dot_gits(self._tree))
        protected = [path for path in found if layout.access_to(path) is Access.WRITE]
        layout = layout.granting(Access.READ, protected)
        return [self._program, *self.backend.arguments(layout, self._scratch, folder), *command]

    def denials(self, command: str, output: str, folder: Path) -> list[str]:
        writable = "your own paths, existing ignored folders" if self._writable else "the repository"
        return denials(command, output, folder, self._layout, writable)

    def environment(self, outside: Mapping[str, str]) -> dict[str, str]:
        secrets = secret_variables(outside)
        kept = {
            name: value
            for name, value in outside.items()
            if not (name in secrets or _UNREACHABLE.fullmatch(name))
        }
        caches = {name: str(self._scratch / place) for name, place in _CACHES.items()}
        return kept | caches | _OFFLINE | {"TMPDIR": str(self._scratch)}

    def repositories(self) -> dict[Path, int]:
        """Each `.git` that there is now, with its inode."""
        self._tree.refresh()
        return dot_gits(self._tree)

    def close(self) -> None:
        self._folder.cleanup()

    def _prove(self) -> None:
        command = self.wrap(["/bin/sh", "-c", ":"], self._tree.root)
        try:
            done = subprocess.run(command, env={}, stdin=subprocess.DEVNULL, capture_output=True)
            failure = done.stderr.decode(errors="replace").strip() or f"exit code {done.returncode}"
            if done.returncode == 0:
                return
        except OSError as error:
            failure = str(error)
        self.close()
        raise NoSandboxError(f"{self.backend.name} does not start ({failure}). {self.backend.advice}")


def _find(backend: Backend, root: Path) -> str:
    """The backend's program, but never from a folder in the root, where a command could have put its own."""
    search_path = [place for place in os.get_exec_path() if not real_path(Path(place)).is_relative_to(root)]
    program = shutil.which(backend.program, path=os.pathsep.join(search_path))
    if program is None:
        raise NoSandboxError(f"`{backend.program}` was not found. {backend.advice}")
    return os.path.abspath(program)


def _named_folder(name: str) -> Path:
    path = os.path.expanduser(name)
    if not os.path.isabs(path):
        raise McError(f"`sandbox_read` takes paths that start with / or ~/, not {name!r}. See `mc config`.")
    return Path(os.path.normpath(path))

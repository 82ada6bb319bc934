"""What the sandbox stopped. The system does not report that, so it is read from a command's output."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from agent.execution.sandbox.layout import Access, Layout
from indexer.base.paths import real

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


def denials(command: str, output: str, folder: Path, layout: Layout, writable: str) -> list[str]:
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


def _hidden_paths(output: str, folder: Path, layout: Layout) -> Iterator[Path]:
    """The paths that the command could not find, though they or their folders are there outside."""
    names = [name for line in output.splitlines() if _MISSING.search(line) for name in _NAME.findall(line)]
    for name in names[:_MOST_NAMES]:
        if "\0" in name:
            continue
        is_program = f"{name}: command not found" in output
        path = real(folder / os.path.expanduser((is_program and shutil.which(name)) or name))
        has_folder = os.path.isdir(path.parent) and path.parent not in (Path("/"), Path("/tmp"))
        if layout.access_to(path) is Access.HIDDEN and (has_folder or os.path.exists(path)):
            yield path

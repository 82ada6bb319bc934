"""Infers from a failed command's output what the sandbox blocked. The operating system does not report that."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from agent.execution.sandbox.rules import Access, AccessRules
from indexer.common.paths import real_path, subfolders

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


def explain_denials(
    command: str, output: str, folder: Path, rules: AccessRules, writable: str, read_only: Sequence[Path]
) -> Iterator[str]:
    """Yield a sentence for the model about each restriction that the command seems to have hit."""
    output = output[-_SCANNED_OUTPUT_LENGTH:]
    write_errors = "\n".join(filter(_WRITE_ERROR.search, output.splitlines()))
    if ".git" in write_errors:
        yield ".git is read-only."
    elif path := next((path for path in read_only if path.name in write_errors), None):
        yield f"{path} is read-only, because undo could not restore it."
    elif write_errors:
        yield f"Only {writable} and $TMPDIR can be written."
    for path in _unreadable_paths(output, folder):
        if rules.access_to(path) is Access.HIDDEN:
            yield f"{path} is hidden."
            break
    is_silent_request = not output.strip() and re.search(r"https?://", command)
    if _NETWORK_ERROR.search(output) or is_silent_request:
        yield "There is no network. A command reaches only the servers that run in the sandbox."


def _unreadable_paths(output: str, folder: Path) -> Iterator[Path]:
    """Yield the paths that the command may have failed to read, although they or their folders exist outside."""
    errors = filter(_READ_ERROR.search, output.splitlines())
    names = [name for line in errors for name in _POSSIBLE_PATH.findall(line) if "\0" not in name]
    for name in names[:_MAX_CHECKED_PATHS]:
        is_program = f"{name}: command not found" in output
        path = real_path(folder / os.path.expanduser((is_program and shutil.which(name)) or name))
        has_folder = os.path.isdir(path.parent) and path.parent not in (Path("/"), Path("/tmp"))
        if has_folder or os.path.exists(path):
            yield path
    if names:  # "Cannot find module" names no path, so the cause may be any link to a folder.
        yield from map(real_path, subfolders(folder))

"""The sandbox on Linux: new namespaces, in which only what the layout names is mounted."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from agent.execution.sandbox.rules import Access, AccessRules
from indexer.common.filesystem import make_private_folder
from indexer.common.paths import real_path

_TMP = Path("/tmp")
# There is no --die-with-parent, which would end what a command starts with `&`. The job's guard does its work.
_ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--dev", "/dev", "--proc", "/proc")
_LISTENING = "0A"  # A socket's state in /proc/net/tcp.
_COLUMNS_BEFORE_PATH = 7  # In /proc/net/unix.


class Bubblewrap:
    name = "bubblewrap"
    program = "bwrap"
    advice = (
        "Install bubblewrap, as with `apt install bubblewrap` or `dnf install bubblewrap`. "
        "It needs user namespaces, which a container or Ubuntu's AppArmor may forbid: see docs/sandbox.md."
    )
    has_private_network = True

    def arguments(self, layout: AccessRules, scratch: Path, folder: Path) -> list[str]:
        # A read-only mount does not keep a command from connecting to a socket in it.
        rules = layout.granting(Access.HIDDEN, _host_sockets(layout, folder)).in_order()
        links = _needed_links(layout)
        covers = _covers([*(path for path, _ in rules), *links])
        # Many programs ignore TMPDIR. Their /tmp lies beside it, where no command can swap it for a link.
        private_tmp = make_private_folder(scratch.with_name("tmp"))
        arguments: list[str | Path] = [*_ISOLATION, "--bind", private_tmp, _TMP]
        for path in covers:
            arguments += ["--tmpfs", path]
        for path, access in rules:
            arguments += _mount(path, access)
        for path, target in links.items():
            arguments += ["--symlink", target, path]
        # Else a write to one of these empty folders would seem to succeed.
        hidden = [path for path, access in rules if access is Access.HIDDEN and path.is_dir()]
        for path in [*hidden, *covers, Path("/")]:
            arguments += ["--remount-ro", path]
        return list(map(str, [*arguments, "--chdir", folder, "--"]))


def listening_ports(pid: int) -> set[int]:
    """The TCP ports in the network of a sandboxed process. psutil sees only mc's own network."""
    ports = set()
    for table in ("tcp", "tcp6"):
        with suppress(OSError):
            for row in Path(f"/proc/{pid}/net/{table}").read_text().splitlines()[1:]:
                _, address, _, state, *_ = row.split()
                if state == _LISTENING:
                    ports.add(int(address.rpartition(":")[2], 16))
    return ports


def _mount(path: Path, access: Access) -> list[str | Path]:
    if access is Access.WRITE:
        return ["--bind", path, path]
    if access is Access.READ:
        return ["--ro-bind-try", path, path]
    return ["--tmpfs", path] if path.is_dir() else ["--ro-bind", os.devnull, path]


def _needed_links(layout: AccessRules) -> dict[Path, Path]:
    """The links that no mounted folder and no other link already holds."""
    return {
        path: target
        for path, target in layout.links.items()
        if layout.access_to(path) is Access.HIDDEN
        and not any(parent in layout.links for parent in path.parents)
        and path.parent != _TMP
        and os.path.exists(target)
    }


def _covers(paths: list[Path]) -> list[Path]:
    """The folders in /tmp that lead to mounts. Uncovered, they would be writable, as /tmp is."""
    return sorted({parent for path in paths for parent in path.parents if parent.parent == _TMP} - set(paths))


def _host_sockets(layout: AccessRules, folder: Path) -> Iterator[Path]:
    """The Unix sockets that are bound to a path. Abstract ones stay behind with the host's network."""
    rows = os.fsdecode(Path("/proc/net/unix").read_bytes()).split("\n")[1:]
    names = {name for row in rows for name in row.split(maxsplit=_COLUMNS_BEFORE_PATH)[_COLUMNS_BEFORE_PATH:]}
    # The table does not say where a relative name counts from. A project's server is started in its root.
    writable = (path for path, access in layout.rules.items() if access is Access.WRITE)
    starts = [folder, *folder.parents, *writable]
    for path in {start / name for name in names if not name.startswith("@") for start in starts}:
        with suppress(OSError):
            if stat.S_ISSOCK(path.stat().st_mode):
                yield real_path(path)

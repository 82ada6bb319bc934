"""The Linux backend: new namespaces in which only the paths that the rules allow are mounted."""

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from agent.execution.sandbox.rules import Access, AccessRules
from indexer.common.filesystem import make_private_folder
from indexer.common.paths import real_path

_TMP = Path("/tmp")
# --die-with-parent would kill what a command starts with `&`, so the job's reaper cleans up instead.
_ISOLATION_FLAGS = ("--unshare-all", "--cap-drop", "ALL", "--dev", "/dev", "--proc", "/proc")
# bubblewrap has no --overlay before 0.11. An outer one then provides a namespace in which `mount` can make
# each overlay. It covers a read-only mount of the same folder, so a failure leaves that read-only.
_MOUNTING_FLAGS = "--dev-bind / / --unshare-user --uid 0 --gid 0 --cap-add ALL".split()  # noqa: SIM905
_MOUNTING_SCRIPT = """
while [ "$1" != -- ]; do
    cd "$1" && mount -n -t overlay -o userxattr,lowerdir=merged,upperdir=upper,workdir=work mc merged 2>/dev/null
    shift
done
shift && exec "$@"
"""
_PATH_COLUMN = 7  # In /proc/net/unix.


class Bubblewrap:
    name = "bubblewrap"
    program = "bwrap"
    setup_hint = (
        "Install bubblewrap, for example with `apt install bubblewrap` or `dnf install bubblewrap`. "
        "It needs user namespaces, which a container or Ubuntu's AppArmor may forbid: see docs/permissions.md."
    )
    has_private_network = True  # Nothing outside the sandbox can reach its loopback interface.
    overlay_methods = ("option", "mount")  # In the order in which they are tried.
    overlay_method: str | None = None  # The one that works here, or "" for none. None until they are tried.

    def arguments(
        self, rules: AccessRules, temp_folder: Path, working_directory: Path, layers: Mapping[Path, Path]
    ) -> list[str]:
        """Return bwrap's arguments before the command. `temp_folder` must be alone in a private folder."""
        # A read-only mount does not stop a command from connecting to a socket in it.
        mounts = rules.with_access(Access.HIDDEN, _host_sockets(rules, working_directory)).effective()
        symlinks = _missing_symlinks(rules)
        tmp_parents = _parents_in_tmp([*(path for path, _ in mounts), *symlinks])
        # Many programs ignore TMPDIR. Their /tmp is outside it, so no command can replace that with a symlink.
        private_tmp = make_private_folder(temp_folder.with_name("tmp"))
        arguments: list[str | Path] = [*_ISOLATION_FLAGS, "--bind", private_tmp, _TMP]
        if rules.loopback == "shared":
            arguments.append("--share-net")
        for path in tmp_parents:
            arguments += ["--tmpfs", path]
        for path, access in mounts:
            if path not in layers:
                arguments += _mount_arguments(path, access, rules.empties_hidden_files)
            elif self.overlay_method == "option":
                layer = layers[path]
                arguments += ["--overlay-src", path, "--overlay", layer / "upper", layer / "work", path]
            else:
                arguments += ["--bind", layers[path] / "merged", path]
        for path, target in symlinks.items():
            arguments += ["--symlink", target, path]
        # Otherwise a write to one of these empty folders would seem to succeed.
        hidden = [path for path, access in mounts if access is Access.HIDDEN and path.is_dir()]
        for path in [*hidden, *tmp_parents, Path("/")]:
            arguments += ["--remount-ro", path]
        if layers and self.overlay_method == "mount":
            user = ["--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid())]
            arguments = [*_mounting_arguments(layers), self.program, *user, *arguments]
        return list(map(str, [*arguments, "--chdir", working_directory, "--"]))


def _mount_arguments(path: Path, access: Access, empties_hidden_files: bool) -> list[str | Path]:
    if access is Access.WRITE:
        return ["--bind", path, path]
    if access is Access.READ:
        return ["--ro-bind-try", path, path]
    if path.is_dir():
        return ["--tmpfs", path]
    return ["--dev-bind" if empties_hidden_files else "--ro-bind", os.devnull, path]


def _mounting_arguments(layers: Mapping[Path, Path]) -> list[str | Path]:
    lower = [word for path, layer in layers.items() for word in ("--ro-bind", path, layer / "merged")]
    return [*_MOUNTING_FLAGS, *lower, "/bin/sh", "-c", _MOUNTING_SCRIPT, "sh", *layers.values(), "--"]


def _missing_symlinks(rules: AccessRules) -> dict[Path, Path]:
    """Return the symlinks that must be created, because no mounted folder or other symlink contains them."""
    return {
        path: target
        for path, target in rules.symlinks.items()
        if rules.access_to(path) is Access.HIDDEN
        and not any(parent in rules.symlinks for parent in path.parents)
        and path.parent != _TMP
        and os.path.exists(target)
    }


def _parents_in_tmp(paths: list[Path]) -> list[Path]:
    """Return the top folders in /tmp that contain mounts. Without a mount of their own they would be writable."""
    return sorted({parent for path in paths for parent in path.parents if parent.parent == _TMP} - set(paths))


def _host_sockets(rules: AccessRules, working_directory: Path) -> Iterator[Path]:
    """Yield the Unix sockets that are bound to a path. The network namespace already hides abstract ones."""
    rows = os.fsdecode(Path("/proc/net/unix").read_bytes()).split("\n")[1:]
    names = {name for row in rows for name in row.split(maxsplit=_PATH_COLUMN)[_PATH_COLUMN:]}
    # The table does not give the base of a relative name. A project's server usually starts in its root.
    bases = [working_directory, *working_directory.parents, *rules.writable_paths()]
    for path in {base / name for name in names if not name.startswith("@") for base in bases}:
        with suppress(OSError):
            if stat.S_ISSOCK(path.stat().st_mode):
                yield real_path(path)

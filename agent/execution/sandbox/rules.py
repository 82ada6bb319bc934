"""Which paths a sandboxed command may read or write: the repository, the system and the toolchains."""

import os
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from string import Template
from typing import Literal

from indexer.common.filesystem import make_private_folder
from indexer.common.folders import app_folder
from indexer.common.globs import expand_braces
from indexer.common.paths import passes_through, real_path
from indexer.common.secrets.masking import Masker

CONFIG = tomllib.loads(Path(__file__).with_name("paths.toml").read_text(encoding="utf-8"))
PLATFORM = CONFIG["darwin" if sys.platform == "darwin" else "linux"]

# Next to a `bin` folder, each of these marks an installation: a venv, a conda environment, Go, Node or a JDK.
_INSTALLATION_MARKERS = ("pyvenv.cfg", "conda-meta", "pkg/tool", "include")
_PACKAGE_FOLDER_NAMES = ("node_modules", ".venv", "venv", "vendor")
_CREDENTIAL = re.compile(r"token|passw|secret|authorization|api.?key|smtppass|https?://[^/\s]+@", re.I)


class Access(Enum):
    HIDDEN = "hidden"
    READ = "read"
    WRITE = "write"  # A folder that has this rule explicitly cannot itself be moved or deleted.


@dataclass(frozen=True)
class AccessRules:
    """A rule applies to everything below its path, unless a deeper rule overrides it. The default is hidden."""

    by_path: dict[Path, Access] = field(default_factory=dict)  # The keys are real paths.
    symlinks: dict[Path, Path] = field(default_factory=dict)  # Aliases of readable paths, such as /bin.
    packages: frozenset[Path] = frozenset()  # Readable folders that get a writable overlay where possible.
    # "own" is for one command, where the backend can do that. For "shared" it must start in that namespace.
    loopback: Literal["none", "own", "shared"] = "own"
    empties_hidden_files: bool = False  # On Linux they then read as empty, so that `grep -r` does not fail.

    def with_access(self, access: Access, paths: Iterable[Path]) -> "AccessRules":
        return replace(self, by_path=self.by_path | dict.fromkeys(paths, access))

    def with_readable(self, paths: Iterable[Path]) -> "AccessRules":
        """Make paths readable, also by way of the symlinks that they are or go through."""
        targets = {path: real_path(path) for path in paths}
        symlinks = self.symlinks | {path: target for path, target in targets.items() if path != target}
        return replace(self, symlinks=symlinks).with_access(Access.READ, targets.values())

    def with_packages(self, paths: Iterable[Path]) -> "AccessRules":
        """Add package folders by their real paths. One that is writable or explicitly hidden stays so."""
        added = [
            path
            for path in paths
            if self.access_to(path) is not Access.WRITE and self.by_path.get(path) is not Access.HIDDEN
        ]
        return replace(self.with_access(Access.READ, added), packages=self.packages.union(added))

    def writable_paths(self) -> list[Path]:
        return [path for path, access in self.by_path.items() if access is Access.WRITE]

    def restrict_writes(self, allowed: Iterable[Path], root: Path) -> "AccessRules":
        """Make everything in the root read-only, except the `allowed` real paths that are writable now."""
        kept = [path for path in allowed if self.access_to(path) is Access.WRITE]
        revoked = [
            path
            for path in self.writable_paths()
            if path.is_relative_to(root) and not any(map(path.is_relative_to, kept))
        ]
        return self.with_access(Access.READ, revoked).with_access(Access.WRITE, kept)

    def access_to(self, path: Path) -> Access:
        """Return the access to a real path."""
        applicable = (self.by_path[prefix] for prefix in (path, *path.parents) if prefix in self.by_path)
        return next(applicable, Access.HIDDEN)

    def effective(self) -> list[tuple[Path, Access]]:
        """Return the rules for existing paths, parents first, without those that change nothing."""
        rules = []
        for path, access in sorted(self.by_path.items()):
            inherited = self.access_to(path.parent) if path.parents else Access.HIDDEN
            has_effect = access is Access.WRITE or path in self.packages or access is not inherited
            if has_effect and os.path.exists(path):
                rules.append((path, access))
        return rules


def default_rules(root: Path, also_readable: Iterable[Path]) -> AccessRules:
    """Return rules that make the root writable and the system and toolchains readable."""
    packages = expand(CONFIG["packages"])
    toolchains = [
        *packages,
        *expand(CONFIG["toolchains"]),
        *filter(_has_no_credentials, expand(CONFIG["settings"])),
        *_search_path_folders(root),
    ]
    candidates = [*expand(PLATFORM["system"]), *filter(is_safe_to_expose, toolchains), *also_readable]
    readable = [path for path in candidates if not passes_through(root, path)]
    rules = (
        AccessRules()
        .with_access(Access.HIDDEN, map(real_path, expand([*PLATFORM["hidden"], "~"])))
        .with_readable(readable)
        .with_packages(real_path(path) for path in packages if path in readable)
        .with_access(Access.WRITE, [root])
    )
    return _protect_mc_files(rules, root)


def linked_packages(root: Path, folders: Iterable[str]) -> Iterator[Path]:
    """Yield the package folders outside the root that its folders link to, or in which Node looks above it."""
    links = [root / folder / name for folder in {"", *folders} for name in _PACKAGE_FOLDER_NAMES]
    above = [parent / "node_modules" for parent in root.parents]
    for target in map(real_path, filter(os.path.isdir, [*links, *above])):
        # A command can make a link, so the target's own name must say that it holds packages.
        holds_packages = target.name in _PACKAGE_FOLDER_NAMES
        if holds_packages and not target.is_relative_to(root) and is_safe_to_expose(target):
            yield target


def installation_paths(program: Path, root: Path) -> list[Path]:
    """Return the paths that a program needs to read in order to run, when PATH has only a symlink to it."""
    if passes_through(root, program):
        return []
    file = real_path(program)
    packages = [parent for parent in file.parents if parent.name == "node_modules"]
    return list(filter(is_safe_to_expose, [file, *packages, *_enclosing_installations(file.parent)]))


def is_safe_to_expose(path: Path) -> bool:
    """Return False if the path is or contains the home folder, ~/.local or /tmp, which all programs share."""
    shared_folders = (Path.home() / ".local", Path.home(), Path("/tmp"))
    return not any(real_path(shared).is_relative_to(real_path(path)) for shared in shared_folders)


def expand(patterns: Iterable[str]) -> list[Path]:
    """Expand `{a,b}`, variables and `~` as a shell does. A path that is then not absolute is dropped."""
    names = (name for pattern in patterns for name in expand_braces(pattern))
    variables = with_defaults(os.environ)
    return _absolute_paths(Template(name).safe_substitute(variables) for name in names)


def with_defaults(environment: Mapping[str, str]) -> dict[str, str]:
    return {**CONFIG["defaults"], **{name: value for name, value in environment.items() if value}}


def _absolute_paths(names: Iterable[str]) -> list[Path]:
    return [Path(os.path.normpath(name)) for name in map(os.path.expanduser, names) if os.path.isabs(name)]


def _protect_mc_files(rules: AccessRules, root: Path) -> AccessRules:
    """Hide mc's folders, even inside the root. Make read-only the root's files that its config links to."""
    mc_folders = [real_path(make_private_folder(app_folder(kind))) for kind in ("config", "cache", "data")]
    targets = [real_path(file) for file in app_folder("config").iterdir() if file.is_symlink()]
    linked = [file for file in targets if file.is_relative_to(root)]
    # An explicit rule pins each parent folder. Otherwise a command could move one away and replace it.
    parents = [
        parent for path in [*mc_folders, *linked] for parent in path.parents if parent.is_relative_to(root)
    ]
    return (
        rules.with_access(Access.WRITE, parents)
        .with_access(Access.READ, linked)
        .with_access(Access.HIDDEN, mc_folders)
    )


def _has_no_credentials(file: Path) -> bool:
    try:
        text = file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return False
    return not _CREDENTIAL.search(text) and Masker().mask(text) == text


def _search_path_folders(root: Path) -> Iterator[Path]:
    """Yield the folders on PATH and PYTHONPATH, and the installations that their programs belong to."""
    yield from (Path(sys.prefix), Path(sys.base_prefix))
    yield from _absolute_paths(os.environ.get("PYTHONPATH", "").split(os.pathsep))
    for bin_folder in _absolute_paths(os.get_exec_path()):
        if not passes_through(root, bin_folder):
            yield bin_folder
            installations = list(_enclosing_installations(bin_folder))
            yield from installations
            # `npm install -g` and pipx put only symlinks there.
            for link in () if installations else filter(os.path.islink, bin_folder.glob("*")):
                if os.path.isfile(link) and os.access(link, os.X_OK):
                    yield from installation_paths(link, root)


def _enclosing_installations(bin_folder: Path) -> Iterator[Path]:
    python = real_path(bin_folder / "python")  # A venv's is a symlink into another installation.
    for resolved in (real_path(bin_folder), python.parent):
        if any(os.path.exists(resolved.parent / marker) for marker in _INSTALLATION_MARKERS):
            yield resolved.parent

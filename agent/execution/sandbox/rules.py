"""What a sandboxed command may do with each path. Both backends enforce the same rules."""

import os
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path

from indexer.common.filesystem import make_private_folder
from indexer.common.folders import app_folder
from indexer.common.paths import real_path
from indexer.common.secrets.masking import Masker


class Access(Enum):
    HIDDEN = "hidden"
    READ = "read"
    WRITE = "write"  # A folder with this rule of its own cannot itself be moved or deleted.


@dataclass(frozen=True)
class AccessRules:
    """A rule holds for all below its path, down to the next rule. A path that is under no rule is hidden."""

    rules: dict[Path, Access] = field(default_factory=dict)  # By real path.
    links: dict[Path, Path] = field(default_factory=dict)  # Other names of readable paths, such as /bin.

    def granting(self, access: Access, paths: Iterable[Path]) -> "AccessRules":
        return replace(self, rules=self.rules | dict.fromkeys(paths, access))

    def read_only(self) -> "AccessRules":
        return self.granting(
            Access.READ, [path for path, access in self.rules.items() if access is Access.WRITE]
        )

    def writing_only(self, places: Iterable[Path], root: Path) -> "AccessRules":
        """Of what can be written in the root, only these real paths stay so."""
        kept = [place for place in places if self.access_to(place) is Access.WRITE]
        lost = [
            path
            for path, access in self.rules.items()
            if access is Access.WRITE
            and path.is_relative_to(root)
            and not any(map(path.is_relative_to, kept))
        ]
        return self.granting(Access.READ, lost).granting(Access.WRITE, kept)

    def access_to(self, path: Path) -> Access:
        """The access to a real path."""
        return next(
            (self.rules[place] for place in (path, *path.parents) if place in self.rules), Access.HIDDEN
        )

    def in_order(self) -> list[tuple[Path, Access]]:
        """The rules that make a difference now, each after those above it."""
        return [
            (path, access)
            for path, access in sorted(self.rules.items())
            if os.path.exists(path) and (access is Access.WRITE or access is not self._inherited_by(path))
        ]

    def _inherited_by(self, path: Path) -> Access:
        return self.access_to(path.parent) if path.parents else Access.HIDDEN


_PLACES = Path(__file__).with_name("paths.toml")
# Beside a `bin` folder, each of these marks an installation: a venv, a conda environment, Go, Node or a JDK.
_INSTALLATION_MARKS = ("pyvenv.cfg", "conda-meta", "pkg/tool", "include")
_CREDENTIAL = re.compile(r"token|passw|secret|authorization|api.?key|smtppass|https?://[^/\s]+@", re.I)


def layout_for(root: Path, also_readable: Iterable[Path]) -> AccessRules:
    places = tomllib.loads(_PLACES.read_text(encoding="utf-8"))
    platform = places["darwin" if sys.platform == "darwin" else "linux"]
    tools = [
        *_expanded(places["toolchains"]),
        *filter(_holds_no_credential, _expanded(places["settings"])),
        *_on_search_paths(root),
    ]
    named = [*_expanded(platform["system"]), *filter(is_narrow, tools), *also_readable]
    readable = {path: real_path(path) for path in named if not passes_through(root, path)}
    links = {path: target for path, target in readable.items() if path != target}
    layout = AccessRules(links=links).granting(
        Access.HIDDEN, map(real_path, _expanded([*platform["hidden"], "~"]))
    )
    layout = layout.granting(Access.READ, readable.values())
    return _without_own_files(layout.granting(Access.WRITE, [root]), root)


def installation_paths(program: Path, root: Path) -> list[Path]:
    """What a program needs to read of itself, when the PATH has only a link to it."""
    if passes_through(root, program):
        return []
    file = real_path(program)
    packages = [parent for parent in file.parents if parent.name == "node_modules"]
    return list(filter(is_narrow, [file, *packages, *_installations_around(file.parent)]))


def is_narrow(path: Path) -> bool:
    """Whether a folder can be shown whole. The home folder, ~/.local and /tmp hold what other programs keep."""
    shared = (Path.home() / ".local", Path.home(), Path("/tmp"))
    return not any(real_path(place).is_relative_to(real_path(path)) for place in shared)


def passes_through(root: Path, path: Path, most_links: int = 40) -> bool:
    """Whether the way to a path touches the root, where a command could have left a link to a credential."""
    for step in (*reversed(path.parents), path):
        place = real_path(step.parent) / step.name
        if place.is_relative_to(root):
            return True
        if os.path.islink(place) and most_links:
            return passes_through(
                root, place.parent / place.readlink() / path.relative_to(step), most_links - 1
            )
    return False


def _without_own_files(layout: AccessRules, root: Path) -> AccessRules:
    """mc's folders may lie in the root, and its config may be a link to a file there, as among dotfiles."""
    own = [real_path(make_private_folder(app_folder(kind))) for kind in ("config", "cache", "data")]
    linked = [real_path(file) for file in app_folder("config").iterdir() if file.is_symlink()]
    linked = [file for file in linked if file.is_relative_to(root)]
    # Otherwise a command could move a folder above them away, and make its own in that place.
    above = [parent for path in [*own, *linked] for parent in path.parents if parent.is_relative_to(root)]
    return layout.granting(Access.WRITE, above).granting(Access.READ, linked).granting(Access.HIDDEN, own)


def _expanded(names: Iterable[str]) -> list[Path]:
    paths = (os.path.expanduser(os.path.expandvars(name)) for name in names)
    return [Path(os.path.normpath(path)) for path in paths if os.path.isabs(path)]


def _holds_no_credential(file: Path) -> bool:
    try:
        text = file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return False
    return not _CREDENTIAL.search(text) and Masker().mask(text) == text


def _on_search_paths(root: Path) -> Iterator[Path]:
    """The folders in which programs and Python's modules are looked for, and the installations around them."""
    yield from (Path(sys.prefix), Path(sys.base_prefix))
    yield from _expanded(os.environ.get("PYTHONPATH", "").split(os.pathsep))
    for place in _expanded(os.get_exec_path()):
        if passes_through(root, place):
            continue
        yield place
        yield from _installations_around(place)


def _installations_around(place: Path) -> Iterator[Path]:
    for programs in (real_path(place), real_path(place / "python").parent):  # A venv's Python is a link.
        if any(os.path.exists(programs.parent / mark) for mark in _INSTALLATION_MARKS):
            yield programs.parent

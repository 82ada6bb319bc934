"""The layout for one root: the system and the toolchains to read, and mc's own folders to hide."""

import os
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path

from agent.execution.sandbox.layout import Access, Layout
from indexer.base.folders import folder, make_private
from indexer.base.paths import real
from indexer.base.secrets import Masker

_PLACES = Path(__file__).with_name("places.toml")
# Beside a `bin` folder, each of these marks an installation: a venv, a conda environment, Go, Node or a JDK.
_INSTALLATION_MARKS = ("pyvenv.cfg", "conda-meta", "pkg/tool", "include")
_CREDENTIAL = re.compile(r"token|passw|secret|authorization|api.?key|smtppass|https?://[^/\s]+@", re.I)


def layout_for(root: Path, also_readable: Iterable[Path]) -> Layout:
    places = tomllib.loads(_PLACES.read_text(encoding="utf-8"))
    platform = places["darwin" if sys.platform == "darwin" else "linux"]
    tools = [
        *_expanded(places["toolchains"]),
        *filter(_holds_no_credential, _expanded(places["settings"])),
        *_on_search_paths(root),
    ]
    named = [*_expanded(platform["system"]), *filter(is_narrow, tools), *also_readable]
    readable = {path: real(path) for path in named if not leads_through(root, path)}
    links = {path: target for path, target in readable.items() if path != target}
    layout = Layout(links=links).granting(Access.HIDDEN, map(real, _expanded([*platform["hidden"], "~"])))
    layout = layout.granting(Access.READ, readable.values())
    return _without_own_files(layout.granting(Access.WRITE, [root]), root)


def installation_of(program: Path, root: Path) -> list[Path]:
    """What a program needs to read of itself, when the PATH has only a link to it."""
    if leads_through(root, program):
        return []
    file = real(program)
    packages = [parent for parent in file.parents if parent.name == "node_modules"]
    return list(filter(is_narrow, [file, *packages, *_installations_around(file.parent)]))


def is_narrow(path: Path) -> bool:
    """Whether a folder can be shown whole. The home folder, ~/.local and /tmp hold what other programs keep."""
    shared = (Path.home() / ".local", Path.home(), Path("/tmp"))
    return not any(real(place).is_relative_to(real(path)) for place in shared)


def leads_through(root: Path, path: Path, most_links: int = 40) -> bool:
    """Whether the way to a path touches the root, where a command could have left a link to a credential."""
    for step in (*reversed(path.parents), path):
        place = real(step.parent) / step.name
        if place.is_relative_to(root):
            return True
        if os.path.islink(place) and most_links:
            return leads_through(
                root, place.parent / place.readlink() / path.relative_to(step), most_links - 1
            )
    return False


def _without_own_files(layout: Layout, root: Path) -> Layout:
    """mc's folders may lie in the root, and its config may be a link to a file there, as among dotfiles."""
    own = [real(make_private(folder(kind))) for kind in ("config", "cache", "data")]
    linked = [real(file) for file in folder("config").iterdir() if file.is_symlink()]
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
        if leads_through(root, place):
            continue
        yield place
        yield from _installations_around(place)


def _installations_around(place: Path) -> Iterator[Path]:
    for programs in (real(place), real(place / "python").parent):  # A venv's Python is a link.
        if any(os.path.exists(programs.parent / mark) for mark in _INSTALLATION_MARKS):
            yield programs.parent

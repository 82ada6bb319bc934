"""Lets tools write to installed packages and to caches, so that nothing that they leave there later runs outside."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from string import Template
from tempfile import mkdtemp

from agent.execution.sandbox.rules import CONFIG, PLATFORM, Access, AccessRules, expand, with_defaults
from agent.execution.temp_folder import remove_tree
from indexer.common.environment import find_program
from indexer.common.paths import real_path


def tool_variables(environment: Mapping[str, str], has_overlay: bool) -> dict[str, str]:
    """Return the variables that adapt tools to the sandbox."""
    templates = CONFIG["variables"] | PLATFORM["variables"]
    if not has_overlay:
        templates |= CONFIG["variables_without_overlay"]
    return {name: Template(value).substitute(with_defaults(environment)) for name, value in templates.items()}


@dataclass
class _Layer:
    folder: Path  # It contains overlayfs's `upper` and `work`, and the mount point `merged`.
    created_ns: int
    is_in_use: Callable[[], bool]


class Layers:
    """The private layers of overlays, which take the writes to packages and keep them between commands."""

    def __init__(self, parent: Path) -> None:
        self._parent = parent
        self._current: dict[Path, _Layer] = {}
        self._replaced: list[_Layer] = []

    def acquire(self, packages: Iterable[Path], is_running: Callable[[], bool]) -> dict[Path, Path]:
        """Return the layer of each package folder, for a command that uses them while `is_running`."""
        folders = {lower: self._acquire(lower, is_running) for lower in packages if os.path.isdir(lower)}
        for layer in [layer for layer in self._replaced if not layer.is_in_use()]:
            self._replaced.remove(layer)
            remove_tree(layer.folder)
        return folders

    def _acquire(self, lower: Path, is_running: Callable[[], bool]) -> Path:
        old = self._current.get(lower)
        is_usable = old and not _is_stale(old, lower)
        if old and is_usable and not old.is_in_use():
            old.is_in_use = is_running
            return old.folder
        new = self._current[lower] = _Layer(Path(mkdtemp(dir=self._parent)), time.time_ns(), is_running)
        for name in ("upper", "work", "merged"):
            (new.folder / name).mkdir()
        if old:
            self._replaced.append(old)
        # Two overlays cannot share a layer. Unlike shutil, `cp` copies the devices that mark deleted files.
        if old and is_usable:
            program = find_program("cp", Path()) or "/bin/cp"
            subprocess.run([program, "-a", old.folder / "upper", new.folder], env={}, capture_output=True)
        return new.folder


def _is_stale(layer: _Layer, lower: Path) -> bool:
    """Return whether the layer could hide a later change, such as an install outside the sandbox."""
    upper = layer.folder / "upper"
    for folder, _, files in os.walk(upper):
        original = lower / Path(folder).relative_to(upper)
        for name in ("", *files):
            with suppress(OSError):
                if os.lstat(original / name).st_ctime_ns > layer.created_ns:
                    return True
    return False


class Caches:
    """Private caches. Each has links to the installed packages in the user's cache that it replaces."""

    def __init__(self, parent: Path) -> None:
        self._parent = parent
        self._modified_ns: dict[Path, int] | None = None
        self.folder = parent

    def update(self, rules: AccessRules, has_overlay: bool) -> dict[str, str]:
        """Return the variables that point to the caches, which are made anew if the user's packages changed."""
        linked = _readable(rules, [*CONFIG["packages"], *CONFIG["toolchains"], *CONFIG["settings"]])
        parts: list[Path] = []
        for name, patterns in ({} if has_overlay else CONFIG["needs_writing"]).items():
            for folder in _readable(rules, [name]):
                linked.remove(folder)
                parts += [part for pattern in patterns for part in folder.glob(pattern)]
        copied = [part for part in parts if part.is_file() and not part.is_symlink()]
        modified_ns = dict.fromkeys([*linked, *parts], 0) | {file: file.stat().st_mtime_ns for file in copied}
        # A command could have planted symlinks in the old folder, so mc never writes there again.
        is_new = modified_ns != self._modified_ns
        if is_new:
            self.folder = Path(mkdtemp(prefix="c", dir=self._parent))
            self._modified_ns = modified_ns
        variables = {}
        for name, patterns in CONFIG["caches"].items():
            originals = expand(patterns)
            is_shared = bool(originals) and originals[0] in linked
            variables[name] = str(originals[0] if is_shared else self.folder / name)
            for original in originals if is_new and not is_shared else ():
                _fill(self.folder / name, original, modified_ns)
        return variables


def _readable(rules: AccessRules, patterns: list[str]) -> set[Path]:
    existing = filter(os.path.exists, expand(patterns))
    return {path for path in existing if rules.access_to(real_path(path)) is Access.READ}


def _fill(cache: Path, original: Path, modified_ns: dict[Path, int]) -> None:
    """Link to each of the paths that is in `original`, or copy it if it has a modification time."""
    for path in (path for path in modified_ns if path.is_relative_to(original)):
        target = cache / path.relative_to(original)
        if real_path(target) != target:  # It is inside an earlier link, and so is the user's own.
            continue
        with suppress(OSError):
            target.parent.mkdir(parents=True, exist_ok=True)
            if modified_ns[path]:
                shutil.copy2(path, target)
            else:
                target.symlink_to(real_path(path))

"""The private layers of overlays, which take the writes to installed packages and keep them between commands."""

import os
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from agent.execution.temp_folder import remove_tree
from indexer.common.environment import find_program


@dataclass
class _Layer:
    folder: Path  # It contains overlayfs's `upper` and `work`, and the mount point `merged`.
    created_ns: int
    is_in_use: Callable[[], bool]


class Layers:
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

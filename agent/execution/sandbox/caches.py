"""Private caches for tools. Each has links to the installed packages in the user's cache that it replaces."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from agent.execution.sandbox.paths import CONFIG, expand
from agent.execution.sandbox.rules import Access, AccessRules
from indexer.common.paths import real_path


class Caches:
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

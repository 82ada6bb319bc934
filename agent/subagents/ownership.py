"""Which files each helper may change."""

import os
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, islice, product

from agent.errors import ToolError
from agent.execution.sandbox.sandbox import Sandbox
from agent.subagents.globs import Glob
from agent.workspace.files import Files
from indexer.common.globs import expand_braces
from indexer.common.paths import is_within, parents
from indexer.files.tree import WorkingTree

_MOST_GLOBS = 50
_MOST_MOUNTS = 200  # Of each kind. Every one slows a command's start.
_NOT_WORTH_A_MOUNT = ("__pycache__", ".git", ".hg", ".svn", ".jj")


class Owners(dict[str, list[Glob]]):
    """The globs of each helper, by its name. No file belongs to two."""

    @classmethod
    def read(cls, paths: dict[str, list[str]], files: Files) -> "Owners":
        owners = cls()
        for name, texts in paths.items():
            spelled_out = (option for text in texts for option in expand_braces(text.strip()))
            owners[name] = [Glob.read(text, files) for text in islice(spelled_out, _MOST_GLOBS + 1)]
            if len(owners[name]) > _MOST_GLOBS:
                raise ToolError(f"{name} has over {_MOST_GLOBS} paths. Give whole folders.")
        for one, other in combinations(owners, 2):
            for first, second in product(owners[one], owners[other]):
                if first.overlaps(second):
                    raise ToolError(
                        f"The paths overlap: a file could be in both {first.text} ({one}) and {second.text} "
                        f"({other}). No helper was started. Give each file to one helper."
                    )
        return owners

    def owner_of(self, path: str) -> str | None:
        return next((name for name, globs in self.items() if any(glob.matches(path) for glob in globs)), None)

    def paths_of(self, name: str) -> str:
        return ", ".join(glob.text for glob in self[name]) or "no files"


@dataclass(frozen=True)
class Territory:
    """One helper's part, as the executor enforces it."""

    name: str
    owners: Owners
    tree: WorkingTree

    def check_writable(self, path: str) -> None:
        owner = self.owners.owner_of(path)
        if owner != self.name:
            way = (
                f"It belongs to {owner}: use send_message." if owner else "Say in your report what it needs."
            )
            raise ToolError(f"{path} is outside your paths ({self.owners.paths_of(self.name)}). {way}")

    def restrict_sandbox(self, sandbox: Sandbox) -> Sandbox:
        return sandbox.restricted_to(self.tree, self._writable)

    def _writable(self) -> list[str]:
        """A sandbox knows no globs, only whole folders and files that exist. It errs towards allowing less."""
        globs = self.owners[self.name]
        for folder in (glob.base for glob in globs if glob.is_folder):
            place = self.tree.root / folder
            if os.path.realpath(place) == str(place):  # A link may have taken a name on its way.
                with suppress(OSError):
                    place.mkdir(parents=True, exist_ok=True)
        whole = {glob.base for glob in globs if glob.matches(glob.base) and self._is_whole(glob)}
        partial = [glob for glob in globs if glob.base not in whole]
        files = (
            path
            for path in sorted(self.tree.files if partial else ())
            if any(is_within(path, [glob.base]) and glob.matches(path) for glob in partial)
        )
        places = {*whole, *islice(files, _MOST_MOUNTS), *self._build_folders()[:_MOST_MOUNTS]}
        # What lies in a writable folder needs no mount, which would keep it from being renamed.
        return [place for place in places if whole.isdisjoint(parents(place))]

    def _is_whole(self, glob: Glob) -> bool:
        """Whether all that is now at a glob's base is in it."""
        return glob.names[-1:] == (None,) or not os.path.isdir(self.tree.root / glob.base)

    def _build_folders(self) -> list[str]:
        """The ignored folders that are nobody else's, outermost first. Builds and tests write to them."""
        others = [glob for name, globs in self.owners.items() if name != self.name for glob in globs]
        ignored = self.tree.entries() - self.tree.files - set(self.tree.folders)
        return [
            path
            for path in sorted(ignored, key=lambda path: (path.count("/"), path))
            if os.path.basename(path) not in _NOT_WORTH_A_MOUNT
            and os.path.isdir(self.tree.root / path)
            and not any(glob.reaches_into(path) for glob in others)
        ]

"""How a repository's projects run their tests, as their files tell. The table is `runners.toml`."""

import os
import re
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from agent.workspace.files import Files
from indexer.common.paths import parents

_DEEPEST_PROJECT = 3  # Folders below the root.
_MOST_FOLDERS = 300
_MOST_READ = 5  # Files that one row looks into.
_TESTS = re.compile(r"(^|/)(_*tests?_*|testing|specs?|fixtures|testdata)(/|$)", re.I)
_ASIDE = re.compile(
    r"(^|/)(\.|(docs?|examples?|samples?|templates?|tmpl|bench\w*"
    r"|vendor|third_party|node_modules)(/|$))",
    re.I,
)


class _Runner(msgspec.Struct, forbid_unknown_fields=True):
    files: str
    command: str
    contains: str = ""


class _Launcher(msgspec.Struct, forbid_unknown_fields=True):
    command: str
    file: str = ""
    contains: str = ""


class _Table(msgspec.Struct):
    """The rows of each family."""

    runners: dict[str, list[_Runner]]
    launchers: dict[str, list[_Launcher]]


class Runner(NamedTuple):
    """One way to run a project's tests."""

    folder: str
    command: str  # From the table, so no repository chooses its words.
    usual_command: str  # The same with its family's usual launcher, such as npm in place of yarn.
    script: str  # What a package's script of that name runs, in the repository's words.


def find_runners(files: Files, paths: Collection[str], folder: str) -> list[Runner]:
    """The runners of `folder` and those above it, nearest first. Then other projects that these do not cover."""
    projects = _Projects(files, paths)
    around = [folder, *parents(folder)]
    above = [place for place in around if not _TESTS.search(place)]
    found = {place: projects.runners_in(place) for place in above}
    others = sorted(projects.folders - set(around), key=lambda place: (place.count("/"), place))
    for place in others[:_MOST_FOLDERS]:
        covered = {family for parent in parents(place) for family in found.get(parent, ())}
        found[place] = projects.runners_in(place, but=covered)
    return [runner for runners in found.values() for runner in runners.values()]


class _Projects:
    def __init__(self, files: Files, paths: Collection[str]) -> None:
        self._files = files
        self._inside: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._inside[os.path.dirname(path)].append(path)
        self.folders = {
            place
            for place in self._inside
            if place.count("/") < _DEEPEST_PROJECT and not (_TESTS.search(place) or _ASIDE.search(place))
        }

    def runners_in(self, folder: str, but: Collection[str] = ()) -> dict[str, Runner]:
        """By family."""
        firsts = {
            family: next(self._fitting(folder, family), None)
            for family in _table().runners
            if family not in but
        }
        return {family: runner for family, runner in firsts.items() if runner}

    def _fitting(self, folder: str, family: str) -> Iterator[Runner]:
        for row in _table().runners[family]:
            for path in islice(self._matching(folder, row.files), _MOST_READ):
                if found := self._search(path, row.contains):
                    command = _command(row, self._launcher(folder, family))
                    usual_command = _command(row, _launchers(family)[-1].command)
                    yield Runner(folder, command, usual_command, found.groupdict().get("script", ""))

    def _matching(self, folder: str, globs: str) -> Iterator[str]:
        for glob in globs.split():
            subfolder, name = os.path.split(glob)
            inside = self._inside.get(os.path.join(folder, subfolder).rstrip("/"), ())
            yield from sorted(path for path in inside if fnmatchcase(os.path.basename(path).lower(), name))

    def _launcher(self, folder: str, family: str) -> str:
        *rows, default = _launchers(family)
        for place in (folder, *parents(folder)):
            for row in rows:
                path = os.path.join(place, row.file)
                if os.path.exists(self._files.root / path) and self._search(path, row.contains):
                    return row.command.format(file=os.path.relpath(path, folder or "."))
        return default.command

    def _search(self, path: str, pattern: str) -> re.Match[str] | None:
        lines = self._files.lines(path) if pattern else None
        return re.search(pattern, "\n".join(lines or ()), re.M)


def _launchers(family: str) -> list[_Launcher]:
    """The last is the usual one."""
    return _table().launchers.get(family, [_Launcher("")])


def _command(row: _Runner, launcher: str) -> str:
    """In its shorter spelling, where it has one."""
    command = row.command.format(launcher=launcher).strip()
    return re.sub(r"^npm run test$", "npm test", command).replace(" run python -m pytest", " run pytest")


@cache
def _table() -> _Table:
    text = Path(__file__).with_name("runners.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), _Table)

"""Detects the test commands of a repository's projects from their files, by the rules in `runners.toml`."""

import os
import re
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

_MAX_PROJECT_DEPTH = 3  # Folders below the root.
_MAX_FOLDERS = 300
_MAX_FILES_PER_RULE = 5
_TEST_FOLDER = re.compile(r"(^|/)(_*tests?_*|testing|specs?|fixtures|testdata)(/|$)", re.I)
_AUXILIARY_FOLDER = re.compile(
    r"(^|/)(\.|(docs?|examples?|samples?|templates?|tmpl|bench\w*"
    r"|vendor|third_party|node_modules)(/|$))",
    re.I,
)


class _RunnerRule(msgspec.Struct, forbid_unknown_fields=True):
    files: str
    command: str
    contains: str = ""


class _LauncherRule(msgspec.Struct, forbid_unknown_fields=True):
    command: str
    file: str = ""
    contains: str = ""


class _RunnerRules(msgspec.Struct):
    """The rules of each ecosystem, such as `python`."""

    runners: dict[str, list[_RunnerRule]]
    launchers: dict[str, list[_LauncherRule]]


class Runner(NamedTuple):
    """One way to run a project's tests."""

    folder: str
    command: str  # Comes from the rules, so a repository cannot inject text into it.
    fallback_command: str  # The same command with the default launcher, such as npm instead of yarn.
    script: str  # The body of the package script that the command runs. Untrusted.


def find_runners(files: Files, paths: Collection[str], folder: str) -> list[Runner]:
    """Return the runners of `folder` and its parents, nearest first, then those of projects they do not cover."""
    projects = _Projects(files, paths)
    enclosing = [folder, *parents(folder)]
    found = {
        directory: projects.runners_in(directory)
        for directory in enclosing
        if not _TEST_FOLDER.search(directory)
    }
    others = sorted(projects.folders - set(enclosing), key=lambda path: (path.count("/"), path))
    for directory in others[:_MAX_FOLDERS]:
        covered = {ecosystem for parent in parents(directory) for ecosystem in found.get(parent, ())}
        found[directory] = projects.runners_in(directory, skip=covered)
    return [runner for runners in found.values() for runner in runners.values()]


class _Projects:
    def __init__(self, files: Files, paths: Collection[str]) -> None:
        self._files = files
        self._paths_by_folder: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._paths_by_folder[os.path.dirname(path)].append(path)
        self.folders = {
            directory
            for directory in self._paths_by_folder
            if directory.count("/") < _MAX_PROJECT_DEPTH
            and not (_TEST_FOLDER.search(directory) or _AUXILIARY_FOLDER.search(directory))
        }

    def runners_in(self, folder: str, skip: Collection[str] = ()) -> dict[str, Runner]:
        """Return the first matching runner of each ecosystem."""
        runners = {
            ecosystem: next(self._matching_runners(folder, ecosystem), None)
            for ecosystem in _load_rules().runners
            if ecosystem not in skip
        }
        return {ecosystem: runner for ecosystem, runner in runners.items() if runner}

    def _matching_runners(self, folder: str, ecosystem: str) -> Iterator[Runner]:
        for rule in _load_rules().runners[ecosystem]:
            for path in islice(self._matching_paths(folder, rule.files), _MAX_FILES_PER_RULE):
                if found := self._search(path, rule.contains):
                    command = _command(rule, self._launcher(folder, ecosystem))
                    fallback_command = _command(rule, _launchers(ecosystem)[-1].command)
                    yield Runner(folder, command, fallback_command, found.groupdict().get("script", ""))

    def _matching_paths(self, folder: str, globs: str) -> Iterator[str]:
        for glob in globs.split():
            subfolder, name = os.path.split(glob)
            paths = self._paths_by_folder.get(os.path.join(folder, subfolder).rstrip("/"), ())
            yield from sorted(path for path in paths if fnmatchcase(os.path.basename(path).lower(), name))

    def _launcher(self, folder: str, ecosystem: str) -> str:
        *rules, default = _launchers(ecosystem)
        for directory in (folder, *parents(folder)):
            for rule in rules:
                path = os.path.join(directory, rule.file)
                if os.path.exists(self._files.root / path) and self._search(path, rule.contains):
                    return rule.command.format(file=os.path.relpath(path, folder or "."))
        return default.command

    def _search(self, path: str, pattern: str) -> re.Match[str] | None:
        lines = self._files.lines(path) if pattern else None
        return re.search(pattern, "\n".join(lines or ()), re.M)


def _launchers(ecosystem: str) -> list[_LauncherRule]:
    """Return an ecosystem's launchers. The last one is the default."""
    return _load_rules().launchers.get(ecosystem, [_LauncherRule("")])


def _command(rule: _RunnerRule, launcher: str) -> str:
    """Return the rule's command, in its short form if it has one."""
    command = rule.command.format(launcher=launcher).strip()
    return re.sub(r"^npm run test$", "npm test", command).replace(" run python -m pytest", " run pytest")


@cache
def _load_rules() -> _RunnerRules:
    return msgspec.toml.decode(Path(__file__).with_name("runners.toml").read_bytes(), type=_RunnerRules)

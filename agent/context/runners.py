"""Detects the test commands of a repository's projects from their files, by the rules in `runners.toml`."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from functools import cache
from itertools import islice, product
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


class _Rule(msgspec.Struct, forbid_unknown_fields=True):
    command: str
    files: str = ""  # Of a runner.
    file: str = ""  # Of a launcher.
    contains: str = ""


class Runner(NamedTuple):
    """One way to run a project's tests."""

    folder: str
    command: str  # Comes from the rules, so a repository cannot inject text into it.
    fallback_command: str  # The same command with the default launcher, such as npm instead of yarn.
    script: str  # The body of the package script that the command runs. Untrusted.


def find_runners(files: Files, paths: Collection[str], folder: str) -> list[Runner]:
    """Return the runners of `folder` and its parents, nearest first, then those of projects they do not cover."""
    by_folder = defaultdict(list)
    for path in paths:
        by_folder[os.path.dirname(path)].append(path)
    enclosing = [directory for directory in (folder, *parents(folder)) if not _TEST_FOLDER.search(directory)]
    others = filter(_may_hold_project, by_folder.keys() - set(enclosing))
    found: dict[tuple[str, str], Runner] = {}
    for directory in enclosing + sorted(others, key=lambda path: (path.count("/"), path))[:_MAX_FOLDERS]:
        covering = [] if directory in enclosing else list(parents(directory))
        for ecosystem in _load_rules()["runners"]:
            is_covered = any((parent, ecosystem) in found for parent in covering)
            if not is_covered and (runner := _first_runner(files, by_folder, directory, ecosystem)):
                found[directory, ecosystem] = runner
    return list(found.values())


def _may_hold_project(folder: str) -> bool:
    is_auxiliary = _TEST_FOLDER.search(folder) or _AUXILIARY_FOLDER.search(folder)
    return folder.count("/") < _MAX_PROJECT_DEPTH and not is_auxiliary


def _first_runner(
    files: Files, by_folder: dict[str, list[str]], folder: str, ecosystem: str
) -> Runner | None:
    *launchers, default = _load_rules()["launchers"].get(ecosystem, [_Rule("")])
    for rule in _load_rules()["runners"][ecosystem]:
        for path in islice(_matching_paths(by_folder, folder, rule.files), _MAX_FILES_PER_RULE):
            if found := _search(files, path, rule.contains):
                launcher = _nearest_launcher(files, folder, launchers) or default.command
                script = found.groupdict().get("script", "")
                return Runner(folder, _command(rule, launcher), _command(rule, default.command), script)
    return None


def _matching_paths(by_folder: dict[str, list[str]], folder: str, globs: str) -> Iterator[str]:
    for subfolder, name in map(os.path.split, globs.split()):
        paths = by_folder.get(os.path.join(folder, subfolder).rstrip("/"), ())
        yield from sorted(path for path in paths if fnmatchcase(os.path.basename(path).lower(), name))


def _nearest_launcher(files: Files, folder: str, rules: list[_Rule]) -> str:
    for directory, rule in product((folder, *parents(folder)), rules):
        path = os.path.join(directory, rule.file)
        if os.path.exists(files.root / path) and _search(files, path, rule.contains):
            return rule.command.format(file=os.path.relpath(path, folder or "."))
    return ""


def _search(files: Files, path: str, pattern: str) -> re.Match[str] | None:
    lines = files.lines(path) if pattern else None
    return re.search(pattern, "\n".join(lines or ()), re.M)


def _command(rule: _Rule, launcher: str) -> str:
    """Return the rule's command, in its short form if it has one."""
    command = rule.command.format(launcher=launcher).strip()
    return re.sub(r"^npm run test$", "npm test", command).replace(" run python -m pytest", " run pytest")


@cache
def _load_rules() -> dict[str, dict[str, list[_Rule]]]:
    """Return the runners and the launchers of each ecosystem. Its last launcher is the default."""
    data = Path(__file__).with_name("runners.toml").read_bytes()
    return msgspec.toml.decode(data, type=dict[str, dict[str, list[_Rule]]])

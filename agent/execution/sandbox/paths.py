"""Loads `paths.toml`, and expands the paths and variables in it."""

import os
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from string import Template

CONFIG = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
PLATFORM = CONFIG["darwin" if sys.platform == "darwin" else "linux"]


def expand(patterns: Iterable[str]) -> list[Path]:
    """Expand `{a,b}`, variables and `~` as a shell does. A path that is then not absolute is dropped."""
    names = (name for pattern in patterns for name in _expand_braces(pattern))
    variables = _with_defaults(os.environ)
    return absolute_paths(Template(name).safe_substitute(variables) for name in names)


def absolute_paths(names: Iterable[str]) -> list[Path]:
    return [Path(os.path.normpath(name)) for name in map(os.path.expanduser, names) if os.path.isabs(name)]


def tool_variables(environment: Mapping[str, str], has_overlay: bool) -> dict[str, str]:
    """Return the variables that adapt tools to the sandbox."""
    variables = _with_defaults(environment)
    templates = (
        CONFIG["variables"]
        | PLATFORM["variables"]
        | ({} if has_overlay else CONFIG["variables_without_overlay"])
    )
    return {name: Template(value).substitute(variables) for name, value in templates.items()}


def _with_defaults(environment: Mapping[str, str]) -> dict[str, str]:
    return {**CONFIG["defaults"], **{name: value for name, value in environment.items() if value}}


def _expand_braces(pattern: str) -> Iterator[str]:
    if braces := re.search(r"\{(.*?)\}", pattern):
        for choice in braces[1].split(","):
            yield from _expand_braces(pattern.replace(braces[0], choice, 1))
    else:
        yield pattern

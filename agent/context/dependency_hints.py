"""Hints that point the model to a dependency's source, for a traceback or an unknown name."""

import re

from agent import prompts
from agent.workspace.sources import SourceFiles
from indexer.common.source_names import DEPENDENCIES
from indexer.sources.types import DependencyDefinition

_FRAME = re.compile(
    r"""
    File\ "(?P<quoted>[^"\n]{1,500})",\ line\ (?P<quoted_line>\d{1,7})
    | (?<![\w./@+~!-]) (?P<path>[\w./@+~!-]{1,500}+) (?<=\.py|\.js|\.ts|\.go|\.rs|cjs|mjs|jsx|tsx) : (?P<line>\d{1,7})
    """,
    re.VERBOSE,
)
_DEPENDENCY_PATH = re.compile(r"-packages/|node_modules/|/mod/|/registry/src/|/git/checkouts/")
# Warnings are not failures, and standard libraries are not indexed.
_IGNORED_LINE = re.compile(
    r"(?i:warning)\b|/src/(runtime|testing)/|/rustc/|/python3[\d.]*/(?![\w-]+-packages/)"
)


def traceback_hint(text: str, sources: SourceFiles) -> str:
    """Return a hint if the innermost frame is in a dependency. Outer frames often belong to the test runner."""
    if not _DEPENDENCY_PATH.search(text):
        return ""
    lines = (line for line in text.split("\n") if not _IGNORED_LINE.search(line))
    matches = (match for line in lines for match in _FRAME.finditer(line))
    frames = [(match["quoted"] or match["path"], match["quoted_line"] or match["line"]) for match in matches]
    if not frames:
        return ""
    in_python = [frame for frame in frames if frame[0].endswith(".py")]
    path, line = in_python[-1] if in_python else frames[0]
    found = sources.find(f"{DEPENDENCIES}:{path}") if _DEPENDENCY_PATH.search(path) else None
    if found is None:
        return ""
    location = f"{found.label}:{line}"
    return prompts.FAILED_IN_DEPENDENCY.format(package=found.package, location=location, source=DEPENDENCIES)


def definition_hint(name: str, definitions: list[DependencyDefinition], on_disk: bool = False) -> str:
    """Return a hint that lists where dependencies define a name. `on_disk` gives absolute paths, for MCP clients."""
    if not definitions:
        return ""
    locations = ", ".join(
        f"{found.file if on_disk else found.label}:{line} ({found.package})" for found, line in definitions
    )
    return prompts.DEFINED_IN_DEPENDENCY.format(name=name, locations=locations, source=DEPENDENCIES)

"""Tells the model where to look when a traceback or a name leads into a dependency."""

import re

from agent.workspace.sources import SourceFiles
from indexer.api import Lead
from indexer.common.source_names import DEPENDENCIES

_FRAME = re.compile(
    r"""
    File\ "(?P<quoted>[^"\n]{1,500})",\ line\ (?P<quoted_line>\d{1,7})
    | (?<![\w./@+~!-]) (?P<path>[\w./@+~!-]{1,500}+) (?<=\.py|\.js|\.ts|\.go|\.rs|cjs|mjs|jsx|tsx) : (?P<line>\d{1,7})
    """,
    re.VERBOSE,
)
_INSTALLED = re.compile(r"-packages/|node_modules/|/mod/|/registry/src/|/git/checkouts/")
# A warning is no failure, and nobody searches a language's own library here.
_NO_CAUSE = re.compile(r"(?i:warning)\b|/src/(runtime|testing)/|/rustc/|/python3[\d.]*/(?![\w-]+-packages/)")


def traceback_hint(text: str, sources: SourceFiles) -> str:
    """Only the innermost frame counts: a test runner's own frames are in every traceback."""
    if not _INSTALLED.search(text):
        return ""
    lines = (line for line in text.split("\n") if not _NO_CAUSE.search(line))
    frames = [frame for line in lines for frame in _FRAME.finditer(line)]
    if not frames:
        return ""
    in_python = [frame for frame in frames if _path_of(frame).endswith(".py")]
    innermost = in_python[-1] if in_python else frames[0]
    path = _path_of(innermost)
    place = sources.find(f"{DEPENDENCIES}:{path}") if _INSTALLED.search(path) else None
    if place is None:
        return ""
    line = innermost["quoted_line"] or innermost["line"]
    return (
        f"[mc] This failed inside {place.package}, at {place.label}:{line}. "
        f'read_file takes that path, and searches take source="{DEPENDENCIES}".'
    )


def definition_hint(name: str, leads: list[Lead], on_disk: bool = False) -> str:
    """For a name that the repository does not define. A reader with tools of its own needs the paths `on_disk`."""
    if not leads:
        return ""
    places = ", ".join(
        f"{place.file if on_disk else place.label}:{line} ({place.package})" for place, line in leads
    )
    return f'A dependency defines `{name}`: {places}. Call again with source="{DEPENDENCIES}".'


def _path_of(frame: re.Match[str]) -> str:
    return frame["quoted"] or frame["path"]

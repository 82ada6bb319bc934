"""Parses a bare `mc` and simple `mc search` or `mc refs` lines, since importing typer takes longer than a search."""

import re
from typing import Any

from cli.invocation import AgentOptions, Invocation
from cli.process import is_interactive

# Values that are certainly valid. Any other value is left to typer.
_NUMBER = "[1-9][0-9]{0,5}"
_TEXT = "[^-].*"

# Each flag maps to its parameter, and each option to its parameter and the pattern of its value.
_FORMAT_FLAGS = {"--json": "as_json", "-l": "files_only", "--vimgrep": "vimgrep"}
_FILTERS = {"--path": ("paths", _TEXT), "--exclude": ("excludes", _TEXT)}
_FLAGS = {
    "search": _FORMAT_FLAGS | {"--explain": "explain"},
    "refs": _FORMAT_FLAGS | {"--callees": "callees"},
}
_OPTIONS = {
    "search": {
        **_FILTERS,
        "-k": ("limit", _NUMBER),
        "--lang": ("language", _TEXT),
        "--source": ("source", _TEXT),
        "--mode": ("mode", "hybrid|keyword|vector"),
    },
    "refs": {**_FILTERS, "--depth": ("depth", _NUMBER), "--limit": ("limit", _NUMBER)},
}


def parse_without_typer(arguments: list[str]) -> Invocation | None:
    """Parse a simple command line, or return None to leave it to typer."""
    match arguments:
        case [] | ["chat"] if is_interactive():
            from cli.chat.launch import launch_chat

            return Invocation("", launch_chat, {"options": AgentOptions(), "request": ""})
        case ["search" | "refs" as command, *rest]:
            directory = ""
        case ["-C", directory, "search" | "refs" as command, *rest] if not directory.startswith("-"):
            pass
        case _:
            return None
    from cli.commands.run_search import run_refs, run_search

    match command, _parse_arguments(command, rest):
        case "search", (query, options) if query:
            return Invocation(directory, run_search, {"query": query, **options})
        case "refs", ([name], options):
            return Invocation(directory, run_refs, {"name": name, **options})
    return None


def _parse_arguments(command: str, arguments: list[str]) -> tuple[list[str], dict[str, Any]] | None:
    """Return the positional arguments and the options by parameter name, or None for anything unusual."""
    positional: list[str] = []
    options: dict[str, Any] = {}
    words = iter(arguments)
    for word in words:
        name, equals, attached = word.partition("=") if word.startswith("--") else (word, "", "")
        if word in _FLAGS[command]:
            options[_FLAGS[command][word]] = True
        elif name in _OPTIONS[command]:
            parameter, pattern = _OPTIONS[command][name]
            value = attached if equals else next(words, "")
            if not re.fullmatch(pattern, value):
                return None
            if name in _FILTERS:
                options.setdefault(parameter, []).append(value)
            else:
                options[parameter] = int(value) if pattern == _NUMBER else value
        elif word == "--":
            positional.extend(words)
        elif word == "-" or not word.startswith("-"):
            positional.append(word)
        else:
            return None
    return positional, options

"""Reads a plain `mc`, or a usual `mc search` or `mc refs`, since importing typer takes longer than a search."""

import os
import re
from typing import Any

from cli.invocation import Invocation

# The values that need no closer look.
_NUMBER = "[1-9][0-9]{0,5}"
_TEXT = "[^-].*"

# Each command's flags and options, with their parameters.
_FORMS = {"--json": "as_json", "-l": "files_only", "--vimgrep": "vimgrep"}
_FILTERS = {"--path": ("paths", _TEXT), "--exclude": ("excludes", _TEXT)}
_FLAGS = {"search": _FORMS | {"--explain": "explain"}, "refs": _FORMS | {"--callees": "callees"}}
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


def read_usual_line(arguments: list[str]) -> Invocation | None:
    """None leaves the line to typer."""
    match arguments:
        case [] | ["chat"] if os.isatty(0) and os.isatty(1):
            from cli.terminal.chat.opening import hold_chat
            from cli.terminal.options import AgentOptions

            return Invocation("", hold_chat, {"options": AgentOptions(), "request": ""})
        case ["search" | "refs" as command, *rest]:
            directory = ""
        case ["-C", directory, "search" | "refs" as command, *rest] if not directory.startswith("-"):
            pass
        case _:
            return None
    match command, _read_words(command, rest):
        case "search", (query, options) if query:
            from cli.search import run_search

            return Invocation(directory, run_search, {"query": query, **options})
        case "refs", ([name], options):
            from cli.refs import run_refs

            return Invocation(directory, run_refs, {"name": name, **options})
    return None


def _read_words(command: str, arguments: list[str]) -> tuple[list[str], dict[str, Any]] | None:
    """The operands, and the options by parameter."""
    operands: list[str] = []
    options: dict[str, Any] = {}
    words = iter(arguments)
    for word in words:
        name, equals, attached = word.partition("=")
        if word in _FLAGS[command]:
            options[_FLAGS[command][word]] = True
        elif name in _OPTIONS[command]:
            parameter, usual = _OPTIONS[command][name]
            value = attached if equals else next(words, "")
            if not re.fullmatch(usual, value):
                return None
            if name in _FILTERS:
                options.setdefault(parameter, []).append(value)
            else:
                options[parameter] = int(value) if usual == _NUMBER else value
        elif word == "--":
            operands.extend(words)
        elif word == "-" or not word.startswith("-"):
            operands.append(word)
        else:
            return None
    return operands, options

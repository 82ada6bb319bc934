"""The entry point: read the command line, run one command, and turn any failure into a message."""

import os
import re
import sys
from typing import NoReturn

from cli.invocation import Invocation
from cli.process import discard_output, prepare_streams, starting_up, unwind_on_signals
from cli.views.plain import warn
from indexer.base.errors import McError, UsageError, describe_error

# The usual options of `mc search`: each one's parameter, and the values that need no closer look.
_SEARCH_FLAGS = {"--json": "as_json", "--explain": "explain", "-l": "files_only", "--vimgrep": "vimgrep"}
_SEARCH_OPTIONS = {
    "-k": ("limit", "[1-9][0-9]{0,5}"),
    "--path": ("paths", "[^-].*"),
    "--exclude": ("excludes", "[^-].*"),
    "--lang": ("language", "[^-].*"),
    "--mode": ("mode", "hybrid|keyword|vector"),
}
_REPEATABLE = {"paths", "excludes"}


def main() -> NoReturn:
    prepare_streams()
    unwind_on_signals()
    sys.exit(run(sys.argv[1:]))


def run(arguments: list[str]) -> int:
    try:
        with starting_up():
            invocation = _prepare(arguments)
        status = invocation.command(**invocation.arguments)
        sys.stdout.flush()
        return status or 0
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `mc search … | head`.
        discard_output()
        return 0
    except (McError, OSError) as error:
        warn(f"mc: {describe_error(error)}")
        return 2 if isinstance(error, UsageError) else 1


def plain_search(arguments: list[str]) -> Invocation | None:
    """Reads a usual `mc search`, since importing typer takes longer than searching. None leaves it to typer."""
    from cli.search import run_search

    match arguments:
        case ["search", *rest]:
            directory = ""
        case ["-C", directory, "search", *rest] if not directory.startswith("-"):
            pass
        case _:
            return None
    query: list[str] = []
    given: dict[str, object] = {"query": query}
    lists: dict[str, list[str]] = {}
    words = iter(rest)
    for word in words:
        name, equals, attached = word.partition("=")
        if word in _SEARCH_FLAGS:
            given[_SEARCH_FLAGS[word]] = True
        elif name in _SEARCH_OPTIONS:
            parameter, usual = _SEARCH_OPTIONS[name]
            value = attached if equals else next(words, "")
            if not re.fullmatch(usual, value):
                return None
            if parameter in _REPEATABLE:
                lists.setdefault(parameter, []).append(value)
            else:
                given[parameter] = int(value) if name == "-k" else value
        elif word == "--":
            query.extend(words)
        elif word == "-" or not word.startswith("-"):
            query.append(word)
        else:
            return None
    return Invocation(directory, run_search, given | lists) if query else None


def _prepare(arguments: list[str]) -> Invocation:
    """Reads the line and enters its folder."""
    try:
        invocation = plain_search(arguments) or _parse(arguments)
        if invocation.directory:
            _enter(invocation.directory)
    except (McError, OSError) as error:
        from cli.app import asks_for_events
        from cli.commands.asking import print_failed_turn

        if asks_for_events(arguments):
            print_failed_turn(describe_error(error))
        raise
    return invocation


def _parse(arguments: list[str]) -> Invocation:
    from cli.app import parse

    return parse(arguments)


def _enter(directory: str) -> None:
    if not os.path.isdir(directory):
        raise UsageError(f"{directory} is not a folder. Give -C one that exists.")
    os.chdir(directory)

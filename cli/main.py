"""The entry point: read the command line, run one command, and turn any failure into a message."""

import os
import sys
from typing import NoReturn

from cli.invocation import Invocation
from cli.process import discard_output, prepare_streams, starting_up, unwind_on_signals
from cli.shortcut import read_usual_line
from cli.views.plain import warn
from indexer.common.errors import McError, UsageError, describe_error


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


def _prepare(arguments: list[str]) -> Invocation:
    """Reads the line and enters its folder."""
    try:
        invocation = read_usual_line(arguments) or _parse(arguments)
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

"""The entry point: parse the command line, run one command, and turn any failure into a message."""

import os
import sys
from typing import NoReturn

from cli.invocation import Invocation
from cli.process import discard_output, exit_on_termination, gc_paused, on_termination, prepare_streams
from cli.render.plain import warn
from cli.shortcut import parse_without_typer
from indexer.common.environment import drop_relative_search_paths
from indexer.common.errors import McError, UsageError, describe_error


def main() -> NoReturn:
    drop_relative_search_paths()
    prepare_streams()
    exit_on_termination()
    status = run(sys.argv[1:])
    on_termination(os._exit)  # Raising during the interpreter's shutdown would print a traceback.
    sys.exit(status)


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit status."""
    try:
        with gc_paused():
            invocation = _parse_and_chdir(arguments)
        status = invocation.command(**invocation.arguments)
        sys.stdout.flush()
        return status or 0
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `mc search … | head`.
        discard_output()
        return 0
    except (McError, OSError) as error:
        warn(f"mc: {describe_error(_output_error() or error)}")
        return 2 if isinstance(error, UsageError) else 1


def _output_error() -> OSError | None:
    """Return the error of writing to standard output, as on a full disk, with the stream's name added."""
    try:
        sys.stdout.flush()
    except OSError as error:
        discard_output()
        if not isinstance(error, BrokenPipeError):
            return OSError(error.errno, error.strerror, "standard output")
    return None


def _parse_and_chdir(arguments: list[str]) -> Invocation:
    try:
        invocation = parse_without_typer(arguments) or _parse_with_typer(arguments)
        if invocation.directory:
            if not os.path.isdir(invocation.directory):
                raise UsageError(f"{invocation.directory} is not a folder. Give -C one that exists.")
            os.chdir(invocation.directory)
    except (McError, OSError) as error:
        _report_as_json_events(arguments, error)
        raise
    return invocation


def _parse_with_typer(arguments: list[str]) -> Invocation:
    from cli.commands.app import parse

    return parse(arguments)


def _report_as_json_events(arguments: list[str], error: McError | OSError) -> None:
    """Print `error` and `done` events for `mc ask --json`, whose output must always end with `done`."""
    from cli.commands.app import is_ask_json

    if not is_ask_json(arguments):
        return
    from cli.render.json_events import JsonView

    try:
        JsonView().finish("error", describe_error(error))
    except BrokenPipeError:  # The original error is the one to report.
        discard_output()

"""Runs one command in this process, and turns any failure into a message."""

import os
import sys
from collections.abc import Callable

from cli.invocation import AgentOptions, Invocation
from cli.process import (
    discard_output,
    exit_on_termination,
    gc_paused,
    is_interactive,
    on_termination,
    prepare_streams,
)
from cli.render.plain import warn
from indexer.common.environment import drop_relative_search_paths
from indexer.common.errors import McError, UsageError, describe_error


def run(get_invocation: Callable[[], Invocation]) -> int:
    """Set up the process, run a command and return its exit status."""
    drop_relative_search_paths()
    prepare_streams()
    exit_on_termination()
    try:
        with gc_paused():
            invocation = get_invocation()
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
    finally:
        on_termination(os._exit)  # Raising during the interpreter's shutdown would print a traceback.


def parse_and_chdir(arguments: list[str]) -> Invocation:
    if not arguments and is_interactive():  # The input line appears sooner without typer's import.
        from cli.chat.launch import launch_chat

        return Invocation("", launch_chat, {"options": AgentOptions(), "request": ""})
    from cli.commands.app import parse

    try:
        invocation = parse(arguments)
        if invocation.directory:
            if not os.path.isdir(invocation.directory):
                raise UsageError(f"{invocation.directory} is not a folder. Give -C one that exists.")
            os.chdir(invocation.directory)
    except (McError, OSError) as error:
        _report_as_json_events(arguments, error)
        raise
    return invocation


def _output_error() -> OSError | None:
    """Return the error of writing to standard output, as on a full disk, with the stream's name added."""
    try:
        sys.stdout.flush()
    except OSError as error:
        discard_output()
        if not isinstance(error, BrokenPipeError):
            return OSError(error.errno, error.strerror, "standard output")
    return None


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

"""The entry point: parse, run one command, and turn any failure into one line."""

import importlib
import io
import os
import signal
import sys
from typing import NoReturn

from cli.arguments import build_parser
from cli.views.plain import warn
from indexer.base.errors import McError, UsageError


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    for ending in (signal.SIGTERM, signal.SIGHUP):  # Unwind, so that running commands are stopped too.
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    sys.exit(_run())


def _run() -> int:
    parser = build_parser()
    arguments = parser.parse_args()
    if arguments.command is None and not (os.isatty(0) and os.isatty(1)):
        parser.print_help()
        return 0
    if arguments.command is None:
        arguments = parser.parse_args([*sys.argv[1:], "chat"])
    try:
        if arguments.directory:
            if not os.path.isdir(arguments.directory):
                raise UsageError(f"{arguments.directory} is not a folder. Give -C one that exists.")
            os.chdir(arguments.directory)
        module = importlib.import_module(f"cli.commands.{arguments.module}")  # Only now: imports cost time.
        status: int | None = getattr(module, arguments.command)(arguments)
        sys.stdout.flush()
        return status or 0
    except McError as error:
        warn(f"mc: {error}")
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `mc search … | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1 if arguments.command == "ask" else 0  # A turn was cut short.
    except OSError as error:
        warn(f"mc: {error.filename or 'the system reports'}: {error.strerror or error}.")
        return 1

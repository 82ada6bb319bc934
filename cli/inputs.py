"""What the user typed or piped, as the lower layers want it."""

import os
import re
import select
import sys
from pathlib import Path

from cli.views.plain import warn
from indexer.base.errors import UsageError
from indexer.base.text import decode, encodable, is_binary

LARGEST_INPUT = 2_000_000
_SILENT_PIPE_SECONDS = 3


def text_argument(words: list[str]) -> str:
    return read_standard_input() if words == ["-"] else encodable(" ".join(words))


def read_standard_input() -> str:
    data = sys.stdin.buffer.read(LARGEST_INPUT + 1) if sys.stdin else b""
    if len(data) > LARGEST_INPUT:
        raise UsageError(
            f"Standard input is over the limit of {LARGEST_INPUT:,} bytes. Pipe less, with `tail`."
        )
    if is_binary(data):
        raise UsageError("Standard input is binary. Pipe text.")
    return decode(data).text if data else ""


def piped_input() -> str:
    """A program that starts mc may leave a pipe open with nothing to say, so the wait is short."""
    if not sys.stdin or sys.stdin.isatty():
        return ""
    if not select.select([sys.stdin], [], [], 0.3)[0]:
        warn(f"Waiting {_SILENT_PIPE_SECONDS} s for piped input. To skip this, add `</dev/null`.")
        if not select.select([sys.stdin], [], [], _SILENT_PIPE_SECONDS)[0]:
            warn(
                "Nothing came, so nothing is attached. For a slow command, save its output and use `< FILE`."
            )
            return ""
    return read_standard_input()


def real_path(name: str | Path) -> Path:
    """Unlike `Path`'s own methods, this does not raise on `~nobody` or a loop of links."""
    return Path(os.path.realpath(os.path.expanduser(name)))


def relative_path(root: Path, name: str, follow_link: bool = True) -> str:
    """A path from the current folder, or failing that from the root, as results print it."""
    given = Path(os.path.expanduser(name))
    if not os.path.lexists(given) and os.path.lexists(root / given):
        given = root / given
    path = real_path(given) if follow_link or given.is_dir() else real_path(given.parent) / given.name
    if not path.is_relative_to(root):
        raise UsageError(f"{name} is outside the repository, {root}.")
    return path.relative_to(root).as_posix()


def parse_pins(root: Path, arguments: list[str]) -> list[tuple[str, int, int]]:
    pins = []
    for argument in arguments:
        ranged = (
            None if os.path.exists(argument) else re.fullmatch(r"(.+):(\d{1,9})(?:-(\d{1,9}))?", argument)
        )
        name, start, end = (
            (ranged[1], int(ranged[2]), int(ranged[3] or ranged[2])) if ranged else (argument, 0, 0)
        )
        if ranged and not 0 < start <= end:
            raise UsageError(
                f"{argument}: lines count from 1, and the first comes first, as in {name}:10-20."
            )
        path = relative_path(root, name)
        if not (root / path).is_file():
            raise UsageError(f"{name} is not a file. Give --file PATH or PATH:A-B.")
        pins.append((path, start, end))
    return pins

"""What the user typed or piped, as the lower layers want it."""

import os
import re
import select
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from indexer.api import Pin, Scope
from indexer.common.errors import UsageError
from indexer.common.text import decode, is_binary, replace_surrogates

LARGEST_INPUT = 2_000_000
_UNNOTICED_SECONDS = 0.3
_SILENT_PIPE_SECONDS = 3


def text_argument(words: list[str]) -> str:
    return read_standard_input() if words == ["-"] else replace_surrogates(" ".join(words))


def read_standard_input() -> str:
    data = sys.stdin.buffer.read(LARGEST_INPUT + 1)
    if len(data) > LARGEST_INPUT:
        raise UsageError(
            f"Standard input is over the limit of {LARGEST_INPUT:,} bytes. Pipe less, with `tail`."
        )
    if is_binary(data):
        raise UsageError("Standard input is binary. Pipe text.")
    return decode(data).text if data else ""


def piped_input() -> str:
    """A program that starts mc may leave a pipe open with nothing to say, so the wait is short."""
    if sys.stdin.isatty():
        return ""
    if _input_comes_within(_UNNOTICED_SECONDS):
        return read_standard_input()
    print(
        f"Waiting {_SILENT_PIPE_SECONDS} s for piped input. To skip this, add `</dev/null`.", file=sys.stderr
    )
    if _input_comes_within(_SILENT_PIPE_SECONDS):
        return read_standard_input()
    print(
        "Nothing came, so nothing is attached. For a slow command, save its output and use `< FILE`.",
        file=sys.stderr,
    )
    return ""


def real_path(name: str | Path) -> Path:
    """An absolute path. Unlike `Path`'s own methods, this does not raise on `~nobody` or a loop of links."""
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


def embedding_model_name(given: str | None) -> str:
    """A model's folder is made absolute, since the service runs elsewhere. Empty if none was given."""
    if given and real_path(given).is_dir():
        return str(real_path(given))
    return given or ""


def scope_of(
    root: Path, paths: Sequence[str] | None, excludes: Sequence[str] | None, language: str = ""
) -> Scope:
    """The files that `--path`, `--exclude` and `--lang` keep, when they are given in the current folder."""
    return Scope(
        tuple(paths or ()), tuple(excludes or ()), language, folder=os.path.relpath(Path.cwd(), root)
    )


def parse_pins(root: Path, arguments: Iterable[str]) -> list[Pin]:
    """Each argument is PATH, PATH:LINE or PATH:A-B."""
    return [_parse_pin(root, argument) for argument in arguments]


def _parse_pin(root: Path, argument: str) -> Pin:
    ranged = re.fullmatch(r"(?P<name>.+):(?P<start>\d{1,9})(?:-(?P<end>\d{1,9}))?", argument)
    if not ranged or os.path.exists(argument):
        return Pin(_pinned_file(root, argument))
    name = ranged["name"]
    start = int(ranged["start"])
    end = int(ranged["end"] or start)
    if not 0 < start <= end:
        raise UsageError(f"{argument}: lines count from 1, and the first comes first, as in {name}:10-20.")
    return Pin(_pinned_file(root, name), start, end)


def _pinned_file(root: Path, name: str) -> str:
    path = relative_path(root, name)
    if not (root / path).is_file():
        raise UsageError(f"{name} is not a file. Give --file PATH or PATH:A-B.")
    return path


def _input_comes_within(seconds: float) -> bool:
    readable, _, _ = select.select([sys.stdin], [], [], seconds)
    return bool(readable)

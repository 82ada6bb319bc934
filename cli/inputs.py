"""Converts what the user typed or piped into text, paths, scopes and pins."""

import os
import re
import select
import sys
from collections.abc import Sequence
from pathlib import Path

from cli.render.plain import is_yes, warn
from indexer.common.errors import McError, UsageError
from indexer.common.roots import find_root
from indexer.common.text import decode, invalid_utf8_note, is_binary, replace_surrogates, terminal_text
from indexer.protocol import Pin, Scope

_MAX_INPUT_BYTES = 2_000_000
_SECONDS_BEFORE_WAIT_NOTICE = 0.3
_PIPE_WAIT_SECONDS = 60


def current_root() -> Path:
    """Return the root of the repository that the current folder is in."""
    return find_root(Path.cwd())


def text_argument(words: list[str]) -> str:
    """Join a command's words into one text, or read standard input for a lone `-`."""
    return terminal_text(_read_stdin()) if words == ["-"] else replace_surrogates(" ".join(words))


def piped_input() -> str:
    """Read piped input, if any. The wait is limited, as a parent process may leave an unused pipe open."""
    if sys.stdin.isatty():
        return ""
    if not _is_stdin_ready(_SECONDS_BEFORE_WAIT_NOTICE):
        warn("Waiting for piped input. If there is none, add `</dev/null`.")
        if not _is_stdin_ready(_PIPE_WAIT_SECONDS):
            raise McError(
                f"No input arrived in {_PIPE_WAIT_SECONDS} s, so nothing was asked. If there is none, add "
                "`</dev/null`. For a slow command, save its output and use `< FILE`."
            )
    output = _read_stdin()
    return invalid_utf8_note(output) + terminal_text(output)


def confirm(question: str) -> bool:
    """Ask a yes-or-no question on standard input. The default is no."""
    warn(f"{question} [y/N]")
    return is_yes(sys.stdin.readline())


def expand_user_path(name: str | Path) -> Path:
    """Return an absolute path. Unlike `Path`'s methods, this does not raise on `~nobody` or a symlink loop."""
    return Path(os.path.realpath(os.path.expanduser(name)))


def relative_path(root: Path, name: str, follow_link: bool = True) -> str:
    """Resolve `name` against the current folder, or else the root, and return it relative to the root."""
    given = Path(os.path.expanduser(name))
    if not os.path.lexists(given) and os.path.lexists(root / given):
        given = root / given
    path = (
        expand_user_path(given)
        if follow_link or given.is_dir()
        else expand_user_path(given.parent) / given.name
    )
    if not path.is_relative_to(root):
        raise UsageError(f"{name} is outside the repository, {root}.")
    return path.relative_to(root).as_posix()


def embedding_model_name(given: str | None) -> str:
    """Return the model's name, or "". A folder is made absolute, since the service runs elsewhere."""
    if given and expand_user_path(given).is_dir():
        return str(expand_user_path(given))
    return given or ""


def parse_scope(
    root: Path, paths: Sequence[str] | None, excludes: Sequence[str] | None, language: str = ""
) -> Scope:
    """Build a scope from `--path`, `--exclude` and `--lang`, as given in the current folder."""
    folder = os.path.relpath(Path.cwd(), root)
    return Scope(tuple(paths or ()), tuple(excludes or ()), language, folder=folder)


def parse_pins(root: Path, arguments: Sequence[str] | None) -> list[Pin]:
    """Parse `--file` arguments, each PATH, PATH:LINE or PATH:A-B."""
    return [_parse_pin(root, argument) for argument in arguments or ()]


def _parse_pin(root: Path, argument: str) -> Pin:
    with_lines = re.fullmatch(r"(?P<name>.+):(?P<start>\d{1,9})(?:-(?P<end>\d{1,9}))?", argument)
    if not with_lines or os.path.exists(argument):
        return Pin(_existing_file(root, argument))
    name = with_lines["name"]
    start = int(with_lines["start"])
    end = int(with_lines["end"] or start)
    if not 0 < start <= end:
        raise UsageError(
            f"{argument}: lines count from 1, and the start must not exceed the end, as in {name}:10-20."
        )
    return Pin(_existing_file(root, name), start, end)


def _existing_file(root: Path, name: str) -> str:
    path = relative_path(root, name)
    if not (root / path).is_file():
        raise UsageError(f"{name} is not a file. Give --file PATH or PATH:A-B.")
    return path


def _read_stdin() -> str:
    data = sys.stdin.buffer.read(_MAX_INPUT_BYTES + 1)
    if len(data) > _MAX_INPUT_BYTES:
        raise UsageError(
            f"Standard input is over the limit of {_MAX_INPUT_BYTES:,} bytes. Pipe less, with `tail`."
        )
    if is_binary(data):
        raise UsageError("Standard input is binary. Pipe text.")
    if data and (decoded := decode(data)).is_unicode:
        return decoded.raw
    return data.decode(errors="surrogateescape")  # As for a command's output, no encoding is guessed.


def _is_stdin_ready(timeout: float) -> bool:
    readable, _, _ = select.select([sys.stdin], [], [], timeout)
    return bool(readable)

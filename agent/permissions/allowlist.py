"""Allowed prefixes: which commands they cover, and which prefix "always" offers for a command."""

import glob
import os
import re
import shlex
import string
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from agent.permissions.command import (
    ASSIGNMENT,
    INTERPRETERS,
    ShellCommand,
    run_on_found_files,
    scripts,
    wrapped,
)
from agent.permissions.parser import parse_literal_commands
from indexer.common.filesystem import make_private_folder, write_atomically
from indexer.common.folders import app_folder, root_key
from indexer.common.text import decode, split_lines

Words = tuple[str, ...]

# These have no subcommands, so their name says what they do.
_SINGLE_PURPOSE = re.compile(
    r"ls|cat|head|tail|wc|grep|rg|find|sort|uniq|cut|tr|diff|jq|tree|stat|file|du|echo|printf|pwd|which|sleep"
    r"|mkdir|touch|pytest|unittest|mypy|pyright|flake8|pylint|black|tsc|eslint|prettier|jest|vitest|mocha"
    r"|rspec|rubocop|phpunit|ctest|gofmt"
)
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")
# Subcommands that say little without the word after them, as in `npm run build` and `gh pr view`.
_GROUPS = re.compile(r"run|run-script|exec|x|tool|compose|pip|mod|pr|issue|repo|stash|remote|submodule")
_LONGEST_PREFIX = 80


def missing_prefixes(line: str, allowed: Iterable[str], root: Path, folder: str = ".") -> list[str] | None:
    """The prefixes that must still be allowed for a line to run unasked. None if no prefix can cover it."""
    chain = parse_literal_commands(line)
    if chain is None:
        return None
    known = [words for prefix in allowed if (words := _words_of(prefix))]
    missing: list[str] = []
    place = root / folder
    for words in chain:
        command = ShellCommand(words, place)
        if words[0] == "cd":
            if len(words) != 2 or words[1].startswith("-") or _leaves(root, command, words[1]):
                return None
            place = command.path(words[1])
            continue
        for part in [command, *run_on_found_files(command)]:
            covering = [prefix for prefix in known if part.words[: len(prefix)] == prefix]
            prefix = max(covering, key=len) if covering else _offer(part)
            if not prefix or any(_leaves(root, part, word) for word in part.words[len(prefix) :]):
                return None
            if not covering:
                known.append(prefix)
                missing.append(shlex.join(prefix))
    return missing


def _words_of(prefix: str) -> Words:
    try:
        return tuple(shlex.split(prefix))
    except ValueError:  # An odd quote.
        return ()


def _offer(command: ShellCommand) -> Words:
    """A prefix that is short enough to be read in the question, or none."""
    prefix = _prefix_of(command)
    text = shlex.join(prefix)
    return prefix if len(text) <= _LONGEST_PREFIX and text.isprintable() else ()


def _prefix_of(command: ShellCommand) -> Words:
    """The words that say what a command does: all of them if in doubt, and none if it could do anything."""
    words = command.words
    if not words or scripts(command):
        return ()
    inner = replace(command, words=words[1:]) if ASSIGNMENT.match(words[0]) else wrapped(command)
    if inner:
        rest = _prefix_of(inner)
        return words[: -len(inner.words)] + rest if rest else ()
    if command.program in INTERPRETERS and not command.operands:
        return words if command.has("--version") else ()
    if _SINGLE_PURPOSE.fullmatch(command.program):
        return words[:1]
    length = 3 if words[1:] and _GROUPS.fullmatch(words[1]) else 2
    return words[:length] if all(map(_SUBCOMMAND.fullmatch, words[1:length])) else words


def _leaves(root: Path, command: ShellCommand, word: str) -> bool:
    """Whether an argument may name a place outside the root or in `.git`, as `--output=../x` and `-o/x` do."""
    if re.search(r"(^|/)\.[^/]*[*?\[][^/]*/", word):  # The shell may expand `.*/x` to `../x`.
        return True
    after_option = [word[2:], word.lstrip(f"-{string.ascii_letters}")] if re.match(r"-\w", word) else []
    readings = {word, *re.split(r"[=,:]", word), *after_option, *glob.glob(word, root_dir=command.folder)}
    for reading in readings - {"", os.devnull}:
        target = Path(os.path.realpath(command.path(reading)))
        if not target.is_relative_to(root) or ".git" in str(target.relative_to(root)).lower().split("/"):
            return True
    return False


def allowlist_file(root: Path) -> Path:
    return app_folder("data") / "approvals" / f"{root_key(root)}.txt"


def load_allowlist(root: Path) -> list[str]:
    file = allowlist_file(root)
    lines = split_lines(decode(file.read_bytes()).text) if file.exists() else []
    return [line.strip() for line in lines if line.strip()]


def save_allowlist(root: Path, prefixes: Iterable[str]) -> None:
    """Replace all that the repository has."""
    file = allowlist_file(root)
    make_private_folder(file.parent)
    write_atomically(file, "".join(f"{prefix}\n" for prefix in dict.fromkeys(prefixes)).encode())

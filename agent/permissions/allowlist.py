"""The command prefixes that run without approval: their storage, what they match, and which one to suggest."""

import glob
import os
import re
import shlex
import string
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from agent.permissions.command import ASSIGNMENT, INTERPRETERS, ShellCommand
from agent.permissions.parser import parse_literal_commands
from indexer.common.filesystem import update_lock, write_atomically
from indexer.common.folders import app_folder, origin_root, root_key
from indexer.common.text import decode, split_lines

Prefix = tuple[str, ...]

# These have no subcommands, so their name alone says what they do.
_SINGLE_PURPOSE_PROGRAM = re.compile(
    r"ls|cat|head|tail|wc|grep|rg|find|sort|uniq|cut|tr|diff|jq|tree|stat|file|du|echo|printf|pwd|which|sleep"
    r"|mkdir|touch|pytest|unittest|mypy|pyright|flake8|pylint|black|tsc|eslint|prettier|jest|vitest|mocha"
    r"|rspec|rubocop|phpunit|ctest|gofmt"
)
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")
# Subcommands that mean little without the next word, as in `npm run build` and `gh pr view`.
_SUBCOMMAND_GROUP = re.compile(
    r"run|run-script|exec|x|tool|compose|pip|mod|pr|issue|repo|stash|remote|submodule"
)
_MAX_PREFIX_LENGTH = 80


def allowlist_file(root: Path) -> Path:
    """Return the file with a repository's saved prefixes, one per line. The user may edit it."""
    return app_folder("data") / "approvals" / f"{root_key(origin_root(root))}.txt"


def load_allowlist(root: Path) -> list[str]:
    file = allowlist_file(root)
    lines = split_lines(decode(file.read_bytes()).text) if file.exists() else []
    return [line.strip() for line in lines if line.strip()]


def update_allowlist(root: Path, added: Iterable[str] = (), removed: Collection[str] = ()) -> None:
    file = allowlist_file(root)
    with update_lock(file):
        prefixes = dict.fromkeys([*load_allowlist(root), *added])
        write_atomically(file, "".join(f"{name}\n" for name in prefixes if name not in removed).encode())


def missing_prefixes(line: str, allowed: Iterable[str], root: Path, start: str = ".") -> list[str] | None:
    """Return the prefixes that a line run in the folder `start` still needs, or None if none can cover it."""
    chain = parse_literal_commands(line)
    if chain is None:
        return None
    prefixes = [prefix for text in allowed if (prefix := _parse_prefix(text))]
    missing: list[str] = []
    working_directory = root / start
    for words in chain:
        command = ShellCommand(words, working_directory)
        if words[0] == "cd":
            if len(words) != 2 or words[1].startswith("-") or _may_escape(root, command, words[1]):
                return None
            working_directory = command.path(words[1])
            continue
        for part in [command, *command.find_exec_commands()]:
            matching = [prefix for prefix in prefixes if part.words[: len(prefix)] == prefix]
            prefix = max(matching, key=len) if matching else _identifying_words(part)
            if not prefix or any(_may_escape(root, part, word) for word in part.words[len(prefix) :]):
                return None
            if not matching:
                prefixes.append(prefix)
                missing.append(shlex.join(prefix))
    is_readable = all(len(text) <= _MAX_PREFIX_LENGTH and text.isprintable() for text in missing)
    return missing if is_readable else None  # The prompt must show each one whole.


def _parse_prefix(text: str) -> Prefix:
    try:
        return tuple(shlex.split(text))
    except ValueError:  # An unbalanced quote.
        return ()


def _identifying_words(command: ShellCommand) -> Prefix:
    """Return the words that say what a command does: all of them if unsure, none if it could do anything."""
    words = command.words
    if not words or command.inline_scripts():
        return ()
    inner = replace(command, words=words[1:]) if ASSIGNMENT.match(words[0]) else command.wrapped_command()
    if inner:
        inner_prefix = _identifying_words(inner)
        return words[: -len(inner.words)] + inner_prefix if inner_prefix else ()
    if command.program in INTERPRETERS and not command.operands:
        return words if command.has_option("--version") else ()
    if _SINGLE_PURPOSE_PROGRAM.fullmatch(command.program):
        return words[:1]
    length = 3 if words[1:] and _SUBCOMMAND_GROUP.fullmatch(words[1]) else 2
    return words[:length] if all(map(_SUBCOMMAND.fullmatch, words[1:length])) else words


def _may_escape(root: Path, command: ShellCommand, word: str) -> bool:
    """Return whether an argument may be a path outside the root or in `.git`, as in `--output=../x` or `-o/x`."""
    if re.search(r"(^|/)\.[^/]*[*?\[][^/]*/", word):  # The shell may expand `.*/x` to `../x`.
        return True
    option_values = [word[2:], word.lstrip(f"-{string.ascii_letters}")] if re.match(r"-\w", word) else []
    candidates = {word, *re.split(r"[=,:]", word), *option_values, *glob.glob(word, root_dir=command.folder)}
    for candidate in candidates - {"", os.devnull}:
        target = Path(os.path.realpath(command.path(candidate)))
        if not target.is_relative_to(root) or ".git" in str(target.relative_to(root)).lower().split("/"):
            return True
    return False

"""Run git without changing the repository, and without running any program that its config names."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from indexer.common.environment import without_repository_paths
from indexer.common.errors import McError, raise_if_transient

_TIMEOUT_SECONDS = 120
_FETCH_REFUSED = re.compile(r"transport '.*' not allowed|promisor remote")
# Inside a git hook, these would point every command at the hook's repository. GIT_CONFIG would make
# `git config` list a file other than the ones that the next command reads.
_DROPPED_VARIABLES = {
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
    "GIT_CONFIG",
}
_EMPTY_VARIABLE = "MC_GIT_EMPTY"

# These keys have fixed names, so every call overrides them.
_FIXED_OVERRIDES = ("core.fsmonitor=false", "core.hooksPath=/dev/null", "log.showSignature=false")
# A driver is a program that `.gitattributes` selects by name. Its keys must be looked up to be overridden.
_DRIVER_KEY = re.compile(
    r"filter\..*\.(clean|smudge|process|required)|diff\.(external|.*\.(command|textconv))", re.DOTALL
)
# As mc calls them, these neither read the content of work tree files nor print diffs, so they skip the lookup.
_COMMANDS_WITHOUT_DRIVERS = {
    "branch",
    "cat-file",
    "check-attr",
    "check-ignore",
    "config",
    "ls-files",
    "ls-tree",
    "merge-base",
    "reflog",
    "rev-list",
    "rev-parse",
}
# These would run `git status` inside each submodule, whose own config can name other drivers.
_COMMANDS_THAT_ENTER_SUBMODULES = {"diff", "diff-files", "diff-index", "status"}


class GitError(McError):
    """git could not answer. The message says how to fix that."""


class PartialCloneError(GitError):
    """git failed in a partial clone, which lacks an object."""


def git(folder: Path, *arguments: str, stdin: str = "", allow_fetch: bool = False) -> str:
    """Return git's output as text, or raise `GitError`."""
    return os.fsdecode(git_bytes(folder, *arguments, stdin=stdin, allow_fetch=allow_fetch))


def git_bytes(folder: Path, *arguments: str, stdin: str = "", allow_fetch: bool = False) -> bytes:
    result = run_git(folder, *arguments, stdin=stdin, allow_fetch=allow_fetch)
    if result.returncode:
        raise _explain_failure(result.stderr.decode(errors="replace").strip())
    return result.stdout


def try_git(folder: Path, *arguments: str) -> str | None:
    """Return git's output, or None if git fails. This is for a question to which failure is an answer."""
    try:
        return git(folder, *arguments)
    except GitError:
        return None


def try_git_line(folder: Path, *arguments: str) -> str:
    """Return git's one line of output, or "" if git fails."""
    return (try_git(folder, *arguments) or "").removesuffix("\n")


def run_git(
    folder: Path, *arguments: str, stdin: str = "", allow_fetch: bool = False
) -> subprocess.CompletedProcess[bytes]:
    """Run git with hooks, the file monitor, filters, diff drivers and signature checks disabled.

    A partial clone fetches missing objects with a command that its config can name, so that needs `allow_fetch`.
    """
    options, command, rest = _split_command(arguments)
    if command not in _COMMANDS_WITHOUT_DRIVERS:
        # Keys are matched here, because git's own `--get-regexp` misses names that are not valid UTF-8.
        config = _run(folder, ["config", "--list", "--name-only", "-z"])
        if config.returncode:
            return config
        for key in filter(_DRIVER_KEY.fullmatch, split_nul(os.fsdecode(config.stdout))):
            options += _options_to_clear(key)
    if command in _COMMANDS_THAT_ENTER_SUBMODULES:
        rest.insert(0, "--ignore-submodules=dirty")
    return _run(folder, [*options, command, *rest], stdin, allow_fetch)


def as_lines(names: Sequence[str]) -> str:
    """Format object names for git's standard input."""
    return "".join(f"{name}\n" for name in names)


def split_nul(output: str | None) -> list[str]:
    """Return the fields that git printed with `-z`."""
    return (output or "").split("\0")[:-1]


def _explain_failure(stderr: str) -> GitError:
    raise_if_transient(OSError(stderr), "git")
    if fix := re.search(r"git config --global --add safe\.directory .*", stderr):
        return GitError(f"git refuses this folder, which another user owns. If you trust it, run `{fix[0]}`.")
    if _FETCH_REFUSED.search(stderr):
        return PartialCloneError("This partial clone lacks an object. Fetch it with `git diff BASE...`.")
    first_line, _, _ = stderr.partition("\n")
    return GitError(f"git fails here ({first_line}). Fix what `git status` or `git fsck` reports.")


def _split_command(arguments: Sequence[str]) -> tuple[list[str], str, list[str]]:
    """Split arguments into git's global options, the subcommand and the subcommand's arguments."""
    position = 0
    while arguments[position].startswith("-"):
        position += 2 if arguments[position] == "-c" else 1
    return list(arguments[:position]), arguments[position], list(arguments[position + 1 :])


def _options_to_clear(key: str) -> list[str]:
    """Return the options that set a config key to the empty string."""
    # `-c` would end the key at its first `=`. git before 2.31 rejects `--config-env`, and so runs nothing.
    return [f"--config-env={key}={_EMPTY_VARIABLE}"] if "=" in key else ["-c", f"{key}="]


def _run(
    folder: Path, arguments: Sequence[str], stdin: str = "", allow_fetch: bool = False
) -> subprocess.CompletedProcess[bytes]:
    inherited = without_repository_paths(os.environ, folder)
    environment = {name: value for name, value in inherited.items() if name not in _DROPPED_VARIABLES}
    environment |= {_EMPTY_VARIABLE: "", "LANGUAGE": "en"}  # mc reads git's errors.
    if not allow_fetch:
        environment["GIT_ALLOW_PROTOCOL"] = ""
    overrides = [word for override in _FIXED_OVERRIDES for word in ("-c", override)]
    command = ["git", "--no-optional-locks", *overrides, *arguments]
    data = os.fsencode(stdin)
    try:
        return subprocess.run(
            command, cwd=folder, env=environment, input=data, capture_output=True, timeout=_TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"git did not answer in {_TIMEOUT_SECONDS} s. Try again.") from None
    except OSError as error:
        raise_if_transient(error, "git")
        raise GitError("git cannot be run. Install it.") from None

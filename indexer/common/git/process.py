"""Runs git so that it changes nothing, and runs no program that a repository names."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from indexer.common.errors import raise_if_transient

# Set inside a git hook, these would point every question at the hook's repository.
_LOCATION_VARIABLES = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}
# A repository's config could name a program as its file monitor, or as a hook.
_RUN_NOTHING = ("-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null")
_TIMEOUT_SECONDS = 120


def git_command(*arguments: str) -> list[str]:
    return ["git", "--no-optional-locks", *_RUN_NOTHING, *arguments]


def git_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _LOCATION_VARIABLES}


def git_output(
    folder: Path, arguments: Sequence[str], lines: Sequence[str] = (), offline: bool = False
) -> bytes | None:
    """What git prints, or None where it fails or is not installed. `lines` are its input.

    A partial clone fetches what it lacks, by a command that its config may name, unless `offline`.
    """
    try:
        done = run_git(folder, arguments, lines, offline)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise_if_transient(error, "git")
        return None
    if done.returncode:
        raise_if_transient(OSError(os.fsdecode(done.stderr)), "git")
        return None
    return done.stdout


def run_git(
    folder: Path, arguments: Sequence[str], lines: Sequence[str] = (), offline: bool = False
) -> subprocess.CompletedProcess[bytes]:
    environment = git_environment()
    if offline:
        environment["GIT_ALLOW_PROTOCOL"] = ""
    return subprocess.run(
        git_command(*arguments),
        cwd=folder,
        env=environment,
        input=os.fsencode("".join(f"{line}\n" for line in lines)),
        capture_output=True,
        timeout=_TIMEOUT_SECONDS,
    )


def git(folder: Path, *arguments: str, lines: Sequence[str] = (), offline: bool = False) -> str | None:
    """`git_output` as text."""
    output = git_output(folder, arguments, lines, offline)
    return None if output is None else os.fsdecode(output)


def diagnose_git(root: Path) -> str:
    """Why git will not read a repository, and what mends that. "" if it will."""
    try:
        done = run_git(root, ["ls-files", "--", ".gitignore"])
    except (OSError, subprocess.TimeoutExpired) as error:
        raise_if_transient(error, "git")
        return "git cannot be run. Install it"
    if done.returncode == 0:
        return ""
    complaint = done.stderr.decode(errors="replace").strip()
    mend = re.search(r"git config --global --add safe\.directory .*", complaint)
    if mend:
        return f"git refuses this folder, which another user owns. If you trust it, run `{mend[0]}`"
    first_line, _, _ = complaint.partition("\n")
    return f"git fails here ({first_line}). Mend what `git status` reports"

"""Read-only questions to git."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from indexer.base.errors import raise_if_transient
from indexer.base.git_process import git_output, run_git


def git(folder: Path, *arguments: str, lines: Sequence[str] = (), offline: bool = False) -> str | None:
    """`git_output` as text."""
    output = git_output(folder, arguments, lines, offline)
    return None if output is None else os.fsdecode(output)


def git_problem(root: Path) -> str:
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

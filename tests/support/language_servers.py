"""Helpers for the tests that run language servers."""

import shutil
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from agent.events import Notice
from agent.execution.processes import is_alive
from tests.support.model import call

TY = Path(sys.executable).with_name("ty")


def write_script(file, body):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    file.write_text(f"#!/bin/sh\n{body}\n")
    file.chmod(0o755)


def hide_sandbox(programs):
    if sys.platform != "linux":
        pytest.skip("only bubblewrap is looked for on the PATH")
    write_script(programs / "bwrap", "echo no namespaces >&2; exit 1")


def require(program):
    assert shutil.which(program), f"{program} must be on the PATH. See docs/development.md."


def edit(path, old, new):
    return call("edit_file", path=path, old_text=old, new_text=new)


def errors_in(text):
    """Return the `path:line` of each error in a result or a notice."""
    rows = text.partition("[mc] After your edits")[2].splitlines()[1:]
    return [row.partition(": ")[0] for row in rows if ": " in row and not row.startswith(" ")]


def notices(agent):
    return [event.message for event in agent.of_type("notice") if type(event) is Notice]


def servers_of(pid, root, name=None):
    """Return the descendants of a process that run in `root`, optionally only those with one name."""
    found = []
    for process in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.Error):
            if is_alive(process) and process.cwd() == str(root) and name in (None, process.name()):
                found.append(process)
    return found

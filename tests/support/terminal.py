"""mc on a real pseudo-terminal."""

import io
import os
import re

import pexpect

from tests.support import forkserver


def spawn(repo, *arguments, env=None, shell=None):
    """`shell` is a command line in which "$@" stands for mc and its arguments."""
    command = [*(["sh", "-c", shell, "sh"] if shell else []), *map(str, repo.program), *arguments]
    environment = os.environ | {"TERM": "xterm-256color", "PROMPT_TOOLKIT_NO_CPR": "1"} | (env or {})
    command = forkserver.rewrite(command, environment)
    child = pexpect.spawn(
        command[0],
        command[1:],
        cwd=repo.root,
        env=environment,
        encoding="utf-8",
        timeout=120,
        dimensions=(40, 80),
    )
    child.delaybeforesend = child.delayafterclose = child.ptyproc.delayafterclose = 0
    child.logfile_read = io.StringIO()
    return child


def finish(child, status=0):
    """All that it printed."""
    child.expect(pexpect.EOF)
    child.close()
    output = child.logfile_read.getvalue()
    assert "Traceback" not in output
    assert child.exitstatus == status, output
    return output


def plain(output):
    return re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\].*?\x1b\\|\r", "", output)

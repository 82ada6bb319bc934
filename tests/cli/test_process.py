"""mc under nohup, and with other signals and streams that it may inherit."""

import json
import os
import signal
import subprocess
import threading

import pytest

from tests.support.model import call
from tests.support.repo import MC, wait_until
from tests.support.terminal import spawn


@pytest.fixture
def held_turn(model):
    """The model says when it has been asked, waits to be released, and then runs a command."""
    asked = threading.Event()
    released = threading.Event()

    def answer(_):
        asked.set()
        released.wait(120)
        return call("execute_command", command="echo done > result.txt")

    model.says(answer, "Finished.")
    yield asked, released
    released.set()


def test_under_nohup_the_turn_outlives_its_terminal(repo, held_turn):
    asked, released = held_turn
    terminal = spawn(repo, "ask", "--json", "--yes", "go", shell='exec nohup "$@" > events 2> errors')
    assert asked.wait(120), repo.read("errors")
    os.killpg(terminal.pid, signal.SIGHUP)  # As a shell does to its jobs.
    terminal.ptyproc.fileobj.close()
    released.set()
    wait_until(lambda: not terminal.isalive())
    assert terminal.exitstatus == 0
    assert json.loads(repo.read("events").splitlines()[-1])["answer"] == "Finished."
    assert repo.read("result.txt") == "done\n"


@pytest.mark.parametrize("ignored", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_was_ignored_stays_ignored(repo, held_turn, ignored):
    asked, released = held_turn
    command = ["sh", "-c", f'trap "" {ignored.value}; exec "$@"', "sh", *MC, "ask", "--yes", "go"]
    with subprocess.Popen(command, cwd=repo.root, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as mc:
        assert asked.wait(120)
        mc.send_signal(ignored)
        released.set()
        assert b"Finished." in mc.stdout.read()
    assert mc.returncode == 0


@pytest.mark.parametrize("redirection", ["0> /dev/null", "<&-"])
def test_an_input_that_cannot_be_read_is_empty(folder, redirection):
    folder.program = ["sh", "-c", f'exec "$@" {redirection}', "sh", *MC]
    assert "question is empty" in folder.mc("ask", "-", status=2).stderr
    assert "confirm with --yes" in folder.mc("index", status=1, env={"HOME": str(folder.root)}).stderr


def test_closed_outputs_are_no_failure(folder):
    folder.program = ["sh", "-c", 'exec "$@" >&- 2>&-', "sh", *MC]
    folder.mc("config", "budget", "77")
    folder.program = MC
    assert folder.json("config")["settings"]["budget"]["value"] == 77

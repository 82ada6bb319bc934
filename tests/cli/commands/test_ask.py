"""However `mc ask --json` ends, its last event is `done`."""

import json
import os
import signal
import subprocess
import threading

import pytest

from tests.support.model import Events, call, delta
from tests.support.repo import MC, wait_until


def event_types(output):
    return [json.loads(line)["type"] for line in output.splitlines()]


@pytest.mark.parametrize("blocked", ["", "cache", "data", "data/conversations"])
def test_an_unwritable_home(repo, model, home, blocked):
    (home / blocked).parent.mkdir(parents=True, exist_ok=True)
    (home / blocked).write_text("")  # A file in a folder's place stops root too.
    model.says("Done.")
    done = repo.mc("ask", "go", "--json", status=1)
    types = event_types(done.stdout)
    assert types[-2:] == ["error", "done"] and types.count("done") == 1
    assert str(home) in done.stdout


def test_a_home_that_stops_being_writable_in_mid_turn(repo, model, home):
    model.says(call("execute_command", command=f"cd {home}/data; mv conversations old; touch conversations"))
    assert event_types(repo.mc("ask", "go", "--json", "--yes", status=1).stdout)[-2:] == ["error", "done"]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_while_the_model_is_silent(repo, model, ending):
    asked = threading.Event()
    released = threading.Event()
    model.says(lambda _: asked.set() or (released.wait(120) and "Late."))
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*MC, "ask", "go", "--json"], cwd=repo.root, **pipes) as mc:
        assert asked.wait(120)
        mc.send_signal(ending)
        output, errors = mc.communicate()
    released.set()
    assert event_types(output)[-1] == "done" and "Traceback" not in errors
    assert mc.returncode == 128 + ending


def start_turn(repo):
    return subprocess.Popen(
        [*MC, "ask", "go", "--json", "--yes"],
        cwd=repo.root,
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_the_middle_of_a_line_leaves_it_whole(repo, model, ending):
    model.says(Events([delta(content="word " * 500_000), delta("stop")]))
    with start_turn(repo) as mc:
        output = b""
        while b"word" not in output:  # The rest of that line is more than a pipe holds.
            output += os.read(mc.stdout.fileno(), 1000)
        mc.send_signal(ending)
        output += mc.stdout.read()
    assert event_types(output)[-2:] == ["text", "done"]
    assert json.loads(output.splitlines()[-1])["conversation"]


def test_a_second_hangup_does_not_interrupt_the_clean_up(repo, model):
    command = "trap 'touch stopping' TERM; touch started; while true; do sleep 0.1; done"
    model.says(call("execute_command", command=command))
    with start_turn(repo) as mc:
        for name in ("started", "stopping"):
            wait_until((repo.root / name).exists)
            mc.send_signal(signal.SIGHUP)
        output, errors = mc.communicate()
    assert event_types(output).count("done") == 1
    assert json.loads(output.splitlines()[-1])["changed"] == ["started", "stopping"]
    assert (mc.returncode, errors) == (128 + signal.SIGHUP, b"")


def test_ctrl_c_while_piped_input_is_awaited(repo):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*MC, "ask", "go", "--json"], cwd=repo.root, text=True, **pipes) as mc:
        assert "Waiting" in mc.stderr.readline()
        mc.send_signal(signal.SIGINT)
        assert (event_types(mc.stdout.read())[-1], mc.wait()) == ("done", 130)


def test_a_reader_that_leaves_ends_the_turn_quietly(repo, model):
    model.default = call("execute_command", command="echo hello")
    read_end, write_end = os.pipe()
    os.close(read_end)
    done = subprocess.run(
        [*MC, "ask", "go", "--json", "--yes"],
        cwd=repo.root,
        input="",
        stdout=write_end,
        stderr=subprocess.PIPE,
        text=True,
    )
    os.close(write_end)
    assert done.returncode == 1 and "Traceback" not in done.stderr and not model.requests

"""The entry point: the locale, and how a run ends."""

import json
import os
import signal
import subprocess

import pytest

from tests.support.repo import MC


def test_a_forced_ascii_locale_gives_the_same_results(repo):
    repo.write("größe.py", "name = 'Müller'\n")
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    for _ in ("here", "in the command server"):
        found = repo.mc("grep", "ü", "--path", "größe.py", "--vimgrep", env=ascii_only)
        assert found.stdout == "größe.py:1:10:name = 'Müller'\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-C nope ask --json go", "not a folder"),
        ("ask --json --nope go", "No such option"),
        ("--nope -C search ask go --json", "No such option"),
        ("ask --json", "Missing argument"),
        ("ask go --model --json", "requires an argument"),
        ("ask go --budget -1 --json", "whole number"),
        ("ask --json -c --resume 0123 go", "either --continue or --resume"),
        ("ask --json --file nope.py go", "not a file"),
    ],
)
def test_json_events_end_with_done_when_the_turn_cannot_begin(repo, line, message):
    done = repo.mc(*line.split(), status=2)
    error, last = map(json.loads, done.stdout.splitlines())
    assert (error["type"], last["type"], last["stop_reason"]) == ("error", "done", "error")
    assert message in error["message"]
    assert message in done.stderr


@pytest.mark.parametrize("line", ["ask --nope -- --json", "search ask --json --nope", "-C ask stop --json"])
def test_no_other_line_gets_events(repo, line):
    assert repo.mc(*line.split(), status=2).stdout == ""


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("search fee", 0),
        ("search fee -k1", 0),
        ("config model", 0),
        ("ask --json fee", 1),
        ("ask --json", 2),
    ],
)
def test_a_closed_pipe_ends_a_command_quietly(repo, line, status):
    repo.write("a.py", "fee = 1\n")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*MC, *line.split()], cwd=repo.root, input="", stdout=writer, stderr=subprocess.PIPE, text=True
    )
    os.close(writer)
    assert done.returncode == status
    assert "pipe" not in done.stderr.lower()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_a_command_with_its_own_status(repo, ending):
    command = [*MC, "index", "--no-wait", "--watch"]
    with subprocess.Popen(command, cwd=repo.root, stderr=subprocess.PIPE, text=True) as mc:
        assert any("Watching" in line for line in mc.stderr)
        mc.send_signal(ending)
        assert "Traceback" not in mc.stderr.read()
    assert mc.returncode == 128 + ending


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs Linux's /dev/full")
def test_a_full_disk_under_standard_output_is_named(repo):
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [*MC, "config"], cwd=repo.root, stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert result.returncode == 1 and "standard output" in result.stderr and "Exception" not in result.stderr

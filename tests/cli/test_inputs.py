"""What is typed or piped."""

import os
import sys

from cli import inputs
from cli.inputs import parse_pins
from indexer.protocol import Pin


def test_input_past_the_limit_is_refused(repo):
    assert "over the limit" in repo.mc("search", "-", input="x " * 1_500_000, status=2).stderr


def test_a_silent_pipe_gets_a_notice_and_does_not_hang(monkeypatch, capsys):
    monkeypatch.setattr(inputs, "_PIPE_WAIT_SECONDS", 0)
    read_end, write_end = os.pipe()
    with open(read_end) as silent, open(write_end, "w"):
        monkeypatch.setattr(sys, "stdin", silent)
        assert inputs.piped_input() == ""
    assert "nothing is attached" in capsys.readouterr().err


def test_a_pin_is_a_file_a_line_or_a_range(repo, monkeypatch):
    repo.write("web/a.py", "x = 1\n")
    repo.write("web/log:12", "named like a line\n")
    monkeypatch.chdir(repo.root / "web")
    assert parse_pins(repo.root, ["a.py", "a.py:3", "web/a.py:3-9", "log:12"]) == [
        Pin("web/a.py"),
        Pin("web/a.py", 3, 3),
        Pin("web/a.py", 3, 9),
        Pin("web/log:12"),
    ]

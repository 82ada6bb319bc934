"""What is typed or piped."""

import os
import subprocess

from cli.inputs import parse_pins
from indexer.api import Pin
from tests.support.repo import MC


def test_input_past_the_limit_is_refused(repo):
    assert "over the limit" in repo.mc("search", "-", input="x " * 1_500_000, status=2).stderr


def test_a_silent_pipe_gets_a_notice_and_does_not_hang(repo):
    read_end, write_end = os.pipe()
    done = subprocess.run([*MC, "ask", "hi"], cwd=repo.root, stdin=read_end, capture_output=True, text=True)
    os.close(write_end)
    os.close(read_end)
    assert done.returncode == 0 and "nothing is attached" in done.stderr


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

"""What is typed or piped."""

import os
import subprocess
import sys

import pytest

from cli import inputs
from cli.inputs import parse_pins
from indexer.common.errors import McError, UsageError
from indexer.common.text import decode
from indexer.protocol import Pin
from tests.support.repo import MC


def test_input_past_the_limit_is_refused(repo):
    assert "over the limit" in repo.mc("search", "-", input="x " * 1_500_000, status=2).stderr


def test_a_pipe_that_stays_silent_is_an_error_with_advice(monkeypatch):
    monkeypatch.setattr(inputs, "_PIPE_WAIT_SECONDS", 0)
    read_end, write_end = os.pipe()
    with open(read_end) as silent, open(write_end, "w"):
        monkeypatch.setattr(sys, "stdin", silent)
        with pytest.raises(McError, match="</dev/null") as raised:
            inputs.piped_input()
    assert not isinstance(raised.value, UsageError)


def test_input_that_arrives_after_the_notice_is_attached(repo, model):
    model.says("Done.")
    command = [*MC, "ask", "--budget", "0", "why"]
    with subprocess.Popen(command, cwd=repo.root, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as asking:
        assert any(b"Waiting for piped input" in line for line in asking.stderr)
        asking.communicate(b"FAILED test_total")
    assert asking.returncode == 0 and "FAILED test_total" in model.text()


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


@pytest.mark.parametrize("text", ["测试失败了", "ошибка"])
def test_a_halved_character_leaves_piped_input_and_a_file_readable(repo, model, text):
    data = f"FAILED {text}".encode()[:-1] + b"\n"
    model.says("Done.")
    subprocess.run([*MC, "ask", "--budget", "0", "why"], cwd=repo.root, input=data, check=True)
    assert "Not valid UTF-8" in model.text() and f"FAILED {text[:-1]}\ufffd" in model.text()
    assert decode(data).text.startswith(f"FAILED {text[:-1]}\ufffd")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_colours_in_piped_input_do_not_hide_a_secret_from_masking(repo, model, encoding):
    repo.write(".env", "DB_PASSWORD=Summer2024\n")
    data = "für Sum\x1b[01;31m\x1b[Kmer\x1b[m\x1b[K2024\n".encode(encoding)
    model.says("Done.")
    subprocess.run([*MC, "ask", "--budget", "0", "why"], cwd=repo.root, input=data, check=True)
    assert "für [mc:masked]" in model.text() and "Not valid" not in model.text()

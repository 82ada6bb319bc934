import io
import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.execution.output import OutputReader
from tests.support.commands import PYTHON

CHINESE = "错误：找不到指定的文件，请检查路径是否正确\n"  # noqa: RUF001
NOTE = "[Not valid UTF-8. \ufffd marks the invalid bytes.]\n"


def printed(*chunks):
    reading, writing = os.pipe()
    output = OutputReader(io.FileIO(reading))
    with io.FileIO(writing, "w") as pipe:
        for chunk in chunks:
            pipe.write(chunk)
    output.wait_for_end()
    return output


@given(st.lists(st.sampled_from("aé错😀\ufffd\n")).map("".join), st.integers(1, 5))
def test_utf8_is_read_wherever_the_pipe_splits_it(text, size):
    data = text.encode()
    output = printed(*(data[start : start + size] for start in range(0, len(data), size)))
    assert output.text == output.take_unread() == text


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (CHINESE.encode()[:20] + b"\nok\n", f"{CHINESE[:6]}\ufffd\nok\n"),  # As `cut -c1-20` prints.
        (CHINESE.encode()[:-2], f"{CHINESE[:-2]}\ufffd"),
        ("café, ".encode("cp1252") + "Müller".encode(), "caf\ufffd, Müller"),
        ("a = 1\r\n".encode("utf-16"), "\ufffda = 1\n"),
    ],
)
def test_invalid_bytes_are_marked_and_the_rest_is_readable(data, text):
    assert printed(data).text == NOTE + text


def test_a_byte_order_mark_is_not_shown():
    assert printed(CHINESE.encode("utf-8-sig")).text == CHINESE


@pytest.mark.parametrize("line_end", ["\n", ""])
def test_long_output_is_cut_between_characters(line_end):
    line = f"{CHINESE.strip()} a{line_end}"
    text = printed((line * 30_000).encode()).text
    assert text.startswith(line) and text.endswith(line) and "left out" in text
    assert len(text) < 401_000 and "\ufffd" not in text


@pytest.mark.parametrize("exit_code", [0, 1])
def test_a_line_of_50_mb_keeps_its_end_and_a_true_count(agent, exit_code):
    text = agent.run(f"{PYTHON} -c \"print('#' * 50_000_000 + ' result: 42')\"; exit {exit_code}").text
    assert f"# result: 42\nExit code {exit_code}." in text
    left_out = re.search(r"([\d,]+) characters left out", text)[1]
    assert int(left_out.replace(",", "")) + text.count("#") == 50_000_000


def test_any_bytes_give_text():
    assert printed(bytes(range(256)) * 9, b"\xff\xfe\x01\xd8\n\0", b"end\n").text.endswith("end\n")


@pytest.mark.parametrize(
    "data",
    [b"\x1b(B\x1b[mNAME\x1b=\n", b"N\bNA\bAM\bME\bE\n", b"\bNA10%\b\b\bME\x0f\a\n", b"\x1b7NAME\x1b8\n"],
)
def test_control_sequences_and_backspaces_are_applied_as_in_a_terminal(data):
    assert printed(data).text == "NAME\n"

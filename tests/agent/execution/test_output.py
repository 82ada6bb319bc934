import io
import os

import pytest

from agent.execution.output import OutputReader

CHINESE = "错误：找不到指定的文件，请检查路径是否正确\n"  # noqa: RUF001
FRENCH = "Le fichier demandé n'a pas été trouvé à côté du répertoire\n"


def printed(*chunks):
    reading, writing = os.pipe()
    output = OutputReader(io.FileIO(reading))
    with io.FileIO(writing, "w") as pipe:
        for chunk in chunks:
            pipe.write(chunk)
    output.wait_for_end()
    return output


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CHINESE, "gbk"),
        (CHINESE, "utf-16"),
        ("\ufeff" + CHINESE, "utf-16-be"),
        (FRENCH, "cp1252"),
        ("指定されたファイルが見つかりません。\n", "shift_jis"),
    ],
)
def test_output_is_decoded_as_a_file_is(text, encoding):
    data = text.encode(encoding)
    expected = text.removeprefix("\ufeff")
    assert printed(data).take_unread() == expected
    note, _, shown = printed(*(bytes([byte]) for byte in data)).text.rpartition("is a guess.]\n")
    assert shown == expected
    assert bool(note) != encoding.startswith("utf")


def test_utf8_that_is_cut_short_stays_utf8():
    assert printed(CHINESE.encode()[:-2]).text == f"{CHINESE[:-2]}\ufffd"


@pytest.mark.parametrize("line_end", ["\n", ""])
def test_long_output_is_cut_between_characters(line_end):
    line = f"{CHINESE.strip()} a{line_end}"
    text = printed((line * 9000).encode()).text
    assert text.startswith(line) and text.endswith(line) and "left out" in text
    assert len(text.encode()) < 401_000


def test_any_bytes_give_text():
    assert printed(bytes(range(256)) * 9, b"\xff\xfe\x01\xd8\n\0", b"end\n").text.endswith("end\n")

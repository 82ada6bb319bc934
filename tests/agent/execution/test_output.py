import io
import os

import pytest

from agent.execution.output import Output

CHINESE = "错误：找不到指定的文件，请检查路径是否正确\n"  # noqa: RUF001
FRENCH = "Le fichier demandé n'a pas été trouvé à côté du répertoire\n"


def printed(*chunks):
    reading, writing = os.pipe()
    output = Output(io.FileIO(reading))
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
def test_output_is_decoded_as_a_file_is_also_among_utf8(text, encoding):
    data = text.encode(encoding)
    expected = text.removeprefix("\ufeff")
    assert printed(data).text == printed(data).take_unread() == expected
    assert printed(*(bytes([byte]) for byte in data)).text == expected
    assert printed("✓ é\n".encode(), data, b"done\n", data).text == f"✓ é\n{expected}done\n{expected}"


def test_utf8_that_is_cut_short_stays_utf8():
    cut = "价格表".encode()[:-1]
    assert printed(cut, b"\n", cut).text == "价格\ufffd\n价格\ufffd"


def test_any_bytes_give_text():
    assert printed(bytes(range(256)) * 9, b"\xff\xfe\x01\xd8\n\0", b"end\n").text.endswith("end\n")

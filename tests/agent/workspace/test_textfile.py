import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from agent.workspace.masked_text import MaskedText
from agent.workspace.matching import find_splices
from agent.workspace.textfile import TextFile
from indexer.common.secrets.masking import Masker

LINES = st.lists(st.tuples(st.text("ab é\t", max_size=6), st.sampled_from(["\n", "\r\n"])), max_size=6)


@settings(max_examples=300)
@given(
    LINES,
    LINES,
    st.text("cd é\n", max_size=12),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.booleans(),
)
def test_an_edit_changes_only_its_span(tmp_path, head, tail, new, encoding, crlf):
    head, tail = ("".join(map("".join, lines)) for lines in (head, tail))
    data = (head + ("OLD\r\nTEXT" if crlf else "OLD\nTEXT") + tail).encode(encoding)
    file = TextFile(tmp_path / "a", data)
    assume("OLD" in file.text)
    splices = find_splices({0: MaskedText(file.text, Masker())}, "OLD\nTEXT", new, False)
    edited = file.spliced(splices[0]).decode(encoding)
    assert edited == head + new.replace("\n", "\r\n" if crlf else "\n") + tail


SHORT = "# 计算总价\nx = 1\n"  # Guessed to be Korean.
LONG = "# 这个函数用来计算订单的总价格并且返回结果\n# 如果订单为空就返回零\nx = 1\n"


def add_comment(agent, comment="# 中文注释", **more):
    return agent.use("edit_file", path="a.py", old_text="x = 1", new_text=f"x = 1  {comment}", **more)


@pytest.mark.parametrize(
    ("text", "encoding", "comment"),
    [
        (SHORT, "gbk", "# 中文注释"),
        ("# 設定\nx = 1\n", "big5", "# 說明"),
        ("# 合計\nx = 1\n", "shift_jis", "# 表示"),
        ("# Цена\nx = 1\n", "koi8-r", "# итог"),
        ("# Cena za kus v Kč\nx = 1\n", "cp1250", "# řádek"),
        ("# café\nx = 1\n", "cp1252", "# 5 €"),
    ],
)
def test_a_short_file_in_a_code_page_gets_non_ascii_text_only_with_an_explicit_encoding(
    repo, agent, text, encoding, comment
):
    file = repo.write("a.py", text.encode(encoding))
    assert "is a guess" in agent.use("read_file", path="a.py").text
    assert "is a guess" in agent.use("edit_file", path="a.py", old_text="y = 2", new_text="y").text
    refusal = add_comment(agent, comment)
    assert refusal.error and "only guessed" in refusal.text and "encoding set" in refusal.text
    assert file.read_bytes() == text.encode(encoding)
    result = add_comment(agent, comment, encoding=encoding)
    assert "(+1 -1 lines)" in result.text and text.split("\n")[0] in result.text
    assert file.read_bytes() == text.replace("x = 1", f"x = 1  {comment}").encode(encoding)


@pytest.mark.parametrize("text", [SHORT, LONG])
def test_with_a_guessed_encoding_only_ascii_can_change(repo, agent, text):
    file = repo.write("a.py", text.encode("gbk"))
    assert "only guessed" in add_comment(agent).text
    assert not add_comment(agent, "# total").error
    assert file.read_bytes() == text.replace("x = 1", "x = 1  # total").encode("gbk")


def test_an_explicit_encoding_applies_until_someone_else_changes_the_file(repo, agent):
    file = repo.write("a.py", SHORT.encode("gbk"))
    assert agent.use("read_file", path="a.py", encoding="GBK").text == "1\t# 计算总价\n2\tx = 1"
    assert not add_comment(agent).error
    assert not agent.use("write_file", path="a.py", content="# 总价\n").error
    assert file.read_bytes() == "# 总价\n".encode("gbk")
    repo.write("a.py", SHORT)
    assert agent.use("read_file", path="a.py").text == "1\t# 计算总价\n2\tx = 1"


def test_an_ascii_edit_cannot_change_the_second_byte_of_a_character(repo, agent):
    data = 'a = "表"\nb = "x\\y"\n'.encode("shift_jis")  # The second byte of 表 is a backslash.
    file = repo.write("a.py", data)
    agent.use("edit_file", path="a.py", old_text="\\", new_text="/", replace_all=True)
    assert "表" in file.read_bytes().decode("shift_jis")


@pytest.mark.parametrize("encoding", ["gbk", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_new_file_is_written_and_edited_in_the_explicit_encoding(repo, agent, encoding):
    assert "计算总价" in agent.use("write_file", path="a.py", content=SHORT, encoding=encoding).text
    assert not add_comment(agent).error
    assert (repo.root / "a.py").read_bytes() == SHORT.replace("1", "1  # 中文注释").encode(encoding)


def test_a_byte_order_mark_overrides_the_explicit_encoding(repo, agent):
    file = repo.write("a.py", SHORT.encode("utf-16"))
    assert not add_comment(agent, encoding="utf-8").error
    assert file.read_bytes() == SHORT.replace("1", "1  # 中文注释").encode("utf-16")


@pytest.mark.parametrize(
    ("data", "encoding", "expected"),
    [
        *(
            (b"x = 1\n", name, "not a text encoding")
            for name in ("klingon", "base64", "rot13", "idna", "a\0")
        ),
        (SHORT.encode("gbk"), "utf-8", "is not valid utf-8"),
        (SHORT.encode(), "latin-1", "is valid UTF-8"),
        (b"x = 1\n", "ascii", "has no"),
    ],
)
def test_an_encoding_that_does_not_fit_is_refused(repo, agent, data, encoding, expected):
    file = repo.write("a.py", data)
    agent.use("read_file", path="a.py")
    assert expected in add_comment(agent, encoding=encoding).text
    assert expected in agent.use("write_file", path="a.py", content="# 中文\n", encoding=encoding).text
    assert file.read_bytes() == data


def test_a_read_in_an_encoding_that_does_not_fit_is_refused_and_forgotten(repo, agent):
    repo.write("a.py", LONG.encode("gbk"))
    assert "not a text encoding" in agent.use("read_file", path="a.py", encoding="hex").text
    assert "It may be gb18030" in agent.use("read_file", path="a.py", encoding="utf-8").text
    assert "订单" in agent.use("read_file", path="a.py").text
